"""Seals the keys of providers and MCP servers at rest."""

import base64
import hmac
from functools import lru_cache

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.utils.encoding import force_bytes
from django.views.decorators.debug import sensitive_variables

from ai import conf


@sensitive_variables()
def seal(secret: str) -> str:
    return _keys().encrypt(secret.encode()).decode()


@sensitive_variables()
def unseal(sealed: str) -> str | None:
    """The secret, or None when none of today's encryption keys opens it."""
    try:
        return _keys().decrypt(sealed.encode()).decode()
    except InvalidToken:
        return None


@sensitive_variables()
def _keys() -> MultiFernet:
    # SECRET_KEY stays last in line, so that setting AI_ENCRYPTION_KEYS for the first time loses no key.
    return _derive((*conf.current().encryption_keys, settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS))


@lru_cache(maxsize=1)
@sensitive_variables()
def _derive(secrets: tuple[str | bytes, ...]) -> MultiFernet:
    digests = [hmac.digest(force_bytes(secret), b"ai.sealing", "sha256") for secret in secrets]
    return MultiFernet([Fernet(base64.urlsafe_b64encode(digest)) for digest in digests])
