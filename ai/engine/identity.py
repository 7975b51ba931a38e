"""Who is asking. A socket keeps the credential and not the user, so its rights end with the credential."""

from collections.abc import Collection
from dataclasses import dataclass, field
from importlib import import_module
from types import SimpleNamespace
from typing import Any, cast

from django.conf import settings
from django.contrib import auth
from django.http import HttpRequest
from django.utils import timezone

from ai.core.errors import NotSignedIn
from ai.models import prepared
from ai.models.token import Token, digest

User = Any
"""The host's own user model, of which only `pk` and `is_active` are assumed."""


@dataclass(frozen=True)
class TokenCredential:
    digest: str = field(repr=False)

    def user(self) -> User:
        token = prepared.first(Token, digest=self.digest)
        user = token and not token.expired and prepared.first(auth.get_user_model(), pk=token.user_id)
        if not (user and user.is_active):
            raise NotSignedIn("This token is wrong, expired or revoked. Create a new one.")
        return user


@dataclass(frozen=True)
class SessionCredential:
    key: str = field(repr=False)

    def user(self) -> User:
        stored = import_module(settings.SESSION_ENGINE).SessionStore(self.key)
        request = SimpleNamespace(session=_ReadOnlySession(stored.items()))
        user = auth.get_user(cast(HttpRequest, request))
        if not (user.is_authenticated and user.is_active):
            raise NotSignedIn("You are signed out. Sign in again.")
        return user


Credential = TokenCredential | SessionCredential


class _ReadOnlySession(dict[str, Any]):
    """Keeps Django from renewing the session's key, since a socket cannot send the browser a new cookie."""

    def cycle_key(self) -> None:
        pass

    def flush(self) -> None:
        pass


def credential(authorization: str | None, session_key: str | None) -> Credential:
    """A bearer token is used if there is one, even a wrong one. Otherwise the session is."""
    scheme, _, secret = (authorization or "").strip().partition(" ")
    if scheme.lower() == "bearer":
        return TokenCredential(digest(secret.strip()))
    if session_key:
        return SessionCredential(session_key)
    raise NotSignedIn("Sign in, or send the header 'Authorization: Bearer TOKEN'.")


def lapsed(credentials: Collection[Credential]) -> set[Credential]:
    """The credentials that no longer name a user. Valid ones are checked together, in a few queries."""
    good = _good_tokens([each.digest for each in credentials if isinstance(each, TokenCredential)])
    good |= _good_sessions([each.key for each in credentials if isinstance(each, SessionCredential)])
    return {each for each in credentials if each not in good and not _names_user(each)}


def _good_tokens(digests: list[str]) -> set[Credential]:
    tokens = Token.objects.select_related("user").filter(digest__in=digests)
    return {TokenCredential(token.digest) for token in tokens if token.user.is_active and not token.expired}


def _good_sessions(keys: list[str]) -> set[Credential]:
    store = import_module(settings.SESSION_ENGINE).SessionStore()
    if not hasattr(store, "get_model_class"):
        return set()
    rows = store.get_model_class().objects.filter(pk__in=keys, expire_date__gt=timezone.now())
    sessions = {key: store.decode(data) for key, data in rows.values_list("pk", "session_data")}
    ids = {session.get(auth.SESSION_KEY) for session in sessions.values()} - {None}
    users = auth.get_user_model()._default_manager.filter(pk__in=ids)
    hashes = {(str(user.pk), user.get_session_auth_hash()) for user in users if user.is_active}
    return {
        SessionCredential(key)
        for key, session in sessions.items()
        if (session.get(auth.SESSION_KEY), session.get(auth.HASH_SESSION_KEY)) in hashes
    }


def _names_user(credential: Credential) -> bool:
    try:
        credential.user()
    except NotSignedIn:
        return False
    return True
