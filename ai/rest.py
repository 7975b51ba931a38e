"""The assistant's API conventions, for its own django-ninja API and for a host's that wants the same."""

import logging
from collections.abc import Callable, Iterable
from functools import wraps
from inspect import iscoroutinefunction
from typing import Any

from django.conf import settings
from django.core.exceptions import PermissionDenied, RequestDataTooBig, SuspiciousOperation
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.urls import URLPattern, path, re_path
from django.utils.datastructures import MultiValueDict
from django.utils.functional import Promise
from django.views.decorators.csrf import csrf_exempt
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError
from ninja.parser import Parser
from ninja.security.base import AuthBase
from ninja.utils import check_csrf

from ai.core.errors import AssistantError, Invalid, NotAllowed, OverLimit, TooLarge, Unavailable, without_text
from ai.core.text import clean, clean_json, parse_object
from ai.models import credentials, db

logger = logging.getLogger(__name__)

_CODES = {
    400: "invalid",
    401: "not_signed_in",
    403: "not_allowed",
    404: "not_found",
    405: "wrong_method",
    409: "conflict",
    412: "conflict",
    413: "too_large",
    422: "invalid",
    429: "over_limit",
    503: "unavailable",
}
_NOTHING_HERE = "There is nothing at this address."
_MOST_FAULTS_NAMED = 10


def credential_of(request: HttpRequest) -> credentials.Credential:
    cookie = request.COOKIES.get(settings.SESSION_COOKIE_NAME)
    # Middleware may have renewed the session's key in this very request.
    session_key = request.session.session_key if hasattr(request, "session") else cookie
    return credentials.credential(request.META.get("HTTP_AUTHORIZATION"), session_key)


class TokenOrSession(AuthBase):
    openapi_type = "http"
    openapi_scheme = "bearer"

    def __call__(self, request: HttpRequest) -> credentials.User:
        credential = credential_of(request)
        user = credential.user()
        # CSRF is checked only after the user is known, so that a stranger is told to sign in.
        if isinstance(credential, credentials.SessionCredential) and check_csrf(request):
            raise NotAllowed("The CSRF check failed. Reload the page, or send the X-CSRFToken header.")
        request.user = user
        return user


token_or_session = TokenOrSession()
"""django-ninja authentication by one of the assistant's tokens, or by the session with its CSRF token."""


class CleanParser(Parser):
    """Drops NUL, replaces lone surrogates and refuses deep nesting, in bodies and in queries."""

    def parse_body(self, request: HttpRequest) -> dict[str, Any]:
        return parse_object(request.body)

    def parse_querydict(
        self, data: "MultiValueDict[str, Any]", list_fields: list[str], request: HttpRequest
    ) -> dict[str, Any]:
        parsed: dict[str, Any] = clean_json(super().parse_querydict(data, list_fields, request))
        return parsed


def add_error_handlers(api: NinjaAPI) -> None:
    """Makes every error of `api` a JSON object with `code` and `detail`."""
    for kind in (Exception, HttpError, ValidationError, Http404):
        api.add_exception_handler(kind, error_response)


def error_response(request: HttpRequest, error: Any) -> HttpResponse:
    refusal = as_refusal(error, f"{request.method} {request.path!r}")
    response = JsonResponse({"code": refusal.code, "detail": clean(str(refusal))}, status=refusal.status)
    if isinstance(refusal, OverLimit):
        response["Retry-After"] = refusal.retry_after
    elif refusal.status == 401:
        response["WWW-Authenticate"] = "Bearer"
    return response


def json_urls(patterns: Iterable[Any], missing: str | Promise = _NOTHING_HERE) -> list[URLPattern]:
    """A django-ninja API's URL patterns, changed so that a wrong method or address gets `{code, detail}`."""

    @csrf_exempt
    def unknown(request: HttpRequest) -> HttpResponse:
        return error_response(request, _refusal(404, str(missing)))

    routes = list(patterns)
    for route in routes:
        if route.name != "api-root":
            route.callback = _with_json_405(route.callback)
    # ninja's own view of the root is an HTML error page. It stays, hidden, so that the API can be found.
    return [path("", unknown), *routes, re_path(r"^.+$", unknown)]


def _with_json_405(view: Callable[..., Any]) -> Callable[..., Any]:
    """django-ninja answers a wrong method in plain text, past the error handlers."""

    def as_json(request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if response.status_code == 405:
            allowed = response["Allow"]
            response = error_response(request, _refusal(405, f"This address takes only {allowed}."))
            response["Allow"] = allowed
        return response

    async def on_loop(request: HttpRequest, **parts: str) -> HttpResponse:
        return as_json(request, await view(request, **parts))

    def in_thread(request: HttpRequest, **parts: str) -> HttpResponse:
        return as_json(request, view(request, **parts))

    return wraps(view)(on_loop if iscoroutinefunction(view) else in_thread)


def _refusal(status: int, detail: str) -> AssistantError:
    refusal = AssistantError(detail)
    refusal.status, refusal.code = status, _CODES.get(status, "error")
    return refusal


def as_refusal(error: BaseException, work: str) -> AssistantError:
    """What to tell the client. An error that nobody expected is logged as the failure of `work`."""
    match error:
        case AssistantError():
            return error
        case HttpError(__cause__=AssistantError() | RequestDataTooBig() as cause):  # ninja wraps these.
            return as_refusal(cause, work)
        case HttpError():
            return _refusal(error.status_code, str(error))
        case ValidationError():
            return Invalid(
                describe_faults([{**fault, "loc": _field(fault["loc"])} for fault in error.errors])
            )
        case Http404():
            return _refusal(404, _NOTHING_HERE)
        case PermissionDenied():
            return NotAllowed(str(error) or "You are not allowed to do this.")
        case RequestDataTooBig():
            return TooLarge(f"A request may hold at most {settings.DATA_UPLOAD_MAX_MEMORY_SIZE:,} bytes.")
        case SuspiciousOperation():
            return Invalid("The request has too many fields, or is otherwise malformed.")
    if isinstance(error, db.OUTAGE):
        return Unavailable(db.describe(error))
    logger.error("%s raised %s", work, without_text(error))
    return AssistantError("Something went wrong on the server. Its log has the cause.")


def _field(location: tuple[Any, ...]) -> tuple[Any, ...]:
    """ninja puts the part of the request first, and for a body also the view's name for it."""
    return location[2:] or ("body",) if location[0] == "body" else location[1:]


def describe_faults(faults: list[Any]) -> str:
    """Pydantic's findings as a sentence. The values stay out of it, since one may be a key."""
    named = [
        f"{'.'.join(map(str, fault['loc']))[:200]}: {fault['msg']}" for fault in faults[:_MOST_FAULTS_NAMED]
    ]
    return f"Correct the request. {'; '.join(named)}."
