"""The answer's and the reasoning's text, piece by piece."""

from typing import Any

from ai.core.text import clean
from ai.provider.echo import BLOCK_LISTS, TEXT_FIELDS
from ai.provider.jsontext import MAX_EVENT_BYTES, objects, size_in_json, string

REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_text", "thinking")


def read_prose(delta: dict[str, Any]) -> tuple[str, str]:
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
    for name in REASONING_FIELDS:
        if name in delta and (text := _text_of(delta[name])):
            return text
    for name in BLOCK_LISTS:
        if blocks := objects(delta.get(name)):
            return "".join(string(block.get(field)) for block in blocks for field in TEXT_FIELDS)
    return ""


def _text_of(value: object) -> str:
    return string(value) or "".join(string(part.get("text")) for part in objects(value))


class Prose:
    """Text that is cleaned as it comes, and ends where it would no longer fit in one event."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.full = False
        self._room = MAX_EVENT_BYTES
        self._half = ""

    def add(self, piece: str) -> str:
        """Returns what can be shown now."""
        if self._half or not piece.isascii():
            piece, self._half = self._half + piece, ""
            if "\ud800" <= piece[-1] <= "\udbff":  # The next piece may bring the other half.
                piece, self._half = piece[:-1], piece[-1]
        return self._keep(clean(piece))

    def flush(self) -> str:
        half, self._half = self._half, ""
        return self._keep(clean(half))

    def _keep(self, piece: str) -> str:
        if self.full or not piece:
            return ""
        size = size_in_json(piece)
        if size > self._room:
            self.full = True
            piece = _longest_start(piece, self._room)
        self._room -= size
        self.pieces.append(piece)
        return piece


def _longest_start(text: str, room: int) -> str:
    end = 0
    step = len(text)
    while step := step // 2:
        while end < len(text) and (size := size_in_json(text[end : end + step])) <= room:
            end, room = end + step, room - size
    return text[:end]
