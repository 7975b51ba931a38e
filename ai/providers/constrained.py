"""Tool calls for a model that is bad at them: the server lets it write only a valid call, or a reply.

The rewritten prompt has no tools. They are listed in its system message, and a schema holds the model to one
JSON object. Callers get the same pieces and parts as from the model's own tool calling.
"""

import json
import re
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import replace

from ai.core.parts import CallPart, Part, TextPart, calls_in, results_in, text_of, without_calls
from ai.core.text import clean, clean_json, to_json
from ai.providers import grammar
from ai.providers.interface import (
    Constraint,
    Json,
    Prompt,
    PromptMessage,
    ProviderError,
    Reply,
    Stream,
    ToolSpec,
)
from ai.providers.json_text import parse_exactly

_HOW = 'Write one JSON object, a call of one tool: {"tool":"NAME","arguments":{...}}. The tools:'
# Replying is one more tool, since small models choose better between names than between two shapes of JSON.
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


def rewrite(prompt: Prompt, constraint: Constraint) -> Prompt:
    system = "\n\n".join(filter(None, [_instructions(prompt.tools), prompt.system]))
    turns = _plain_turns(prompt.messages, constraint.advice)
    return Prompt(
        _inert(system),
        [PromptMessage(role, [TextPart(_inert(text))]) for role, text in turns],
        answer_schema=grammar.one_step(constraint.allowed, constraint.reply_schema),
    )


async def read(stream: Stream) -> Stream:
    """Turns the JSON that the model writes for a rewritten prompt back into text or a call."""
    text = _ReplyText()
    async with aclosing(stream):
        async for item in stream:
            if not isinstance(item, Reply):
                decoded = [TextPart(text.feed(p.text)) if isinstance(p, TextPart) else p for p in item]
                if pieces := [piece for piece in decoded if piece.text]:
                    yield pieces
            elif text.is_reply:
                yield _with(item, TextPart("".join(text.pieces)))
            else:
                reply = _read_whole(item)
                if whole := text_of(reply.parts):
                    yield [TextPart(whole)]
                yield reply


def _call(tool: str, arguments: Json) -> str:
    return to_json({"tool": tool, "arguments": arguments})


def _reply(text: str) -> str:
    return to_json({"tool": "reply", "text": text})


def _instructions(tools: Sequence[ToolSpec]) -> str:
    listed = [*map(grammar.signature, tools), _REPLY]
    shown = [
        (request, _call(tool.name, arguments))
        for tool in tools
        for request, arguments in tool.examples.items()
    ]
    shown += [(request, _reply(text)) for request, text in _CHAT.items()]
    return "\n".join(
        [
            _HOW,
            *(f"- {line}" for line in listed),
            "\nExamples, with made-up data:",
            *(f"User: {request}\nYou: {step}" for request, step in shown),
        ]
    )


def _plain_turns(messages: Sequence[PromptMessage], advice: str) -> list[tuple[str, str]]:
    """The messages as alternating turns of the user and the assistant, which every chat template takes."""
    turns: list[tuple[str, str]] = []
    calls: dict[str, CallPart] = {}
    request = ""
    for role, parts in messages:
        text = text_of(parts)
        if role == "user":
            texts = [part.text for part in parts if isinstance(part, TextPart)]  # The user's words are last.
            turns.append((role, "\n\n".join(texts)))
            request = texts[-1][:_REMINDER_CHARACTERS] + "…" * (len(texts[-1]) > _REMINDER_CHARACTERS)
        elif role == "tool":
            for result in results_in(parts):
                call = calls[result.call_id]
                turns.append(("assistant", _call(call.name, parse_exactly(call.arguments))))
                turns.append(("user", f"<tool_response>\n{result.content}\n</tool_response>"))
        elif not (calls := {call.id: call for call in calls_in(parts)}):
            turns.append((role, _reply(text)))
    if messages[-1].role == "tool":  # Small models answer only the last message, so it repeats the request.
        turns[-1] = ("user", f"{turns[-1][1]}\n{request}\n{advice}".strip())
    return turns


def _inert(text: str) -> str:
    """llama.cpp takes the likes of <|im_end|> for the template's own, so data could pose as another role."""
    return text.replace("<|", "\\u003c|")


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


def _read_whole(reply: Reply) -> Reply:
    """Reads a call, or a reply that is not text. Other text, from a server that ignores the schema, stays."""
    # llama.cpp's grammar allows a code fence around the JSON.
    text = text_of(reply.parts).strip().removeprefix("```json").removesuffix("```").strip()
    if not text.startswith("{"):
        return reply
    if reply.finish != "stop":  # As with the model's own calls, one that was cut short does not run.
        return _with(reply, TextPart(""))
    try:
        step = clean_json(json.loads(text, strict=False))
    except (ValueError, RecursionError):
        raise ProviderError(
            "The model wrote a call that is not valid JSON, so no tool was run. Try again.",
            kind="bad_arguments",
            usage=reply.usage.reported() if reply.usage else None,
        ) from None
    if step.get("tool") == "reply" and "text" in step:
        return _with(
            reply, TextPart(step["text"] if isinstance(step["text"], str) else to_json(step["text"]))
        )
    if isinstance(step.get("tool"), str) and isinstance(step.setdefault("arguments", {}), dict):
        return _with(reply, CallPart(step["tool"], to_json(step["arguments"])))
    return reply


def _with(reply: Reply, meant: Part) -> Reply:
    """The reply with what the model meant in place of the JSON that it wrote."""
    others = [part for part in without_calls(reply.parts) if not isinstance(part, TextPart)]
    return replace(reply, parts=others if meant == TextPart("") else [*others, meant])
