"""Reads the JSON that providers send, which may be malformed, of the wrong type, or still incomplete."""

import json
import re
from typing import Any

import orjson

_STRUCTURE = re.compile(r'["\\{}\[\]]')


def parse(text: str) -> Any:
    """Raises ValueError, and nothing else, for what is not JSON."""
    try:
        return orjson.loads(text)
    except ValueError:
        return parse_exactly(text)


def parse_exactly(text: str) -> Any:
    """Slower, but keeps huge integers and takes lone surrogates and raw control characters."""
    try:
        return json.loads(text, strict=False)
    except RecursionError:
        raise ValueError("The JSON is nested too deeply.") from None


def string(value: object) -> str:
    """A field that should be text, where any other type counts as absent."""
    return value if isinstance(value, str) else ""


def objects(value: object) -> list[dict[str, Any]]:
    """A field that should be a list of objects, where one object counts as a list of one."""
    if isinstance(value, list):
        return [item for item in value if isinstance(item, dict)]
    return [value] if isinstance(value, dict) else []


class Brackets:
    """Tells when JSON that comes in pieces has closed all it opened, reading each piece only once."""

    def __init__(self) -> None:
        self._depth = 0
        self._opened = False
        self._in_string = False
        self._escaped_at = -1

    @property
    def closed(self) -> bool:
        return self._opened and self._depth <= 0

    def feed(self, piece: str) -> None:
        for match in _STRUCTURE.finditer(piece):
            mark, position = match[0], match.start()
            if position == self._escaped_at:
                continue
            if mark == '"':
                self._in_string = not self._in_string
            elif mark == "\\":
                self._escaped_at = position + 1
            elif not self._in_string:
                self._opened = True
                self._depth += 1 if mark in "{[" else -1
        self._escaped_at -= len(piece)
