"""Who is asking: API tokens, sessions and the one-time keys of forms.

A socket keeps the credential and not the user, so its rights end when the credential does.
"""

import hashlib
import secrets
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import datetime
from importlib import import_module
from types import SimpleNamespace
from typing import Any, Self, cast

from django.conf import settings
from django.contrib import auth
from django.db import models
from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from django.utils.module_loading import import_string
from django.utils.translation import gettext_lazy as _

from ai import conf
from ai.core.errors import NotAllowed, NotSignedIn
from ai.models import prepared

_PREFIX = "fa_"
_MODEL_BACKEND = "django.contrib.auth.backends.ModelBackend"
User = Any
"""The host's own user model, of which only `pk` and `is_active` are assumed."""
ALLOWED_USERS: dict[str, Callable[[User], bool]] = {
    "everyone": lambda user: True,
    "staff": lambda user: getattr(user, "is_staff", False),
    "superusers": lambda user: getattr(user, "is_superuser", False),
}
NOT_FOR_YOU = "This site does not offer its assistant to your account."


def active_user(user_id: Any) -> User | None:
    """None for a user who is deactivated, or whom the host's default manager hides."""
    users = auth.get_user_model()._default_manager
    hides_nobody = type(users).get_queryset is models.Manager.get_queryset
    user = prepared.first(users.model, pk=user_id) if hides_nobody else users.filter(pk=user_id).first()
    return user if user and user.is_active else None


def may_chat(user: User) -> bool:
    """Whether the site lets this signed-in user use the assistant at all."""
    rule = conf.current().allowed_users
    allows: Any = (ALLOWED_USERS.get(rule) or import_string(rule)) if isinstance(rule, str) else rule
    return bool(allows(user))


def chatting_user(credential: "Credential") -> User:
    user = credential.user()
    if not may_chat(user):
        raise NotAllowed(NOT_FOR_YOU)
    return user


def inactive_among(user_ids: set[Any]) -> set[Any]:
    users = auth.get_user_model()._default_manager.filter(pk__in=user_ids)
    return user_ids - {user.pk for user in users if user.is_active}


def digest(secret: str) -> str:
    """Only this is stored. A fast hash will do, since the secret is random."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class TokenQuerySet(models.QuerySet["Token"]):
    def owned_by(self, user: Any) -> Self:
        return self.filter(user_id=user.pk)

    def issue(self, user: Any, name: str = "", expires: datetime | None = None) -> tuple["Token", str]:
        """A new token and its secret, which cannot be had again."""
        token = Token(user=user, name=name, expires=expires)
        secret = token.generate()
        token.save()
        return token, secret


class Token(models.Model):
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, related_name="+", verbose_name=_("user")
    )
    name = models.CharField(_("name"), max_length=100, blank=True)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    hint = models.CharField(_("ends in"), max_length=4, editable=False)
    created = models.DateTimeField(_("created"), default=timezone.now, editable=False)
    expires = models.DateTimeField(_("expires"), null=True, blank=True)

    objects = TokenQuerySet.as_manager()

    class Meta:
        verbose_name = _("API token")
        verbose_name_plural = _("API tokens")
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.name} …{self.hint}".strip()

    def generate(self) -> str:
        """Gives this token a new secret and returns it."""
        secret = _PREFIX + secrets.token_hex(32)
        self.digest, self.hint = digest(secret), secret[-4:]
        return secret

    @property
    def expired(self) -> bool:
        return self.expires is not None and self.expires <= timezone.now()


class FormKey(models.Model):
    """A form that was sent. Its answer is encrypted with the form's key, which only the browser has."""

    digest = models.CharField(primary_key=True, max_length=64)
    sender = models.CharField(max_length=255, blank=True)  # The user's id, or empty before signing in.
    answer = models.TextField(blank=True)  # Empty while the form is being handled.
    created = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Form sent at {self.created}"


@dataclass(frozen=True)
class TokenCredential:
    digest: str = field(repr=False)

    def user(self) -> User:
        token = prepared.first(Token, digest=self.digest)
        user = token and not token.expired and active_user(token.user_id)
        if not user:
            raise NotSignedIn("This token is wrong, expired or revoked. Create a new one.")
        return user


@dataclass(frozen=True)
class SessionCredential:
    key: str = field(repr=False)

    def user(self) -> User:
        session = _ReadOnlySession(_stored_session(self.key))
        user = _plain_user(session) or auth.get_user(cast(HttpRequest, SimpleNamespace(session=session)))
        if not (user.is_authenticated and user.is_active):
            raise NotSignedIn("You are signed out. Sign in again.")
        return user


Credential = TokenCredential | SessionCredential


def _stored_session(key: str) -> dict[str, Any]:
    """Every tool call reads one. In Django's own table, a prepared query is cheaper than the ORM's."""
    store = import_module(settings.SESSION_ENGINE).SessionStore(key)
    if settings.SESSION_ENGINE != "django.contrib.sessions.backends.db" or settings.DATABASE_ROUTERS:
        return dict(store.items())
    row = prepared.first(store.model, pk=key)
    return store.decode(row.session_data) if row and row.expire_date > timezone.now() else {}


def _plain_user(session: dict[str, Any]) -> User | None:
    """A valid session's user by a prepared query, if the site finds its users as Django does by default."""
    users, backend = auth.get_user_model(), session.get(auth.BACKEND_SESSION_KEY)
    is_plain = (
        backend == _MODEL_BACKEND
        and backend in settings.AUTHENTICATION_BACKENDS
        and not settings.DATABASE_ROUTERS
        and hasattr(users, "get_session_auth_hash")
        and type(users._default_manager).get is models.Manager.get
    )
    if not (is_plain and (user := active_user(users._meta.pk.to_python(session.get(auth.SESSION_KEY))))):
        return None
    claimed = session.get(auth.HASH_SESSION_KEY, "")
    return user if constant_time_compare(claimed, user.get_session_auth_hash()) else None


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
    tokens = [token for token in Token.objects.filter(digest__in=digests) if not token.expired]
    gone = inactive_among({token.user_id for token in tokens})
    return {TokenCredential(token.digest) for token in tokens if token.user_id not in gone}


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
