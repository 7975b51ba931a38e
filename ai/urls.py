"""The assistant's pages and API. Include them under any prefix."""

from collections.abc import Callable
from functools import wraps
from inspect import iscoroutinefunction
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.core.handlers.asgi import ASGIRequest
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path

from ai import rest
from ai.core.errors import Invalid
from ai.engine import worker
from ai.web import chat_page, metrics, token_page
from ai.web.api import api

app_name = "ai"


@login_not_required
def _not_a_socket(request: HttpRequest) -> HttpResponse:
    hint = "This is a websocket. If you opened it as one, the server is WSGI or a proxy dropped the Upgrade."
    return rest.error_response(request, Invalid(hint))


def _api_patterns() -> list[URLPattern]:
    """The API does its own sign-in and transactions, whatever the host does for its views."""
    routes = rest.json_urls(api.urls[0])
    for route in routes:
        route.callback = login_not_required(transaction.non_atomic_requests(_with_worker(route.callback)))
    return routes


def _with_worker(view: Callable[..., Any]) -> Callable[..., Any]:
    """Under ASGI the API runs turns itself, even in a host that has left out `with_assistant`."""

    async def start_worker_first(request: HttpRequest, **parts: str) -> Any:
        if isinstance(request, ASGIRequest):
            worker.start()
        return await view(request, **parts)

    return wraps(view)(start_worker_first) if iscoroutinefunction(view) else view


urlpatterns = [
    *chat_page.urlpatterns,
    *token_page.urlpatterns,
    *metrics.urlpatterns,
    path("api/v1/ai/", (_api_patterns(), None, None)),
    path("ws/ai/", _not_a_socket, name="socket"),
]
