import json
from types import SimpleNamespace

import pytest
from django.contrib.auth.models import Permission
from django.test import Client

from ai.testing import Reply, ScriptedProvider, refuses, says
from ai.testing.http_server import ReplyServer
from tests.support import unique


@pytest.fixture
def signed_in(django_user_model):
    """Makes a user, and gives a client that is signed in as them, with the user as its `.user`."""

    def sign_in(*, permissions=(), **flags):
        client = Client()
        client.user = django_user_model.objects.create_user(unique("user"), **flags)
        client.user.user_permissions.set(permissions)
        client.force_login(client.user)
        return client

    return sign_in


@pytest.fixture
def superuser(signed_in):
    return signed_in(is_staff=True, is_superuser=True)


@pytest.fixture
def staff_with(signed_in):
    return lambda *names: signed_in(is_staff=True, permissions=Permission.objects.filter(codename__in=names))


@pytest.fixture
def mighty_staff(signed_in):
    return signed_in(is_staff=True, permissions=Permission.objects.all())


@pytest.fixture(scope="module")
def _own_provider():
    with ScriptedProvider() as provider:
        yield provider


@pytest.fixture
def answering(_own_provider):
    """Gives the address of a provider that answers every request with these replies, and its script."""
    return lambda *replies: (_own_provider.url, _own_provider.script(*replies, prompt=""))


@pytest.fixture
def serving():
    """A provider that greets, and gives `documents` by path. `gets` has the headers of each GET."""
    provider = SimpleNamespace(documents={}, gets=[])

    def answer(request):
        if request.command == "POST":
            return says("Hel", "lo.", usage=(9, 4))
        provider.gets.append(request.headers)
        if request.path not in provider.documents:
            return refuses(404, f"No such path, {request.headers['authorization']}")
        body = json.dumps(provider.documents[request.path]).encode()
        return Reply([body], 200, {"Content-Type": "application/json"})

    server = ReplyServer(0, answer)
    provider.url = f"http://127.0.0.1:{server.server_port}/v1"
    yield provider
    server.close()
