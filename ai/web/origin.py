"""Whether a browser's request comes from one of the site's own pages."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from django.conf import settings
from django.http.request import split_domain_port, validate_host

_DEVELOPMENT_HOSTS = [".localhost", "127.0.0.1", "[::1]"]


def is_own_origin(headers: Mapping[str, str], *, secure: bool) -> bool:
    origin = headers.get("origin", "")
    if origin in settings.CSRF_TRUSTED_ORIGINS:
        return True
    host = (settings.USE_X_FORWARDED_HOST and headers.get("x-forwarded-host")) or headers.get("host", "")
    allowed = settings.ALLOWED_HOSTS or (_DEVELOPMENT_HOSTS if settings.DEBUG else [])
    try:
        parts = urlsplit(origin)
    except ValueError:
        return False
    # Daphne does not always say whether a socket is secure, so an https page is taken at its word.
    secure = secure or headers.get("x-forwarded-proto") == "https"
    return (
        parts.scheme in (("https",) if secure else ("http", "https"))
        and parts.netloc.lower() == host.lower()
        and validate_host(split_domain_port(host)[0], allowed)
    )
