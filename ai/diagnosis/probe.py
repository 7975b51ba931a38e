"""The connection test's short requests, made as a turn makes them."""

import asyncio
import time
from dataclasses import dataclass, replace

from django.utils.translation import gettext as _

from ai.core.parts import TextPart
from ai.providers import exchange
from ai.providers.interface import Endpoint, Prompt, PromptMessage, ProviderError, Reply, Stream

SECONDS_A_REQUEST = 60.0
GREETING = PromptMessage("user", [TextPart("Say hello in one short sentence.")])
# What the adapters call the field with a constrained request's schema. Without it, the request would not be
# the one that is on trial, so it is never left out.
_SCHEMA_FIELDS = ("response_format", "text", "format")


@dataclass(frozen=True)
class TimedReply:
    reply: Reply
    pieces: int
    seconds: float  # Until the first piece of text, or until the end if there was none.


class Probe:
    """Learns which optional fields the provider refuses, and keeps the replies that it got."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.replies: list[TimedReply] = []

    async def greet(self) -> Reply:
        return await self.ask(Prompt("", [GREETING]))

    async def ask(self, prompt: Prompt) -> Reply:
        while True:
            try:
                async with asyncio.timeout(SECONDS_A_REQUEST):
                    self.replies.append(await _read(exchange.stream(self.endpoint, prompt)))
                return self.replies[-1].reply
            except TimeoutError:
                late = _("The provider did not finish a short answer in %d s. If it is loading, try again.")
                raise ProviderError(late % SECONDS_A_REQUEST, kind="timeout") from None
            except ProviderError as error:
                refused = self.endpoint.refused_fields
                if error.field in (None, *_SCHEMA_FIELDS, *refused):
                    raise
                self.endpoint = replace(self.endpoint, refused_fields=refused | {str(error.field)})


async def _read(stream: Stream) -> TimedReply:
    began = time.monotonic()
    arrivals: list[float] = []
    reply = Reply([])
    async for item in stream:
        if isinstance(item, Reply):
            reply = item
        count = 1 if isinstance(item, Reply) else sum(isinstance(piece, TextPart) for piece in item)
        arrivals += [time.monotonic() - began] * count
    return TimedReply(reply, pieces=len(arrivals) - 1, seconds=arrivals[0])
