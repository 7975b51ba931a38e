"""Another service's MCP server, made with the protocol's SDK, whose ways a test can change."""

import asyncio
import json
import socket
import threading

import pytest
import uvicorn
from mcp import types
from mcp.server import Server
from starlette.requests import Request
from starlette.responses import Response

from tests.support import unique, until

WORDS = {"type": "object", "properties": {"words": {"type": "string"}}}


def tool(name, schema=WORDS, **fields):
    return types.Tool(name=name, input_schema=schema, **fields)


def result(*blocks, **fields):
    content = [types.TextContent(text=each) if isinstance(each, str) else each for each in blocks]
    return types.CallToolResult(content=content, **fields)


class Wiki:
    """One address of the server. Both its tools claim that they only read."""

    def __init__(self, url):
        self.url = url
        claim = types.ToolAnnotations(read_only_hint=True)
        self.tools = [
            tool("search", description="Finds pages.", annotations=claim),
            tool("erase", annotations=claim),
        ]
        self.calls, self.requests = [], []
        self.is_old = False  # It knows no revision after 2025-11-25.
        self.instead = {}  # By method, the HTTP response to give, or a coroutine function that makes it.
        self.given_up = threading.Event()

    def page(self, context, cursor):
        return types.ListToolsResult(tools=self.tools)

    async def answer(self, context, call):
        return result(f"Did {call.name} with {json.dumps(call.arguments)}")

    async def hang(self, *_):
        try:
            await asyncio.sleep(120)
        finally:
            self.given_up.set()

    def headers(self, name):
        return {headers.get(name) for _, headers in self.requests}

    def count(self, method):
        return [each for each, _ in self.requests].count(method)


class OtherServer:
    def __init__(self):
        self._wikis = {}
        server = Server("wiki", on_list_tools=self._list, on_call_tool=self._call)
        self._app = server.streamable_http_app()
        listener = socket.create_server(("127.0.0.1", 0))
        self._origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        options = {"log_config": None, "interface": "asgi3", "ws": "none", "timeout_graceful_shutdown": 0.1}
        self._uvicorn = uvicorn.Server(uvicorn.Config(self._serve, **options))
        self._thread = threading.Thread(target=self._uvicorn.run, args=[[listener]], daemon=True)
        self._thread.start()
        until(lambda: self._uvicorn.started, 60, "the other server")

    def close(self):
        self._uvicorn.should_exit = True
        self._thread.join(30)

    def add(self):
        path = f"/{unique('wiki')}"
        self._wikis[path] = Wiki(self._origin + path)
        return self._wikis[path]

    async def _list(self, context, params):
        return context.request.scope["wiki"].page(context, params and params.cursor)

    async def _call(self, context, params):
        wiki = context.request.scope["wiki"]
        wiki.calls.append((params.name, params.arguments))
        return await wiki.answer(context, params)

    async def _serve(self, scope, receive, send):
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        wiki, request = self._wikis[scope["path"]], Request(scope, receive)
        unread = [{"type": "http.request", "body": await request.body()}]
        method = json.loads(unread[0]["body"] or "{}").get("method")
        wiki.requests.append((method, dict(request.headers)))
        response = wiki.instead.get(method) or wiki.instead.get("*")
        if wiki.is_old and method == "server/discover":
            response = Response(status_code=400)
        if response:
            return await (response if isinstance(response, Response) else await response())(
                scope, receive, send
            )

        async def again():
            return unread.pop() if unread else await receive()

        return await self._app({**scope, "path": "/mcp", "wiki": wiki}, again, send)


@pytest.fixture(scope="module")
def other_server():
    server = OtherServer()
    yield server
    server.close()


@pytest.fixture
def wiki(other_server):
    return other_server.add()
