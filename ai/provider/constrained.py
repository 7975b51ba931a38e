"""Tool calls for a model that is bad at them: the server lets it write only a valid call, or a reply.

The request has no `tools`. They are listed in the system message, and `response_format` holds the model to
one JSON object. Callers get the same pieces and message as from the model's own tool calling.
"""

import json
import re
import uuid
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from typing import Any

from ai.provider import grammar
from ai.provider.errors import ProviderError
from ai.provider.jsontext import compact, parse_exactly
from ai.provider.request import Json
from ai.provider.stream import stream_completion
from ai.text import clean, clean_json

_HOW = (
    'Write one JSON object. To call a tool: {"tool":"NAME","arguments":{...}}. '
    'To answer the user: {"reply":"TEXT"}. The tools:'
)
_REPLY_OPENS = re.compile(r'\s*\{\s*"reply"\s*:\s*"')
_LONGEST_OPENING = 200
# As much of a JSON string as can be read now. Half an escape, or half a surrogate pair, waits for the rest.
_READABLE = re.compile(
    r'(?:[^"\\]++|\\[^u]|\\u(?![dD][89abAB])\w{4}|\\u\w{4}(?:\\u\w{4}|(?=[^\\]|\\[^u])))*+'
)


async def stream_constrained(
    *,
    messages: Sequence[Json],
    tools: Sequence[Json],
    allowed: Mapping[str, Json],
    reply: Json | None = None,
    **options: Any,
) -> AsyncGenerator[str | dict[str, Any], None]:
    """`allowed` has the arguments' schema of each tool that may be called now, and `reply` the answer's."""
    schema = {"name": "step", "schema": grammar.one_step(allowed, reply)}
    fields = {"response_format": {"type": "json_schema", "json_schema": schema}}
    text = _ReplyText()
    stream = stream_completion(messages=_rewritten(messages, tools), tools=None, fields=fields, **options)
    async with aclosing(stream):
        async for item in stream:
            if isinstance(item, str):
                if piece := text.feed(item):
                    yield piece
            elif text.is_reply:
                yield item | {"content": "".join(text.pieces) or None}
            else:
                message = _whole(item)
                if message["content"]:
                    yield message["content"]
                yield message


def _rewritten(messages: Sequence[Json], tools: Sequence[Json]) -> list[Json]:
    """Only a system message and alternating turns, which every chat template takes."""
    system = [_HOW + "".join(f"\n- {grammar.signature(tool['function'])}" for tool in tools)]
    turns: list[tuple[str, str]] = []
    calls: dict[str, Json] = {}
    for message in messages:
        role, content = message["role"], message.get("content") or ""
        if role == "system":
            system.append(content)
        elif role == "tool":
            name, arguments = (calls[message["tool_call_id"]][key] for key in ("name", "arguments"))
            turns.append(("assistant", compact({"tool": name, "arguments": parse_exactly(arguments)})))
            turns.append(("user", f"Result of {name} (data): {content}"))
        elif message.get("tool_calls"):
            calls = {call["id"]: call["function"] for call in message["tool_calls"]}
        else:
            turns.append((role, compact({"reply": content}) if role == "assistant" else content))
    turns.insert(0, ("system", "\n\n".join(system)))
    # llama.cpp reads the likes of <|im_end|> as the template's own, so data could pose as another role.
    return [{"role": role, "content": content.replace("<|", "\\u003c|")} for role, content in turns]


class _ReplyText:
    """Takes the text out of `{"reply":"…` while it is being written."""

    def __init__(self) -> None:
        self.is_reply = False
        self.pieces: list[str] = []
        self._unread = ""

    def feed(self, piece: str) -> str:
        if self.is_reply:
            self._unread += piece
        elif len(self._unread) < _LONGEST_OPENING:
            self._unread += piece
            if opening := _REPLY_OPENS.match(self._unread):
                self.is_reply, self._unread = True, self._unread[opening.end() :]
        return self._read() if self.is_reply else ""

    def _read(self) -> str:
        readable = _READABLE.match(self._unread)
        assert readable is not None
        rest = self._unread[readable.end() :]
        self._unread = '"' if rest.startswith('"') else rest  # Nothing after the closing quote counts.
        try:
            text = clean(parse_exactly(f'"{readable[0]}"'))
        except ValueError:  # An escape that JSON lacks, from a server that does not enforce the schema.
            text = readable[0]
        self.pieces.append(text)
        return text


def _whole(message: dict[str, Any]) -> dict[str, Any]:
    """A call, or a reply that is not text. What a server that ignores the schema sends stays as it is."""
    text = (message["content"] or "").strip()
    if not text.startswith("{"):
        return message
    if message["finish"] != "stop":  # As with the model's own calls, one that was cut short does not run.
        return message | {"content": None}
    try:
        step = clean_json(json.loads(text, strict=False))
    except (ValueError, RecursionError):
        raise ProviderError(
            "The model wrote a call that is not valid JSON, so no tool was run. Try again.",
            kind="bad_arguments",
            usage=message["usage"],
        ) from None
    if "reply" in step:
        return message | {"content": compact(step["reply"])}
    if not (isinstance(step.get("tool"), str) and isinstance(step.setdefault("arguments", {}), dict)):
        return message
    function = {"name": step["tool"], "arguments": compact(step["arguments"])}
    call = {"id": uuid.uuid4().hex[:9], "type": "function", "function": function}
    return message | {"content": None, "tool_calls": [call]}
