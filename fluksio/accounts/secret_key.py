"""Notices a process whose SECRET_KEY is not the one that the database has been used with."""

from django.conf import settings
from django.utils.crypto import salted_hmac

from fluksio.accounts.models import Installation

MISMATCH = (
    "SECRET_KEY mismatch: this database has been used with another SECRET_KEY. Sessions, and provider keys "
    "sealed under that one, do not work here. Machines that share a database must share SECRET_KEY. "
    "To rotate it, put the old one in SECRET_KEY_FALLBACKS. If the old one is lost, start once with "
    "--accept-secret-key and enter the provider keys again."
)


def matches_database(*, accept: bool = False) -> bool:
    """Also stores the key's fingerprint on the first start, after a rotation, or when `accept` is set."""
    recorded = Installation.get().secret_fingerprint
    ours = [_fingerprint(key) for key in (settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS)]
    if recorded and recorded not in ours and not accept:
        return False
    if recorded != ours[0]:
        Installation.objects.update(secret_fingerprint=ours[0])
    return True


def _fingerprint(key: str | bytes) -> str:
    return salted_hmac("fluksio.secret_key", "fingerprint", secret=key, algorithm="sha256").hexdigest()
