"""Clients that reach the site in the tests' own process. Tests of real turns and pages use the server."""

import pytest
from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group, Permission
from django.test import Client

from tests.support import unique


class Member(Client):
    def __init__(self, user):
        super().__init__()
        self.user = user
        self.force_login(user, "django.contrib.auth.backends.ModelBackend")

    def api(self, method, path, body=None, **headers):
        send = getattr(self, method.lower())
        extra = {} if body is None else {"data": body, "content_type": "application/json"}
        return send(f"/api/v1/flows{path}", headers=headers, **extra)

    def ok(self, method, path, body=None):
        response = self.api(method, path, body)
        assert response.status_code < 300, response.content
        return response.json() if response.content else None


@pytest.fixture
def member(db):
    """Makes a signed-in client whose user has just the named permissions on flows."""

    def make(*actions):
        user = get_user_model().objects.create_user(unique("user"))
        user.user_permissions.set(
            Permission.objects.filter(codename__in=[f"{each}_flow" for each in actions])
        )
        return Member(user)

    return make


@pytest.fixture
def author(member):
    client = member()
    client.user.groups.add(Group.objects.get(name="Flow editors"))
    return client
