"""Reads the fields around a chunk's delta, under the names that providers give them."""

import re
from typing import Any, Literal

from ai.provider.complaint import read_complaint
from ai.provider.jsontext import string

Finish = Literal["stop", "length", "content_filter"]

_FAILED = re.compile(r"error|malformed|abort|fail|cancel|timeout|insufficient|unexpected")
_LENGTH = re.compile(r"length|max_?(\w+_)?tokens|token_limit|context_window")
_FILTERED = re.compile(r"filter|safety|recitation|block|prohibited|spii|refusal|guardrail|sensitive")
_USAGE_NAMES = {"prompt_tokens": "input_tokens", "completion_tokens": "output_tokens"}
_PLAIN_DELTA = frozenset({"content", "role"})
_NOTABLE = frozenset({"error", "errors", "error_message", "x_groq"})


def plain_text(chunk: Any) -> str:
    """The text of a chunk that holds nothing else of note, as nearly all do. A shortcut only."""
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


def read_finish(reason: str) -> Finish | None:
    """None for a reason that means failure. An unknown one, such as `eos`, is a normal end."""
    reason = reason[:100].lower()
    if _FAILED.search(reason):
        return None
    if _LENGTH.search(reason):
        return "length"
    return "content_filter" if _FILTERED.search(reason) else "stop"


def read_usage(reported: object, before: dict[str, int] | None) -> dict[str, int] | None:
    """Counts are running totals, so the newest stands, unless it is missing or zero."""
    if not isinstance(reported, dict):
        return before
    usage = before
    for name, other_name in _USAGE_NAMES.items():
        count = reported.get(name, reported.get(other_name))
        if isinstance(count, str) and count.isdecimal() and len(count) < 10:
            count = int(count)
        if isinstance(count, int | float) and not isinstance(count, bool) and 0 <= count < 2**31:
            usage = dict(usage or dict.fromkeys(_USAGE_NAMES, 0))
            usage[name] = int(count) or usage[name]
    return usage


def reports_error(holder: dict[str, Any]) -> bool:
    """An `error` field that is null, or an object of nulls, reports nothing."""
    error = holder.get("error") or holder.get("errors") or holder.get("error_message")
    if isinstance(error, dict):
        return any(error.values())
    return bool(error) or "error" in (string(holder.get("object")), string(holder.get("type")))


def is_bare_error(chunk: dict[str, Any]) -> bool:
    """A web framework's error body, with no `error` around it, where a chunk should be."""
    return bool(chunk.get("detail") or (chunk.get("message") and read_complaint(chunk).status))
