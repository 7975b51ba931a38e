"""One request to a provider, from sending it to the whole message."""

import asyncio
import contextlib
import zlib
from collections.abc import AsyncGenerator, Callable, Sequence
from typing import Any

import httpx

from ai.core.sse import MAX_LINE_BYTES, LineBuffer, TooLong
from ai.provider.assembler import Round
from ai.provider.complaint import MAX_TEXT
from ai.provider.connections import http_client
from ai.provider.errors import ProviderError
from ai.provider.failures import failure
from ai.provider.redaction import hide
from ai.provider.request import Endpoint, Json, build_body, build_request, optional_fields
from ai.provider.text_calls import offered_tools
from ai.provider.transport import Body
from ai.provider.watchdog import Watchdog

# How long to wait for what only trails an outcome: usage after the finish, or the words of a refusal.
TRAILER_SECONDS = 5.0
_FULL_READ_BYTES = 16 * 1024


async def stream_completion(
    *,
    messages: Sequence[Json],
    tools: Sequence[Json] | None,
    endpoint: Endpoint,
    idle_timeout: float = 120.0,
    on_reasoning: Callable[[str], None] | None = None,
    rest: Callable[[], float] | None = None,
    fields: Json | None = None,
) -> AsyncGenerator[str | dict[str, Any], None]:
    """Asks once, and yields the answer's pieces and then the whole message.

    The message has `role`, `content` and `tool_calls`, and also `finish`, `usage` and `echo`: fields
    to send back with it to this same model. Every failure is a `ProviderError`. Closing or cancelling
    the iterator closes the connection. `rest` gives the seconds to let pieces gather between reads.
    `fields` are more optional fields of the request, such as `tool_choice`.
    """
    exchange = Exchange(endpoint, idle_timeout, rest)
    try:
        answer = await exchange.open(messages, tools, fields, on_reasoning)
        while not answer.ended and (lines := await exchange.read_lines()) is not None:
            for line in lines:
                answer.feed(line)
                if answer.pieces:
                    exchange.pause()
                    for piece in answer.take_pieces():
                        yield piece
        message = exchange.conclude(used_tools=bool(messages) and messages[-1].get("role") == "tool")
    except ProviderError as error:
        exchange.close()
        exchange.annotate(error)
        for piece in exchange.held_back():
            yield piece
        raise
    finally:
        exchange.close()
    for piece in exchange.held_back():
        yield piece
    yield message


class Exchange:
    """The connection's side of a round: it reads lines within the limits of time and size."""

    def __init__(self, endpoint: Endpoint, idle_timeout: float, rest: Callable[[], float] | None) -> None:
        self._rest = rest
        self._has_spoken = self._trickling = False
        self._endpoint = endpoint
        self._idle_timeout = idle_timeout
        self._answer = Round()
        self._lines = LineBuffer()
        self._body: Body | None = None
        self._watchdog: Watchdog | None = None
        self._progress = 0
        self._bytes_without_progress = 0
        self._at_end = False

    async def open(
        self,
        messages: Sequence[Json],
        tools: Sequence[Json] | None,
        fields: Json | None,
        on_reasoning: Callable[[str], None] | None,
    ) -> Round:
        payload = build_body(self._endpoint, messages, tools, fields)
        request = build_request(self._endpoint, payload)
        response = await self._send(request)
        self._body = body = response.extensions["body"]
        if not response.is_success:
            raise await _refusal(response, body, payload)
        self._watchdog = Watchdog(self._idle_timeout, body.close)
        self._answer = Round(
            on_reasoning=on_reasoning,
            offered=offered_tools(tools or ()),
            seed=zlib.crc32(request.content),
            explain=lambda error: failure(error, optional_fields=optional_fields(payload)),
        )
        return self._answer

    async def read_lines(self) -> list[str] | None:
        """The next lines, or None when the body is over."""
        if self._at_end or not self._body or not self._watchdog:
            return None
        answer = self._answer
        if answer.progress != self._progress:
            if self._trickling and self._rest and not answer.seems_over and (seconds := self._rest()):
                await self._body.rest(seconds)
            self._progress, self._bytes_without_progress = answer.progress, 0
            patience = TRAILER_SECONDS if answer.seems_over else self._idle_timeout
            self._watchdog.allow(min(patience, self._idle_timeout))
        try:
            chunk = await self._body.read()
            # Not before the first piece has gone out, nor when a read is worth its cost already.
            self._trickling = self._has_spoken and len(chunk) < _FULL_READ_BYTES
            self._bytes_without_progress += len(chunk)
            if self._bytes_without_progress > MAX_LINE_BYTES:
                raise TooLong
            if chunk:
                return self._lines.feed(chunk)
        except TooLong:
            size = f"{MAX_LINE_BYTES >> 20} MiB"
            raise ProviderError(
                f"The provider sent {size} with no answer in it. Check its address."
            ) from None
        except httpx.ReadError:
            if not answer.finish:
                raise (self._silence() if self._watchdog.fired else _cut_off()) from None
        self._at_end = True
        return self._lines.finish()

    def pause(self) -> None:
        """The caller is taking pieces, which is no silence of the provider's."""
        self._has_spoken = True
        if self._watchdog:
            self._watchdog.pause()

    def held_back(self) -> list[str]:
        self._answer.flush()
        self._answer.release()
        return self._answer.take_pieces()

    def conclude(self, *, used_tools: bool) -> dict[str, Any]:
        answer = self._answer
        answer.flush()
        answer.check_complete()
        message = answer.message()
        if self._body and answer.finish != "length":  # Else the model may be writing still.
            self._body.close_soon()
            self._body = None
        calls = message["tool_calls"]
        return message | {
            "finish": "stop" if calls else answer.finish or "stop",
            "usage": answer.usage,
            # Providers want reasoning back only from turns that used tools; elsewhere it wastes context.
            "echo": answer.echo.fields() if calls or used_tools else {},
        }

    def annotate(self, error: ProviderError) -> None:
        """Every error leaves through here, so that none can hold the key."""
        detail = hide(self._endpoint.api_key.strip(), str(error))
        if self._endpoint.name and detail.startswith("The provider "):
            detail = f'The provider "{self._endpoint.name}" {detail.removeprefix("The provider ")}'
        error.args = (detail,)
        error.usage = self._answer.usage

    def close(self) -> None:
        if self._watchdog:
            self._watchdog.cancel()
        if self._body:
            self._body.close()

    async def _send(self, request: httpx.Request) -> httpx.Response:
        client = await http_client()
        try:
            async with asyncio.timeout(self._idle_timeout):
                return await client.send(request, stream=True)
        except TimeoutError:
            raise self._silence() from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise ProviderError(
                f"The provider could not be reached at {request.url.netloc.decode()}: {error}. "
                "Start it, or correct its address.",
                kind="unavailable",
                retryable=isinstance(error, httpx.ConnectError),
            ) from None

    def _silence(self) -> ProviderError:
        return ProviderError(
            f"The provider sent nothing of an answer for {self._idle_timeout:g} seconds. "
            "Try again, or raise AI_IDLE_TIMEOUT for a slow model.",
            kind="timeout",
        )


def _cut_off() -> ProviderError:
    return ProviderError(
        "The provider's answer was cut off: the connection broke. Try again.", kind="unavailable"
    )


async def _refusal(response: httpx.Response, body: Body, payload: Json) -> ProviderError:
    if response.is_redirect:
        place = response.headers.get("location", "").partition("?")[0][:200] or "another address"
        return ProviderError(
            f"The provider redirects to {place} (HTTP {response.status_code}), and the key is never sent "
            "on. Correct its address.",
            kind="bad_request",
        )
    text = bytearray()
    with contextlib.suppress(TimeoutError, httpx.ReadError):
        async with asyncio.timeout(TRAILER_SECONDS):
            while len(text) < MAX_TEXT and (chunk := await body.read()):
                text += chunk
    return failure(
        text.decode("utf-8", "replace"),
        status=response.status_code,
        headers=response.headers,
        optional_fields=optional_fields(payload),
    )
