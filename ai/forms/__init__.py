"""Makes every form on a page safe to press twice, and gives the page the script that keeps typed text.

As middleware it covers a whole site, and belongs before the session middleware, whose cookies it must see.
As the decorator `guarded_forms` it covers one view, in a site that lacks the middleware.
"""

import asyncio
import re
import secrets
from functools import wraps
from typing import Any

from django.conf import settings
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.middleware.csrf import get_token
from django.template.loader import render_to_string
from django.utils.cache import add_never_cache_headers
from django.utils.decorators import decorator_from_middleware
from django.utils.deprecation import MiddlewareMixin

from ai.forms.once import KEY_FIELD, Submission, user_id

__all__ = ["FormsMiddleware"]

_FORM_TYPES = ("application/x-www-form-urlencoded", "multipart/form-data")
_CSRF_FIELD = re.compile(rb'(?=<input type="hidden" name="csrfmiddlewaretoken")')
_MIDDLEWARE = "ai.forms.FormsMiddleware"


class FormsMiddleware(MiddlewareMixin):
    async def __acall__(self, request: HttpRequest) -> Any:
        if not _is_form(request):
            return await super().__acall__(request)
        # A second press makes the browser hang up on the first, whose answer the second needs.
        handling = asyncio.ensure_future(super().__acall__(request))
        try:
            return await asyncio.shield(handling)
        except asyncio.CancelledError:
            await asyncio.wait([handling])
            raise

    def process_view(self, request: HttpRequest, view: Any, *arguments: Any) -> HttpResponse | None:
        if "HTTP_X_FORM_CHECK" in request.META and request.method == "GET":
            return _session_now(request)
        if not _is_form(request) or getattr(view, "csrf_exempt", False) or not request.POST.get(KEY_FIELD):
            return None
        submission = request.META["ai.submission"] = Submission(request)
        return submission.begin()

    def process_exception(self, request: HttpRequest, exception: Exception) -> None:
        if submission := request.META.pop("ai.submission", None):
            submission.forget()

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if submission := request.META.pop("ai.submission", None):
            submission.end(response)
        if _is_page(response) and _CSRF_FIELD.search(response.content):
            _equip(request, response)
        return response


def guarded_forms(view: Any) -> Any:
    guarded = decorator_from_middleware(FormsMiddleware)(view)

    @wraps(view)
    def respond(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        # Guarded twice, a form would wait for its own answer.
        return (view if _MIDDLEWARE in settings.MIDDLEWARE else guarded)(request, *args, **kwargs)

    return respond


def csp_nonce(request: HttpRequest) -> str:
    # Django 6 keeps the nonce under the first name, django-csp under the second. Unread, it is falsy.
    nonce = getattr(request, "_csp_nonce", None)
    nonce = getattr(request, "csp_nonce", nonce)
    return "" if nonce is None else str(nonce)


def _is_form(request: HttpRequest) -> bool:
    return request.method == "POST" and request.content_type in _FORM_TYPES


def _is_page(response: HttpResponse) -> bool:
    is_html = response.get("Content-Type", "").startswith("text/html")
    return is_html and not response.streaming and "Content-Encoding" not in response


def _session_now(request: HttpRequest) -> HttpResponse:
    """What the page's script asks before it sends a form."""
    response = JsonResponse({"user": user_id(request), "csrfToken": get_token(request)})
    add_never_cache_headers(response)
    return response


def _equip(request: HttpRequest, response: HttpResponse) -> None:
    """Templates of ours could not do this for the admin's forms, or for those that a site adds."""
    key = f'<input type="hidden" name="{KEY_FIELD}" value="{secrets.token_urlsafe()}">'
    page, end, rest = _CSRF_FIELD.sub(key.encode(), response.content).rpartition(b"</body>")
    # The chat keeps its own drafts, and its first load has no bytes to spare.
    if end and getattr(request.resolver_match, "view_name", "") != "ai:chat":
        context = {
            "user_id": user_id(request),
            "sign_in": redirect_to_login(request.get_full_path()).url,
            "nonce": csp_nonce(request),
        }
        page += render_to_string("ai/forms.html", context).encode(response.charset, "xmlcharrefreplace")
    response.content = page + end + rest
    if "Content-Length" in response:
        response["Content-Length"] = len(response.content)
