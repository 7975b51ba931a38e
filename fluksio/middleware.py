"""A strict Content-Security-Policy for every response that brings none of its own."""

from collections.abc import Callable
from typing import Any

from asgiref.sync import iscoroutinefunction
from django.http import HttpRequest, HttpResponseBase
from django.utils.decorators import sync_and_async_middleware

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src 'self'; "
    "connect-src 'self'; frame-src 'self'; frame-ancestors 'self'; form-action 'self'; base-uri 'none'"
)

Handler = Callable[[HttpRequest], Any]


def _with_policy(response: HttpResponseBase) -> HttpResponseBase:
    response.headers.setdefault("Content-Security-Policy", POLICY)
    return response


@sync_and_async_middleware
def content_security_policy(get_response: Handler) -> Handler:
    async def respond_async(request: HttpRequest) -> HttpResponseBase:
        return _with_policy(await get_response(request))

    def respond(request: HttpRequest) -> HttpResponseBase:
        return _with_policy(get_response(request))

    return respond_async if iscoroutinefunction(get_response) else respond
