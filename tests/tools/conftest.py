"""A host site in this process that has none of fluksio's URLs or middleware."""

import asyncio
import json
import threading

import pytest
from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group
from django.test import modify_settings, override_settings

from ai.tools import Toolbox, registry, running, threads
from ai.tools.context import Caller
from fluksio.accounts.models import Installation
from tests.support import unique
from tests.tools.shop import shop  # noqa: F401

HOST = {
    "ROOT_URLCONF": "tests.tools.sites.urls",
    "LOGIN_URL": "/sign-in/",
    "AUTHENTICATION_BACKENDS": ["django.contrib.auth.backends.ModelBackend"],
    "REST_FRAMEWORK": {"DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema"},
    "SILENCED_SYSTEM_CHECKS": [],
    "AI_TOOLS": [],
    "MIDDLEWARE": [
        "django.middleware.security.SecurityMiddleware",
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.common.CommonMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
    ],
}


@pytest.fixture(scope="module", autouse=True)
def host():
    with override_settings(**HOST), modify_settings(INSTALLED_APPS={"append": "drf_spectacular"}):
        yield


@pytest.fixture
def db(django_db_setup, django_db_blocker):
    """Tools run in other threads, so rows are committed. Removing the few is quicker than a flush."""
    with django_db_blocker.unblock():
        yield
        Group.objects.filter(name__startswith="team-").delete()
        get_user_model().objects.filter(username__startswith="tools_").delete()
        Installation.objects.all().delete()  # Or later tests would find that a superuser has existed.


@pytest.fixture
def notes():
    from tests.tools.sites import notes

    notes.reset()
    yield notes
    notes.GATE.set()
    assert threads.end_all(30)


def tool_threads():
    return [thread for thread in threading.enumerate() if thread.name == "ai-tool"]


@pytest.fixture
def user(db):
    return get_user_model().objects.create_user(unique("tools"), is_staff=True)


@pytest.fixture
def offer(settings):
    """Sets the site's tools, and gives the registry."""

    def offer(*tools, **options):
        settings.AI_TOOLS = Toolbox(*tools, **options)
        return registry.current()

    return offer


@pytest.fixture
def model(user, notes):
    return Model(Caller(user.pk, "turn-1", "call-1"))


class Model:
    """Uses tools as the agent does."""

    def __init__(self, caller):
        self.caller = caller

    def call(self, tool, approved=None, /, **arguments):
        return asyncio.run(running.call(self.caller, tool, arguments, approved))

    def read(self, tool, /, **arguments):
        result = self.call(tool, **arguments)
        assert result.ok, result.error
        return json.loads(result.content)

    def preview(self, tool, /, **arguments):
        return asyncio.run(running.preview(self.caller, tool, arguments))

    def undo(self, result):
        return asyncio.run(running.undo(self.caller, json.loads(json.dumps(result.undo))))
