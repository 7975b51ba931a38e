"""The default credentials: a session of the user's. A run's reads share one, and any other call ends it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from django.conf import settings
from django.contrib import auth
from django.db import connection
from django.middleware.csrf import CSRF_SECRET_LENGTH, CSRF_SESSION_KEY
from django.utils.crypto import get_random_string

from ai import conf
from ai.tools import threads
from ai.tools.hooks import ToolError

CANNOT_SIGN_IN = "This account can no longer sign in, so it cannot use tools."
_SHARED_SECONDS = 60


class _Session:
    def __init__(self, user: Any) -> None:
        """`auth.login` would move `last_login`, and would show up in a log of sign-ins."""
        self._made, self._owner = time.monotonic(), (user.pk, user.get_session_auth_hash())
        self.may_be_rolled_back = connection.in_atomic_block
        secret = get_random_string(CSRF_SECRET_LENGTH)
        store = self._store = import_module(settings.SESSION_ENGINE).SessionStore()
        store[auth.SESSION_KEY] = user._meta.pk.value_to_string(user)
        store[auth.BACKEND_SESSION_KEY] = _backend_of(user)
        store[auth.HASH_SESSION_KEY] = self._owner[1]
        store[CSRF_SESSION_KEY] = secret
        # If the process is killed before it can delete the session, the session soon expires.
        store.set_expiry(int(conf.current().tool_timeout) + threads.MOST_RENEWED_SECONDS + _SHARED_SECONDS)
        store.save()
        cookies = f"{settings.SESSION_COOKIE_NAME}={store.session_key}; {settings.CSRF_COOKIE_NAME}={secret}"
        csrf_header = settings.CSRF_HEADER_NAME.removeprefix("HTTP_").replace("_", "-")
        self.headers = {"cookie": cookies, csrf_header: secret}

    def still_serves(self, user: Any) -> bool:
        is_young = time.monotonic() - self._made < _SHARED_SECONDS
        return is_young and self._owner == (user.pk, user.get_session_auth_hash())

    def close(self) -> None:
        self._store.delete()


@contextmanager
def signed_in(user: Any, may_keep: Callable[[], bool]) -> Iterator[dict[str, str]]:
    """`may_keep` is asked when the call is over."""
    kept = threads.kept()
    session = kept.pop("session", None) if kept else None
    if session and not session.still_serves(user):
        session.close()
        session = None
    session = session or _Session(user)
    try:
        yield session.headers
    finally:
        if kept is not None and may_keep() and not session.may_be_rolled_back:
            kept["session"] = session
        else:
            session.close()


def _backend_of(user: Any) -> str:
    """The first backend that knows the user. Some, such as those that throttle sign-in, know nobody."""
    for path in settings.AUTHENTICATION_BACKENDS:
        get_user = getattr(auth.load_backend(path), "get_user", None)
        if get_user and get_user(user.pk) is not None:
            return str(path)
    raise ToolError(CANNOT_SIGN_IN)
