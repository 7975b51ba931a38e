"""Users for tests that run the site in pytest's own process."""

import pytest
from django.contrib.auth.models import Permission
from django.test import Client

from fluksio.accounts.models import User
from tests.support import PASSWORD


@pytest.fixture
def boss(db):
    return User.objects.create_superuser("boss", password=PASSWORD)


@pytest.fixture
def ada(db):
    return User.objects.create_user("ada", password=PASSWORD)


@pytest.fixture
def staff(db):
    """Staff with every permission there is."""
    user = User.objects.create_user("staff", password=PASSWORD, is_staff=True)
    user.user_permissions.set(Permission.objects.all())
    return user


@pytest.fixture
def signed_in():
    def client_of(user):
        client = Client()
        client.force_login(user)
        return client

    return client_of
