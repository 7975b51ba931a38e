"""Guards of the API that need a user model or a moment that a test sets up in its own process."""

import pytest
from django.contrib.auth.models import UserManager

from ai.engine import limits
from ai.models import Token

pytestmark = pytest.mark.django_db


@pytest.fixture
def ann(django_user_model, client):
    user = django_user_model.objects.create_user("ann")
    client.defaults["HTTP_AUTHORIZATION"] = f"Bearer {Token.objects.issue(user)[1]}"
    return user


def test_the_token_of_a_user_whom_the_host_hides_is_refused(ann, client, monkeypatch):
    assert client.get("/api/v1/ai/threads").status_code == 200
    everyone = UserManager.get_queryset
    monkeypatch.setattr(UserManager, "get_queryset", lambda self: everyone(self).exclude(pk=ann.pk))
    assert client.get("/api/v1/ai/threads").status_code == 401


def test_a_user_has_four_searches_at_once(ann, client):
    running = [limits.take_slot(ann.pk, "searches", limits.MAX_SEARCHES) for _ in range(4)]
    assert [client.get(f"/api/v1/ai/threads{query}").status_code for query in ("?q=x", "")] == [429, 200]
    running[0].release()
    assert [client.get("/api/v1/ai/threads?q=x").status_code for _ in range(2)] == [200, 200]
