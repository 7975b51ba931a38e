"""The site as an MCP server. A host turns it on with `path("mcp", include("ai.mcp"))`."""

import asyncio
from importlib import import_module

from django.contrib.auth.decorators import login_not_required
from django.core.handlers.asgi import ASGIRequest
from django.db import transaction
from django.http import HttpRequest, HttpResponseBase, HttpResponseNotAllowed
from django.urls import path
from django.views.decorators.csrf import csrf_exempt

from ai import rest
from ai.engine import worker
from ai.web.mcp.client import sign_in


@csrf_exempt  # Only a token signs in here, and no browser sends one unasked.
@login_not_required
@transaction.non_atomic_requests
async def _serve(request: HttpRequest) -> HttpResponseBase:
    try:
        client = await sign_in(request)
        if request.method != "POST":  # The server keeps no session to listen to or to end.
            return HttpResponseNotAllowed(["POST"])
        if isinstance(request, ASGIRequest):
            worker.start()
        # The protocol's SDK takes a second to load, which must not hold up the answers that are streaming.
        transport = await asyncio.to_thread(import_module, "ai.web.mcp.transport")
        response: HttpResponseBase = await transport.respond(client)
    except Exception as error:
        return rest.error_response(request, error)
    return response


urlpatterns = [path("", _serve, name="ai-mcp")]
