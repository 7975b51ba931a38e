"""The assistant's pages and API. Include them under any prefix."""

from collections.abc import Callable
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import URLPattern, path, re_path
from django.views.decorators.csrf import csrf_exempt

from ai import metrics, rest
from ai.core.errors import Invalid
from ai.web import chat_page, token_page
from ai.web.api import api

app_name = "ai"


@csrf_exempt
def _no_such_route(request: HttpRequest) -> HttpResponse:
    return rest.error_response(request, Http404())


@login_not_required
def _not_a_socket(request: HttpRequest) -> HttpResponse:
    hint = "This is a websocket. If you opened it as one, a proxy dropped the Upgrade header."
    return rest.error_response(request, Invalid(hint))


def _api_patterns() -> list[URLPattern]:
    routes = [route for route in api.urls[0] if isinstance(route, URLPattern) and route.name != "api-root"]
    routes += [path("", _no_such_route, name="api-root"), re_path(r"^.+$", _no_such_route)]
    for route in routes:
        route.callback = _on_its_own_terms(rest.with_json_405(route.callback))
    return routes


def _on_its_own_terms(view: Callable[..., Any]) -> Callable[..., Any]:
    """The API does its own sign-in and transactions, whatever the host does for its views."""
    return login_not_required(transaction.non_atomic_requests(view))


urlpatterns = [
    *chat_page.urlpatterns,
    *token_page.urlpatterns,
    *metrics.urlpatterns,
    path("api/v1/ai/", (_api_patterns(), None, None)),
    path("ws/ai/", _not_a_socket, name="socket"),
]
