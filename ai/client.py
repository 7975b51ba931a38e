"""Streams an answer from any OpenAI-compatible endpoint, in that protocol's own JSON. Needs no Django."""

from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any

from ai.core.parts import TextPart, text_of
from ai.providers.chat.reader import ChatReader
from ai.providers.chat.request import calls_json, prepare_json
from ai.providers.exchange import exchange
from ai.providers.interface import Endpoint, Json, ProviderError, Reply
from ai.providers.sending import echo_of
from ai.providers.transport import aclose

__all__ = ["Assembler", "Endpoint", "ProviderError", "aclose", "stream_completion"]

_COUNTS = ("prompt_tokens", "completion_tokens")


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
    prepare = partial(prepare_json, endpoint, messages, tools, fields)
    async with aclosing(exchange(endpoint, prepare, idle_timeout, rest or (lambda: 0))) as stream:
        async for item in stream:
            if isinstance(item, Reply):
                usage = item.usage and {name: getattr(item.usage, name) for name in _COUNTS}
                yield _message(item) | {"finish": item.finish, "usage": usage, "echo": echo_of(item.parts)}
                return
            for piece in item:
                if isinstance(piece, TextPart):
                    yield piece.text
                elif on_reasoning:
                    on_reasoning(piece.text)


class Assembler:
    """Takes a response line by line, and gives the answer's text as it comes and the message at the end."""

    def __init__(self) -> None:
        self._reader = ChatReader()

    def feed(self, line: str) -> str:
        """The answer text that this line brings, or "". Raises `ProviderError` if it reports an error."""
        self._reader.feed(line)
        return text_of(self._reader.take_pieces())

    def message(self) -> dict[str, Any]:
        """`role`, `content` and `tool_calls`. Raises `ProviderError` if a call's arguments are unusable."""
        self._reader.flush()
        return _message(self._reader.reply())


def _message(reply: Reply) -> dict[str, Any]:
    text, calls = text_of(reply.parts), calls_json(reply.parts)
    return {"role": "assistant", "content": text or None, "tool_calls": calls or None}
