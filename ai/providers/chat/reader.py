"""Reads a Chat Completions response, with the departures from OpenAI's stream that providers make."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from ai.providers.call_reader import MAX_RAW_SIZE, CallReader
from ai.providers.chat.echo import BLOCK_LISTS, TEXT_FIELDS, Echo
from ai.providers.error_body import read_error_body
from ai.providers.interface import Finish, Json
from ai.providers.json_text import objects, string
from ai.providers.text_calls import Offered
from ai.providers.usage import usage_from

_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_text", "thinking")
_FAILED = re.compile(r"error|malformed|abort|fail|cancel|timeout|insufficient|unexpected")
_LENGTH = re.compile(r"length|max_?(\w+_)?tokens|token_limit|context_window")
_FILTERED = re.compile(r"filter|safety|recitation|block|prohibited|spii|refusal|guardrail|sensitive")
_PLAIN_DELTA = frozenset({"content", "role"})
_NOTABLE = frozenset({"error", "errors", "error_message", "x_groq"})


class ChatReader(CallReader):
    answers_with = "chat completion"

    def __init__(
        self,
        tools: Iterable[Json] = (),
        *,
        maker: str = "",
        seed: int = 0,
        follows_results: bool = False,
        find_refused_field: Callable[[str], str | None] = lambda clues: None,
    ) -> None:
        super().__init__(offered_tools(tools), maker, seed, find_refused_field)
        self._follows_results = follows_results
        self._echo = Echo()
        self._streamed = False

    def feed(self, line: str) -> None:
        if self.ended:
            return
        document = self._framing.feed(line)
        if document and (text := _plain_text(document)):
            self._answered = self._streamed = True
            self._add_text(text)
        elif document:
            for chunk in objects(document):
                self._read_chunk(chunk)
        if self._framing.done:
            self.ended = True

    def _echoed(self, has_calls: bool) -> Json:
        """Providers want reasoning back only from turns that used tools. Elsewhere it wastes context."""
        return self._echo.fields() if has_calls or self._follows_results else {}

    def _read_chunk(self, chunk: dict[str, Any]) -> None:
        self._read_usage(chunk)
        choices = objects(chunk.get("choices"))
        for choice in choices:  # Only one answer is ever asked for, whatever its index.
            self._read_choice(choice)
        if "choices" not in chunk:
            self._stray = self._stray or chunk
            if self._answered and _is_bare_error(chunk):
                raise self.explain(chunk)
        self._raise_if_error(chunk)
        if isinstance(groq := chunk.get("x_groq"), dict):
            self._read_usage(groq)
            self._raise_if_error(groq)
        for choice in choices:
            # A gateway gives a plain "stop" or "error", and the model's own reason beside it.
            if "malformed" in (native := string(choice.get("native_finish_reason"))).lower():
                self._read_finish(native)
            if reason := choice.get("finish_reason"):
                self._read_finish(string(reason))

    def _read_choice(self, choice: dict[str, Any]) -> None:
        self._answered = True
        delta, message = choice.get("delta"), choice.get("message")
        if delta and isinstance(delta, dict):
            self._streamed = True
            self._read_delta(delta)
            self._raise_if_error(delta)
        elif isinstance(message, dict):
            self._read_message(message)
        elif text := string(choice.get("text")):
            self._read_delta({"content": text})
        self._read_usage(choice)
        if "error" in choice:
            self._raise_if_error(choice)

    def _read_message(self, message: dict[str, Any]) -> None:
        """A whole message is the answer of a server that does not stream, or a summary after the deltas."""
        calls = [{**call, "index": index} for index, call in enumerate(objects(message.get("tool_calls")))]
        if not (self._streamed and self.progress):
            self._came_whole = True
            self._read_delta({**message, "tool_calls": calls})
        else:  # Only what the deltas did not bring.
            text = None if self._text.pieces else message.get("content")
            self._read_delta({"content": text, "tool_calls": None if self._calls else calls})

    def _read_delta(self, delta: dict[str, Any]) -> None:
        reasoning, text = _read_prose(delta)
        self._add_reasoning(reasoning)
        if text:
            self._add_text(text)
        before = self._calls.size + self._echo.size
        self._echo.add(delta)
        for entry in objects(delta.get("tool_calls")) or objects(delta.get("function_call")):
            self._calls.add(entry)
        if self._calls.size + self._echo.size != before:
            self.progress += 1
        if max(self._calls.size, self._echo.size) > MAX_RAW_SIZE:
            self._overflow()

    def _read_usage(self, holder: dict[str, Any]) -> None:
        if reported := holder.get("usage"):
            self.usage = usage_from(reported, self.usage)

    def _read_finish(self, reason: str) -> None:
        if reason.strip().lower() in ("", "null", "none"):
            return
        finish = _finish_from(reason)
        if finish is None:
            raise self.explain(f"the model stopped with {reason}")
        self._set_finish(finish)
        self._promised_calls |= reason in ("tool_calls", "function_call")

    def _raise_if_error(self, holder: dict[str, Any]) -> None:
        if _reports_error(holder):
            raise self.explain(holder)


def offered_tools(tools: Iterable[Json]) -> Offered:
    functions = (tool.get("function", {}) for tool in tools)
    return {
        function["name"]: (function.get("parameters") or {}).get("properties") or {}
        for function in functions
        if function.get("name")
    }


def _plain_text(chunk: Any) -> str:
    """The text of a chunk that holds nothing else of note, as nearly all do. It only saves time."""
    try:
        (choice,) = chunk["choices"]
        delta = choice["delta"]
        text = delta["content"]
    except (KeyError, TypeError, ValueError):
        return ""
    if choice.get("finish_reason") or chunk.get("usage") or choice.get("usage") or "error" in choice:
        return ""
    return (
        text if isinstance(text, str) and delta.keys() <= _PLAIN_DELTA and _NOTABLE.isdisjoint(chunk) else ""
    )


def _finish_from(reason: str) -> Finish | None:
    """None for a reason that means failure. An unknown one, such as `eos`, is a normal end."""
    reason = reason[:100].lower()
    if _FAILED.search(reason):
        return None
    if _LENGTH.search(reason):
        return "length"
    return "content_filter" if _FILTERED.search(reason) else "stop"


def _reports_error(holder: dict[str, Any]) -> bool:
    """An `error` field that is null, or an object of nulls, reports nothing."""
    error = holder.get("error") or holder.get("errors") or holder.get("error_message")
    if isinstance(error, dict):
        return any(error.values())
    return bool(error) or "error" in (string(holder.get("object")), string(holder.get("type")))


def _is_bare_error(chunk: dict[str, Any]) -> bool:
    """A web framework's error body, with no `error` around it, where a chunk should be."""
    return bool(chunk.get("detail") or (chunk.get("message") and read_error_body(chunk).status))


def _read_prose(delta: dict[str, Any]) -> tuple[str, str]:
    """A delta's reasoning and its answer text. A refusal is an answer."""
    reasoning, content = _reasoning(delta), delta.get("content")
    text = string(content)
    for part in objects(content):
        if string(part.get("type")).startswith(("thinking", "reasoning")):
            reasoning += _text_of(part.get("thinking")) or _text_of(part.get("text"))
        else:
            text += string(part.get("text")) or string(part.get("refusal"))
    return reasoning, text or string(delta.get("refusal"))


def _reasoning(delta: dict[str, Any]) -> str:
    """Gateways repeat the same reasoning under several names, so the first one counts."""
    for name in _REASONING_FIELDS:
        if name in delta and (text := _text_of(delta[name])):
            return text
    for name in BLOCK_LISTS:
        if blocks := objects(delta.get(name)):
            return "".join(string(block.get(field)) for block in blocks for field in TEXT_FIELDS)
    return ""


def _text_of(value: object) -> str:
    return string(value) or "".join(string(part.get("text")) for part in objects(value))
