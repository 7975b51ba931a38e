"""The default credentials work under any host's settings, and leave nothing behind."""

from contextlib import contextmanager

import pytest
from django.contrib.sessions.models import Session

ENGINES = "django.contrib.sessions.backends"
BACKENDS = "django.contrib.auth.backends"


@pytest.mark.parametrize(
    "host_settings",
    [
        *(
            {"SESSION_ENGINE": f"{ENGINES}.{name}"}
            for name in ("cache", "cached_db", "file", "signed_cookies")
        ),
        {"SESSION_ENGINE": f"{ENGINES}.signed_cookies", "CSRF_USE_SESSIONS": True},
        {"CSRF_USE_SESSIONS": True, "SESSION_SAVE_EVERY_REQUEST": True},
        {"CSRF_HEADER_NAME": "HTTP_X_XSRF_TOKEN", "CSRF_COOKIE_NAME": "x", "SESSION_COOKIE_NAME": "__Host-s"},
        {"AUTHENTICATION_BACKENDS": [f"{BACKENDS}.BaseBackend", f"{BACKENDS}.RemoteUserBackend"]},
        {"AUTHENTICATION_BACKENDS": ["axes.backends.AxesStandaloneBackend", f"{BACKENDS}.ModelBackend"]},
        {"SECURE_SSL_REDIRECT": True, "SECURE_PROXY_SSL_HEADER": ("HTTP_X_FORWARDED_PROTO", "https")},
        {"ALLOWED_HOSTS": ["*"], "USE_X_FORWARDED_HOST": True},
        {"ALLOWED_HOSTS": [".example.com"], "PREPEND_WWW": True},
        {"ALLOWED_HOSTS": ["[::1]"]},
        {"ALLOWED_HOSTS": [], "DEBUG": True},
        {"FORCE_SCRIPT_NAME": "/mounted/"},
        {"FORCE_SCRIPT_NAME": "/v1"},
    ],
    ids=str,
)
def test_a_write_is_signed_in_and_passes_csrf(offer, model, user, settings, tmp_path, host_settings):
    for name, value in {"SESSION_FILE_PATH": str(tmp_path), **host_settings}.items():
        setattr(settings, name, value)
    offer("touch_me")
    sessions = Session.objects.count()
    assert model.read("touch_me") == {"user": user.get_username()}
    assert (Session.objects.count(), list(tmp_path.iterdir())) == (sessions, [])


def test_the_session_is_removed_after_a_crash_and_is_no_sign_in(offer, model, user):
    offer("odd_answer")
    sessions = Session.objects.count()
    assert not model.call("odd_answer", kind="crash").ok
    user.refresh_from_db()
    assert (Session.objects.count(), user.last_login) == (sessions, None)


def test_requests_claim_the_sites_public_name_unless_told(offer, model, notes, settings):
    settings.ALLOWED_HOSTS = ["localhost", "10.0.0.5", ".example.com"]
    for origin in ("", "https://eu.example.com"):
        offer("who_am_i", origin=origin)
        model.read("who_am_i")
    claimed = [request.build_absolute_uri("/") for request in notes.SEEN]
    assert claimed == ["http://example.com/", "https://eu.example.com/"]


def test_a_hook_that_is_a_context_manager_cleans_up_once(offer, model, user):
    steps = []

    @contextmanager
    def temporary_token(person):
        steps.append(person.pk)
        try:
            yield {"Authorization": "Bearer refused"}
        finally:
            steps.append("removed")

    offer("delete_note", credentials=temporary_token)
    assert not model.call("delete_note", name="plan").ok
    assert steps == [user.pk, "removed"]
