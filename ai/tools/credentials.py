"""The default credentials hook: a session of the user's that lasts for one tool call."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from django.conf import settings
from django.contrib import auth
from django.middleware.csrf import CSRF_SECRET_LENGTH, CSRF_SESSION_KEY
from django.utils.crypto import get_random_string

from ai import conf
from ai.tools.hooks import ToolError


@contextmanager
def session_credentials(user: Any) -> Iterator[dict[str, str]]:
    # Not `auth.login`: this is no sign-in, and must not move `last_login` or reach a sign-in log.
    secret = get_random_string(CSRF_SECRET_LENGTH)
    session = import_module(settings.SESSION_ENGINE).SessionStore()
    session[auth.SESSION_KEY] = user._meta.pk.value_to_string(user)
    session[auth.BACKEND_SESSION_KEY] = _backend_of(user)
    session[auth.HASH_SESSION_KEY] = user.get_session_auth_hash()
    session[CSRF_SESSION_KEY] = secret
    # If the process is killed before it can delete the session, the session soon expires.
    session.set_expiry(int(conf.current().tool_timeout) + 60)
    session.save()
    cookies = f"{settings.SESSION_COOKIE_NAME}={session.session_key}; {settings.CSRF_COOKIE_NAME}={secret}"
    try:
        yield {"cookie": cookies, settings.CSRF_HEADER_NAME.removeprefix("HTTP_").replace("_", "-"): secret}
    finally:
        session.delete()


def _backend_of(user: Any) -> str:
    """The first backend that knows the user. Some, such as those that throttle sign-in, know nobody."""
    for path in settings.AUTHENTICATION_BACKENDS:
        get_user = getattr(auth.load_backend(path), "get_user", None)
        if get_user and get_user(user.pk) is not None:
            return str(path)
    raise ToolError("This account can no longer sign in, so it cannot use tools.")
