"""Who opens a socket. Browsers send cookies from any page, so one counts only from the site's own."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.http.cookie import parse_cookie
from django.http.request import split_domain_port, validate_host

from ai.core.errors import NotAllowed
from ai.models import credentials

_DEVELOPMENT_HOSTS = [".localhost", "127.0.0.1", "[::1]"]


def credential_of(scope: Mapping[str, Any]) -> credentials.Credential:
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
    cookie = parse_cookie(headers.get("cookie", "")).get(settings.SESSION_COOKIE_NAME)
    credential = credentials.credential(headers.get("authorization"), cookie)
    if isinstance(credential, credentials.SessionCredential) and not _from_own_origin(scope, headers):
        raise NotAllowed("A cookie opens this socket only from the site's own pages. Programs send a token.")
    return credential


def _from_own_origin(scope: Mapping[str, Any], headers: dict[str, str]) -> bool:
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
    secure = scope.get("scheme") == "wss" or headers.get("x-forwarded-proto") == "https"
    return (
        parts.scheme in (("https",) if secure else ("http", "https"))
        and parts.netloc.lower() == host.lower()
        and validate_host(split_domain_port(host)[0], allowed)
    )
