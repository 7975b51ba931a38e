"""A session names its user here exactly when it does for Django."""

import pytest
from django.contrib import auth
from django.contrib.auth.backends import ModelBackend

from ai.core.errors import NotSignedIn
from ai.models.credentials import SessionCredential

DJANGOS = "django.contrib.auth.backends.ModelBackend"
ONLY_STAFF = f"{__name__}.OnlyStaff"


class OnlyStaff(ModelBackend):
    def user_can_authenticate(self, user):
        return user.is_staff


@pytest.fixture
def ada(django_user_model, client, settings):
    settings.AUTHENTICATION_BACKENDS = [DJANGOS, ONLY_STAFF]
    user = django_user_model.objects.create_user("ada")
    client.force_login(user, DJANGOS)
    assert named_by(client) == user
    return user


def named_by(client):
    try:
        return SessionCredential(client.session.session_key).user()
    except NotSignedIn:
        return None


@pytest.mark.parametrize("change", [{"password": "another"}, {"is_active": False}])
def test_a_session_ends_with_its_password_or_its_account(ada, client, change):
    type(ada).objects.update(**change)
    assert named_by(client) is None


@pytest.mark.parametrize("key", [auth.SESSION_KEY, auth.BACKEND_SESSION_KEY, auth.HASH_SESSION_KEY])
def test_a_session_that_lacks_a_part_names_nobody(ada, client, key):
    session = client.session
    del session[key]
    session.save()
    assert named_by(client) is None


def test_a_session_ends_with_its_backend(ada, client, settings):
    settings.AUTHENTICATION_BACKENDS = [ONLY_STAFF]
    assert named_by(client) is None


def test_a_sites_own_backend_is_asked(ada, client):
    client.force_login(ada, ONLY_STAFF)
    assert named_by(client) is None
    type(ada).objects.update(is_staff=True)
    assert named_by(client) == ada


def test_a_session_outlives_a_new_secret_key_while_the_old_one_is_a_fallback(ada, client, settings):
    settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = "new" * 20, [settings.SECRET_KEY]
    assert named_by(client) == ada
