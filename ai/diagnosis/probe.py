"""The connection test's short requests, made as a turn makes them."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, replace
from typing import Any

from django.utils.translation import gettext as _

from ai import client
from ai.client import Endpoint, ProviderError
from ai.provider.constrained import stream_constrained

SECONDS_A_REQUEST = 60.0
GREETING = {"role": "user", "content": "Say hello in one short sentence."}

Wire = dict[str, Any]
_Open = Callable[..., AsyncIterator[str | Wire]]


@dataclass(frozen=True)
class Reply:
    message: Wire
    pieces: int
    seconds: float  # Until the first piece, or the end where there was none.


class Probe:
    """Learns which optional fields the provider refuses, and keeps the replies that it got."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.replies: list[Reply] = []

    async def greet(self) -> Wire:
        return await self.ask([GREETING], [])

    async def ask(self, messages: list[Wire], tools: list[Wire]) -> Wire:
        return await self._send(client.stream_completion, messages=messages, tools=tools)

    async def ask_constrained(self, messages: list[Wire], tools: list[Wire], **options: Any) -> Wire:
        return await self._send(stream_constrained, messages=messages, tools=tools, **options)

    async def _send(self, open_stream: _Open, **request: Any) -> Wire:
        while True:
            try:
                async with asyncio.timeout(SECONDS_A_REQUEST):
                    self.replies.append(await _read(open_stream(endpoint=self.endpoint, **request)))
                return self.replies[-1].message
            except TimeoutError:
                late = _("The provider did not finish a short answer in %d s. If it is loading, try again.")
                raise ProviderError(late % SECONDS_A_REQUEST, kind="timeout") from None
            except ProviderError as error:
                refused = self.endpoint.refused_fields
                # Without `response_format`, a constrained request would not be the one that is on trial.
                if error.field in (None, "response_format", *refused):
                    raise
                self.endpoint = replace(self.endpoint, refused_fields=refused | {str(error.field)})


async def _read(stream: AsyncIterator[str | Wire]) -> Reply:
    began = time.monotonic()
    arrivals: list[float] = []
    message: Wire = {}
    async for piece in stream:
        arrivals.append(time.monotonic() - began)
        if isinstance(piece, dict):
            message = piece
    return Reply(message, pieces=len(arrivals) - 1, seconds=arrivals[0])
