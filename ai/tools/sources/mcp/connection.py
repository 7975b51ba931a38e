"""One connection to an MCP server, on a thread of its own. Only this module imports the SDK, which is slow.

No connection is used twice, so nothing of one user's can reach another.
"""

import asyncio
import logging
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping
from concurrent.futures import Future, InvalidStateError
from contextlib import asynccontextmanager, suppress
from typing import Any, Generic, TypeVar

import anyio
import httpx2
from mcp import Client, MCPError, types
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError

from ai.providers.transport import proxy_for
from ai.tools.sources.mcp import keys
from ai.tools.sources.mcp.failures import ServerFailure, too_slow

T = TypeVar("T")
Json = dict[str, Any]

MOST_BYTES = 8 * 2**20  # Of one response.
MOST_PAGES = 100
_MOST_ROUNDS = 10  # Of one call.
_THREAD = "ai-mcp"
_NOT_MCP = "does not answer as an MCP server should"
# With these a server says that it did not begin the call.
_REFUSALS = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND, types.MISSING_REQUIRED_CLIENT_CAPABILITY)

# These libraries log addresses, session ids and parts of answers, and any of those may hold a key.
for _name in ("httpx2", "client", "mcp.client.streamable_http", "mcp.shared.jsonrpc_dispatcher"):
    logging.getLogger(_name).addFilter(lambda record: record.threadName != _THREAD)


class Connection(Generic[T]):
    """Connects, does `work`, and disconnects. `outcome` gets what that returns, or a `ServerFailure`.

    Cancelling `outcome` ends the connection.
    """

    def __init__(
        self, url: str, headers: Mapping[str, str], seconds: float, work: Callable[["Session"], Awaitable[T]]
    ) -> None:
        self.outcome: Future[T] = Future()
        self._url, self._headers, self._seconds, self._work = url, headers, seconds, work
        self._secrets = keys.sent_in(headers)
        self._status = 200  # Of the answer to the last message.
        threading.Thread(target=lambda: asyncio.run(self._run()), name=_THREAD, daemon=True).start()

    async def _run(self) -> None:
        loop = asyncio.get_running_loop()

        def end_if_cancelled(outcome: Future[T]) -> None:
            if outcome.cancelled() and not loop.is_closed():
                loop.call_soon_threadsafe(scope.cancel)

        try:
            with anyio.move_on_after(self._seconds) as scope:
                self.outcome.add_done_callback(end_if_cancelled)
                async with self._client() as client:
                    result = await self._work(Session(client, self._secrets))
                    self.outcome.set_result(result)  # Nobody need wait for the goodbye.
            failure = too_slow(self._seconds)
        except Exception as error:
            failure = self._explain(error)
        with suppress(InvalidStateError):
            self.outcome.set_exception(failure)

    @asynccontextmanager
    async def _client(self) -> AsyncIterator[Client]:
        """It offers no elicitation, sampling or roots. The SDK follows no redirect to another origin."""
        url = httpx2.URL(self._url)
        http = httpx2.AsyncClient(
            headers={**self._headers, "accept-encoding": "identity"},
            timeout=httpx2.Timeout(None, connect=10),
            proxy=proxy_for(url.scheme, url.host, url.port),
            verify=httpx2.create_ssl_context(),
            trust_env=False,
            event_hooks={"response": [self._watch]},
        )
        transport = streamable_http_client(self._url, http_client=http, max_sse_event_size=None)
        us = types.Implementation(name="fluksio-assistant", version="1")
        # Checking a result would run the patterns in the server's own schema, and those may never end.
        async with http, Client(transport, client_info=us, cache=None, validate_tool_results=False) as client:
            yield client

    async def _watch(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            self._status = response.status_code
        if response.headers.get("content-encoding", "identity") != "identity":  # It could unpack to any size.
            raise ServerFailure("compressed its answer, though it was asked not to")
        response.stream = _Bounded(response.stream, self._too_large)

    def _too_large(self) -> ServerFailure:
        """Settles the outcome itself, since the SDK would take the error for a lost stream, and reconnect."""
        failure = ServerFailure(f"sent an answer of more than {MOST_BYTES // 2**20} MB")
        with suppress(InvalidStateError):
            self.outcome.set_exception(failure)
        return failure

    def _explain(self, error: BaseException) -> ServerFailure:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        match error:
            case ServerFailure():
                return error
            case httpx2.ConnectError() if "CERTIFICATE_VERIFY_FAILED" in str(error):
                return ServerFailure("has a certificate that is not trusted")
            case httpx2.ConnectError() | httpx2.ConnectTimeout() | httpx2.ProxyError():
                return ServerFailure("cannot be reached")
            case httpx2.TransportError() | ConnectionClosedError():
                return ServerFailure("broke off the connection")
            case MCPError():
                return self._refusal(error)
        return ServerFailure(_NOT_MCP)

    def _refusal(self, error: MCPError) -> ServerFailure:
        status, said = self._status, keys.without(self._secrets, error.message)
        if status in (401, 403):
            return ServerFailure(f"refused the credentials (HTTP {status})", is_refusal=True)
        if 300 <= status < 400:
            return ServerFailure("redirects to another address, which is not followed", is_refusal=True)
        if error.code == types.PARSE_ERROR or said.startswith("Unexpected content type"):
            return ServerFailure(_NOT_MCP)
        what = f"answered with HTTP {status}" if status >= 400 else "answered with an error"
        return ServerFailure(what, said, is_refusal=400 <= status < 500 or error.code in _REFUSALS)


class Session:
    """What is asked of a server. Its answers come as plain JSON, without any key that it echoes."""

    def __init__(self, client: Client, secrets: list[str]) -> None:
        self._client, self._secrets = client, secrets

    async def tools(self) -> AsyncGenerator[Json]:
        """Ends at a cursor that came before. Raises `ServerFailure` if the pages do not end."""
        cursor, seen = None, set[str | None]()
        while cursor not in seen and self._client.server_capabilities.tools is not None:
            if len(seen) == MOST_PAGES:
                raise ServerFailure(f"lists its tools in more than {MOST_PAGES} pages")
            seen.add(cursor)
            page = await self._client.list_tools(cursor=cursor)
            for tool in page.tools:
                yield self._plain(tool)
                await anyio.lowlevel.checkpoint()  # So that the deadline also holds while a page is read.
            cursor = page.next_cursor or None

    async def call(self, name: str, arguments: Json) -> Json:
        """A server may ask the user something although it was told not to. Declining lets its tool end."""
        declined: types.InputResponses | None = None
        state = None
        for _ in range(_MOST_ROUNDS):
            result = await self._client.session.call_tool(
                name, arguments, input_responses=declined, request_state=state, allow_input_required=True
            )
            if isinstance(result, types.CallToolResult):
                return self._plain(result)
            asked, state = result.input_requests or {}, result.request_state
            if not all(isinstance(each, types.ElicitRequest) for each in asked.values()):
                raise ServerFailure("asked for sampling or roots, which are not supported")
            declined = {key: types.ElicitResult(action="decline") for key in asked} or None
            await anyio.sleep(0 if asked else 0.25)  # If it asked nothing, the server is still at work.
        raise ServerFailure(f"gave no result in {_MOST_ROUNDS} rounds")

    def _plain(self, answer: types.Tool | types.CallToolResult) -> Json:
        plain: Json = keys.without(self._secrets, answer.model_dump(by_alias=True, exclude_none=True))
        return plain


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: Any, too_large: Callable[[], Exception]) -> None:
        self._stream, self._too_large = stream, too_large

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > MOST_BYTES:
                raise self._too_large()
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
