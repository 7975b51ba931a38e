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

from ai.core.text import clean, clean_json
from ai.provider import grammar
from ai.provider.errors import ProviderError
from ai.provider.jsontext import compact, parse_exactly
from ai.provider.request import Json
from ai.provider.stream import stream_completion

Example = tuple[str, str, Json]  # A request, and the tool and arguments with which to begin.

_HOW = 'Write one JSON object, a call of one tool: {"tool":"NAME","arguments":{...}}. The tools:'
# As one more tool, since small models weigh names better than they choose between two shapes.
_REPLY = "reply(text): Answer the user, or say that no tool can do what they ask."
_CHAT = {
    "Good morning!": "Good morning! How can I help?",
    "Who wrote Hamlet?": "Shakespeare.",
    "Phone my boss.": "I cannot do that.",
}
_REMINDER_CHARACTERS = 300
_REPLY_OPENS = re.compile(r'\s*(?:```json\s*)?\{\s*"tool"\s*:\s*"reply"\s*,\s*"text"\s*:\s*"')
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
    examples: Sequence[Example] = (),
    advice: str = "",
    **options: Any,
) -> AsyncGenerator[str | dict[str, Any], None]:
    """`allowed` has the arguments' schema of each tool that may be called now, and `reply` the answer's.

    `advice` follows the newest result, with the request: small models answer the last message alone.
    """
    schema = {"name": "step", "schema": grammar.one_step(allowed, reply)}
    fields = {"response_format": {"type": "json_schema", "json_schema": schema}}
    text = _ReplyText()
    rewritten = _rewritten(messages, _instructions(tools, examples), advice)
    stream = stream_completion(messages=rewritten, tools=None, fields=fields, **options)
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


def _call(tool: str, arguments: Json) -> str:
    return compact({"tool": tool, "arguments": arguments})


def _reply(text: str) -> str:
    return compact({"tool": "reply", "text": text})


def _instructions(tools: Sequence[Json], examples: Sequence[Example]) -> str:
    listed = [*(grammar.signature(tool["function"]) for tool in tools), _REPLY]
    shown = [(request, _call(tool, arguments)) for request, tool, arguments in examples]
    shown += [(request, _reply(text)) for request, text in _CHAT.items()]
    return "\n".join(
        [
            _HOW,
            *(f"- {line}" for line in listed),
            "\nExamples, with made-up data:",
            *(f"User: {request}\nYou: {step}" for request, step in shown),
        ]
    )


def _rewritten(messages: Sequence[Json], instructions: str, advice: str) -> list[Json]:
    """Only a system message and alternating turns, which every chat template takes."""
    system = [instructions]
    turns: list[tuple[str, str]] = []
    calls: dict[str, Json] = {}
    request = ""
    for message in messages:
        role, content = message["role"], message.get("content") or ""
        if role == "system":
            system.append(content)
        elif role == "tool":
            name, arguments = (calls[message["tool_call_id"]][key] for key in ("name", "arguments"))
            turns.append(("assistant", _call(name, parse_exactly(arguments))))
            turns.append(("user", f"<tool_response>\n{content}\n</tool_response>"))
        elif message.get("tool_calls"):
            calls = {call["id"]: call["function"] for call in message["tool_calls"]}
        elif role == "assistant":
            turns.append((role, _reply(content)))
        else:
            turns.append((role, content))
            request = content[:_REMINDER_CHARACTERS] + "…" * (len(content) > _REMINDER_CHARACTERS)
    if messages[-1]["role"] == "tool":
        turns[-1] = ("user", f"{turns[-1][1]}\n{request}\n{advice}".strip())
    turns.insert(0, ("system", "\n\n".join(system)))
    # llama.cpp reads the likes of <|im_end|> as the template's own, so data could pose as another role.
    return [{"role": role, "content": content.replace("<|", "\\u003c|")} for role, content in turns]


class _ReplyText:
    """Takes the text out of a reply while it is being written."""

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
    # llama.cpp's grammar allows a code fence around the JSON.
    text = (message["content"] or "").strip().removeprefix("```json").removesuffix("```").strip()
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
    if step.get("tool") == "reply" and "text" in step:
        return message | {"content": step["text"] if isinstance(step["text"], str) else compact(step["text"])}
    if not (isinstance(step.get("tool"), str) and isinstance(step.setdefault("arguments", {}), dict)):
        return message
    function = {"name": step["tool"], "arguments": compact(step["arguments"])}
    call = {"id": uuid.uuid4().hex[:9], "type": "function", "function": function}
    return message | {"content": None, "tool_calls": [call]}
