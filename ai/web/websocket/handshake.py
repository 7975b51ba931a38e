"""Who opens a socket. Browsers send cookies from any page, so one counts only from the site's own."""

from collections.abc import Mapping
from typing import Any

from django.conf import settings
from django.http.cookie import parse_cookie

from ai.core.errors import NotAllowed
from ai.models import credentials
from ai.web.origin import is_own_origin


def credential_of(scope: Mapping[str, Any]) -> credentials.Credential:
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
    cookie = parse_cookie(headers.get("cookie", "")).get(settings.SESSION_COOKIE_NAME)
    credential = credentials.credential(headers.get("authorization"), cookie)
    is_cookie = isinstance(credential, credentials.SessionCredential)
    if is_cookie and not is_own_origin(headers, secure=scope.get("scheme") == "wss"):
        raise NotAllowed("A cookie opens this socket only from the site's own pages. Programs send a token.")
    return credential
