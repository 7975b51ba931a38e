"""One request to a provider, from sending it to the whole reply, within limits of time and size."""

import asyncio
import contextlib
import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import httpx

from ai.core.sse import MAX_LINE_BYTES, LineBuffer, TooLong
from ai.providers import constrained, sending
from ai.providers.chat import request as chat
from ai.providers.error_body import MAX_TEXT
from ai.providers.failures import hide
from ai.providers.interface import Endpoint, Prompt, ProviderError, Stream
from ai.providers.json_text import parse
from ai.providers.messages import request as messages
from ai.providers.pacing import read_pacer
from ai.providers.reader import Reader
from ai.providers.responses import request as responses
from ai.providers.transport import Body, http_client

Adapter = Callable[[Endpoint, Prompt], tuple[httpx.Request, Reader]]

ADAPTERS: dict[str, Adapter] = {
    "chat": chat.prepare,
    "responses": responses.prepare,
    "messages": messages.prepare,
}
FIRST_PIECE_PATIENCE = 3  # Some models think in silence before they answer.

# How long to wait for the usage after a finish reason, or for the text of a refusal.
TRAILER_SECONDS = 5.0
_FULL_READ_BYTES = 16 * 1024


def stream(endpoint: Endpoint, prompt: Prompt, *, idle_timeout: float = 120) -> Stream:
    """Asks once, and yields the answer's pieces as they arrive and then the whole reply.

    Every failure is a `ProviderError`. Closing or cancelling the iterator closes the connection.
    """
    if prompt.constraint:
        rewritten = constrained.rewrite(prompt, prompt.constraint)
        return constrained.read(stream(endpoint, rewritten, idle_timeout=idle_timeout))

    def prepare() -> tuple[httpx.Request, Reader]:
        request, reader = ADAPTERS[endpoint.protocol](endpoint, prompt)
        reader.find_refused_files = partial(sending.refused_files, prompt.messages)
        return request, reader

    return exchange(endpoint, prepare, idle_timeout, read_pacer.seconds_to_rest, FIRST_PIECE_PATIENCE)


async def exchange(
    endpoint: Endpoint,
    prepare: Callable[[], tuple[httpx.Request, Reader]],
    idle_timeout: float,
    rest: Callable[[], float],
    patience: int = 1,
) -> Stream:
    """`rest` gives the seconds for which pieces may gather before the next read.

    The first piece may take `patience` times as long as the others.
    """
    try:
        request, reader = prepare()
        began, first = time.monotonic(), idle_timeout * patience
        body = await _open(request, reader, first)
        lines = _Lines(body, reader, idle_timeout, rest, _Watchdog(first, body, time.monotonic() - began))
    except ProviderError as error:
        raise _without_key(error, endpoint) from None
    try:
        while not reader.ended and (arrived := await lines.read()) is not None:
            for line in arrived:
                reader.feed(line)
            if pieces := reader.take_pieces():
                lines.pause()
                yield pieces
        reader.flush()
        reader.check_complete()
        reply = reader.reply()
        lines.may_be_reused = reader.finish != "length"  # After a cut, the model may still be writing.
    except ProviderError as error:
        lines.close()
        error.usage = reader.usage
        if pieces := reader.take_last_pieces():
            yield pieces
        raise _without_key(error, endpoint) from None
    finally:
        lines.close()
    if pieces := reader.take_last_pieces():
        yield pieces
    yield reply


async def get_json(endpoint: Endpoint, path: str) -> Any:
    """A small document beside the protocol, such as the list of models. None if it cannot be had."""
    with contextlib.suppress(TimeoutError, ValueError, httpx.HTTPError, ProviderError):
        async with asyncio.timeout(TRAILER_SECONDS):
            response = await (await http_client()).send(
                sending.http_request(endpoint, path, None), stream=True
            )
            with contextlib.closing(response.extensions["body"]) as body:
                return parse(await _text_of(body, MAX_LINE_BYTES)) if response.is_success else None
    return None


async def _text_of(body: Body, most: int) -> str:
    text = bytearray()
    with contextlib.suppress(TimeoutError, httpx.ReadError):
        async with asyncio.timeout(TRAILER_SECONDS):
            while len(text) < most and (chunk := await body.read()):
                text += chunk
    return text.decode("utf-8", "replace")


def _without_key(error: ProviderError, endpoint: Endpoint) -> ProviderError:
    """Every error leaves through here, so that none can hold the key. It also names the provider."""
    detail = hide(endpoint.api_key.strip(), error.args[0])
    if endpoint.name and detail.startswith("The provider "):
        detail = f'The provider "{endpoint.name}" {detail.removeprefix("The provider ")}'
    error.args = (detail,)
    return error


async def _open(request: httpx.Request, reader: Reader, idle_timeout: float) -> Body:
    client = await http_client()
    try:
        async with asyncio.timeout(idle_timeout):
            response = await client.send(request, stream=True)
    except TimeoutError:
        raise _silence(idle_timeout) from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise ProviderError(
            f"The provider could not be reached at {request.url.netloc.decode()}: {error}.",
            remedy="Start it, or correct its address.",
            kind="unavailable",
            retryable=isinstance(error, httpx.ConnectError),
        ) from None
    body: Body = response.extensions["body"]
    response.stream = body  # httpx's wrapper makes a cycle, which would keep the whole prompt in memory.
    if response.is_success:
        return body
    with contextlib.closing(body):
        raise await _refusal(response, body, reader)


async def _refusal(response: httpx.Response, body: Body, reader: Reader) -> ProviderError:
    if response.is_redirect:
        place = response.headers.get("location", "").partition("?")[0][:200] or "another address"
        return ProviderError(
            f"The provider redirects to {place} (HTTP {response.status_code}), and the key is never sent on.",
            remedy="Correct its address.",
            kind="bad_request",
        )
    return reader.explain(await _text_of(body, MAX_TEXT), response.status_code, response.headers)


def _silence(seconds: float) -> ProviderError:
    return ProviderError(
        f"The provider sent nothing of an answer for {seconds:g} seconds.",
        remedy="Try again, or raise AI_IDLE_TIMEOUT for a slow model.",
        kind="timeout",
    )


class _Lines:
    """A response's lines. It gives up when they add nothing for too many seconds or bytes."""

    def __init__(
        self,
        body: Body,
        reader: Reader,
        idle_timeout: float,
        rest: Callable[[], float],
        watchdog: "_Watchdog",
    ) -> None:
        self.may_be_reused = False
        self._body, self._reader, self._idle_timeout, self._rest = body, reader, idle_timeout, rest
        self._buffer = LineBuffer()
        self._watchdog = watchdog
        self._progress = self._bytes_without_progress = 0
        self._gave_pieces = self._trickling = self._at_end = False

    async def read(self) -> list[str] | None:
        """The next lines, or None when the body is over."""
        if self._at_end:
            return None
        reader = self._reader
        if reader.progress != self._progress:
            read_pacer.pieces += reader.progress - self._progress
            self._progress, self._bytes_without_progress = reader.progress, 0
            self._renew_deadline()
            if self._trickling and not reader.seems_over and (seconds := self._rest()):
                self._body.rest(seconds)
                self._watchdog.deadline += seconds
        try:
            if chunk := await self._body.read():
                return self._take(chunk)
        except TooLong:
            size = f"{MAX_LINE_BYTES >> 20} MiB"
            raise ProviderError(
                f"The provider sent {size} with no answer in it.", remedy="Check its address."
            ) from None
        except httpx.ReadError:
            if not reader.finish:
                raise self._broken() from None
        self._at_end = True
        return self._buffer.finish()

    def pause(self) -> None:
        """Stops the clock while the caller takes pieces, since that time is not the provider's."""
        self._gave_pieces = True
        self._watchdog.deadline = math.inf

    def close(self) -> None:
        self._watchdog.timer.cancel()
        if self.may_be_reused:
            self._body.close_soon()
        else:
            self._body.close()

    def _renew_deadline(self) -> None:
        """The start of silent thinking does not cut the longer wait for the first piece."""
        if self._reader.seems_over:
            self._watchdog.allow(min(TRAILER_SECONDS, self._idle_timeout))
        elif self._reader.has_begun or self._watchdog.seconds_left < self._idle_timeout:
            self._watchdog.allow(self._idle_timeout)

    def _take(self, chunk: bytes) -> list[str]:
        # Resting would delay the first piece, and saves nothing when reads are large already.
        self._trickling = self._gave_pieces and len(chunk) < _FULL_READ_BYTES
        self._bytes_without_progress += len(chunk)
        if self._bytes_without_progress > MAX_LINE_BYTES:
            raise TooLong
        return self._buffer.feed(chunk)

    def _broken(self) -> ProviderError:
        if self._watchdog.fired:
            return _silence(self._watchdog.allowed)
        detail = "The provider's answer was cut off: the connection broke. Try again."
        return ProviderError(detail, kind="unavailable")


class _Watchdog:
    """Closes a body at its deadline. Moving the deadline only reads the clock, and makes no new timer."""

    def __init__(self, seconds: float, body: Body, used: float) -> None:
        self._loop, self._body, self._period = asyncio.get_running_loop(), body, seconds
        self.fired, self.allowed = False, seconds
        self.deadline = self._loop.time() + seconds - used
        self.timer = self._loop.call_at(self.deadline, self._check)

    @property
    def seconds_left(self) -> float:
        return self.deadline - self._loop.time()

    def allow(self, seconds: float) -> None:
        self.deadline, self.allowed = self._loop.time() + seconds, seconds
        if seconds < self._period:
            self._period = seconds
            self.timer.cancel()
            self.timer = self._loop.call_at(self.deadline, self._check)

    def _check(self) -> None:
        now = self._loop.time()
        if now < self.deadline:
            self.timer = self._loop.call_at(min(self.deadline, now + self._period), self._check)
        else:
            self.fired = True
            self._body.close()
