"""A `db` fixture for tests whose rows other threads must see."""

import pytest
from django.contrib.auth import get_user_model

from ai.models import McpDefinition
from ai.models.db import close_connections


@pytest.fixture
def db(django_db_setup, django_db_blocker):
    """pytest-django makes the database only for a fixture of this name. Removing a few rows beats a flush."""
    with django_db_blocker.unblock():
        yield
        get_user_model().objects.filter(username__startswith="mcp_").delete()
        McpDefinition.objects.all().delete()
        close_connections()
