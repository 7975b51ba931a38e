"""Hands one HTTP request to the protocol's SDK. No session is kept, so any process can take the next one."""

import asyncio
from typing import Any

import mcp_types as types
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.exceptions import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

import ai
from ai import rest
from ai.tools import registry
from ai.web.mcp import calling, listing, older_clients, results
from ai.web.mcp.client import Client

Context = ServerRequestContext[Any, Any]


async def respond(client: Client) -> HttpResponseBase:
    body = client.request.body  # Read inside the SDK's task group, a refusal would become a crash.
    if response := await older_clients.take_answer(client):
        return response
    handlers = _Handlers(client)
    server = Server(
        "fluksio-assistant",
        version=ai.__version__,
        instructions=str(registry.toolbox_or_empty().instructions or "") or None,
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
        get_tool_input_schema=lambda name: None,  # No argument travels in a header.
    )
    manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
    async with manager.run():
        response = await _through(manager, client.request, body)
    if handlers.left_to_ask:
        return await older_clients.ask(client, *handlers.left_to_ask)
    older_clients.note_abilities(client.request, response)
    return response


class _Handlers:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.left_to_ask: tuple[types.RequestId, calling.Question] | None = None

    async def list_tools(self, context: Context, params: object) -> types.ListToolsResult:
        try:
            return types.ListToolsResult(tools=await listing.tools_of(self.client))
        except Exception as error:
            raise MCPError(types.INTERNAL_ERROR, str(rest.as_refusal(error, "MCP's tools/list"))) from None

    async def call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        is_modern = context.protocol_version in MODERN_PROTOCOL_VERSIONS
        can_ask = (
            older_clients.shows_forms(context.session.client_capabilities)
            if is_modern
            else older_clients.can_ask(self.client.request)
        )
        try:
            result = await calling.call(self.client, params, can_ask=can_ask)
        except MCPError:
            raise
        except calling.NotAsked as error:
            raise MCPError(types.INVALID_PARAMS, str(error)) from None
        except Exception as error:  # As a result, so that the client's model can read it.
            return results.refusal(str(rest.as_refusal(error, "MCP's tools/call")))
        if not isinstance(result, calling.Question):
            return result
        if not can_ask:
            return result.with_link
        if is_modern:
            asking: types.InputRequests = {calling.APPROVAL: types.ElicitRequest(params=result.form)}
            return types.InputRequiredResult(input_requests=asking, request_state=str(result.asked))
        assert context.request_id is not None
        self.left_to_ask = (context.request_id, result)
        return result.with_link  # `respond` sends the question in place of this.


async def _through(manager: StreamableHTTPSessionManager, request: HttpRequest, body: bytes) -> HttpResponse:
    """The SDK speaks ASGI. Behind a view it has the host's middleware, and works under WSGI too."""
    response = HttpResponse()
    # After the body, `receive` must wait. Django cancels the view when its client leaves.
    incoming: asyncio.Queue[Any] = asyncio.Queue()
    incoming.put_nowait({"type": "http.request", "body": body})
    headers = [(name.lower().encode(), value.encode("latin-1")) for name, value in request.headers.items()]

    async def send(message: Any) -> None:
        response.status_code = message.get("status", response.status_code)
        for name, value in message.get("headers", ()):
            response[name.decode()] = value.decode()
        response.write(message.get("body", b""))

    scope = {"type": "http", "method": "POST", "path": request.path, "query_string": b"", "headers": headers}
    await manager.handle_request(scope, incoming.get, send)
    return response
