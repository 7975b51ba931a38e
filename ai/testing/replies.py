"""What the scripted provider can answer."""

import enum
import json
import threading
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


class Break(enum.Enum):
    HANG_UP = enum.auto()


DONE = b"data: [DONE]\n\n"
HANG_UP = Break.HANG_UP

Write = bytes | float | threading.Event | Break
# The prompt's and the completion's tokens, and then how many of those were cached and were reasoning.
Tokens = tuple[int, int] | tuple[int, int, int, int]


class Chunk(bytes):
    """An event of Chat Completions. The provider rewrites it for a request in another protocol."""


@dataclass
class Reply:
    """One HTTP answer.

    Of `writes`, bytes are sent, a number is a pause in seconds, an event is waited for, and `HANG_UP`
    breaks the connection. A `chunk` and the `DONE` after it are sent in the request's protocol.
    """

    writes: Sequence[Write]
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=lambda: {"Content-Type": "text/event-stream"})


def chunk(delta: Mapping[str, Any], finish: str | None = None, usage: Tokens | None = None) -> bytes:
    """One event of a stream, with a delta as Chat Completions has it."""
    body: dict[str, Any] = {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}
    if usage:
        body["usage"] = {"prompt_tokens": usage[0], "completion_tokens": usage[1]}
    if usage and len(usage) == 4:
        body["usage"]["prompt_tokens_details"] = {"cached_tokens": usage[2]}
        body["usage"]["completion_tokens_details"] = {"reasoning_tokens": usage[3]}
    return _as_chunk(body)


def error_chunk(message: str, code: str = "server_error") -> bytes:
    """An error inside a stream that began well."""
    return _as_chunk({"error": {"message": message, "code": code}})


def says(
    *pieces: str | threading.Event,
    gap: float = 0.0,
    then_wait: float | threading.Event = 0.0,
    reasoning: str | Sequence[str] = (),
    usage: Tokens | None = None,
    finish: str = "stop",
) -> Reply:
    """Streams text, pausing `gap` seconds after each piece, and waiting at each `threading.Event`."""
    writes = _reasoning_chunks(reasoning)
    for piece in pieces:
        writes += [chunk({"content": piece}), gap] if isinstance(piece, str) else [piece]
    return Reply([*writes, then_wait, chunk({}, finish, usage), DONE])


def calls(tool: str, /, **arguments: Any) -> Reply:
    """Asks for one tool."""
    return calls_together((tool, arguments))


def calls_together(
    *wanted: tuple[str, Mapping[str, Any] | str],
    text: str = "",
    reasoning: str | Sequence[str] = (),
    usage: Tokens | None = None,
) -> Reply:
    """Asks for several tools in one round, each as (name, arguments). String arguments are sent unchanged."""
    writes = _reasoning_chunks(reasoning)
    if text:
        writes.append(chunk({"content": text}))
    for index, (name, arguments) in enumerate(wanted):
        sent = arguments if isinstance(arguments, str) else json.dumps(arguments)
        call = {"index": index, "id": uuid.uuid4().hex[:9], "type": "function"}
        writes.append(chunk({"tool_calls": [{**call, "function": {"name": name, "arguments": sent}}]}))
    return Reply([*writes, chunk({}, "tool_calls", usage), DONE])


def refuses(status: int, message: str, headers: Mapping[str, str] | None = None, **fields: Any) -> Reply:
    """An HTTP error in OpenAI's shape. `fields`, such as `code` or `param`, are added to the error object."""
    body = json.dumps({"error": {"message": message, **fields}}).encode()
    return Reply([body], status, {"Content-Type": "application/json", **(headers or {})})


def _as_chunk(body: Mapping[str, Any]) -> Chunk:
    return Chunk(b"data: %s\n\n" % json.dumps(body).encode())


def _reasoning_chunks(reasoning: str | Sequence[str]) -> list[Write]:
    pieces = [reasoning] if isinstance(reasoning, str) else reasoning
    return [chunk({"reasoning_content": piece}) for piece in pieces]
