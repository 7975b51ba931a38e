"""Keeps what a provider wants sent back with its own message: reasoning and its signatures."""

from typing import Any

from ai.core.text import clean, clean_json, to_json
from ai.providers.interface import ProviderError
from ai.providers.json_text import objects, string

BLOCK_LISTS = ("reasoning_details", "thinking_blocks")
MESSAGE_FIELDS = ("reasoning_content", *BLOCK_LISTS, "extra_content")
CALL_FIELDS = ("extra_content", "provider_specific_fields", "thought_signature")
TEXT_FIELDS = ("text", "summary", "thinking")  # A block's fields that arrive in pieces.


def weigh(value: object) -> int:
    """The length of a field as JSON. Raises `ProviderError` if the field could not be stored."""
    try:
        return len(to_json(clean_json(value)))
    except ValueError as error:
        raise ProviderError(f"The provider sent a field that cannot be kept. {error} Try again.") from None


class Block:
    def __init__(self) -> None:
        self._fields: dict[str, Any] = {}
        self._texts: dict[str, list[str]] = {}

    @property
    def signed(self) -> bool:
        return bool(self._fields.get("signature"))

    def add(self, piece: dict[str, Any]) -> int:
        """Returns by how much it grew."""
        growth = 0
        for name, value in piece.items():
            if name in TEXT_FIELDS and isinstance(value, str):
                self._texts.setdefault(name, []).append(value)
                growth += len(value)
            elif name not in self._fields or (value and value != self._fields[name]):
                self._fields[name] = value
                growth += len(name) + weigh(value)
        return growth

    def merged(self) -> dict[str, Any]:
        return self._fields | {name: "".join(pieces) for name, pieces in self._texts.items()}


class Echo:
    def __init__(self) -> None:
        self.size = 0
        self._reasoning: list[str] | None = None
        self._extra_content: object = None
        self._blocks: dict[str, list[Block]] = {}
        self._growing: dict[tuple[str, str, int | None], Block] = {}

    def add(self, delta: dict[str, Any]) -> None:
        if isinstance(reasoning := delta.get("reasoning_content"), str):
            if self._reasoning is None:
                self._reasoning = []
            if reasoning:
                self._reasoning.append(reasoning)
        if (extra := delta.get("extra_content")) and extra != self._extra_content:
            self.size += weigh(extra)
            self._extra_content = extra
        for name in BLOCK_LISTS:
            for piece in objects(delta.get(name)):
                self.size += self._block_for(name, piece).add(piece)

    def fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = {
            name: [clean_json(block.merged()) for block in blocks] for name, blocks in self._blocks.items()
        }
        if self._reasoning is not None:
            fields["reasoning_content"] = clean("".join(self._reasoning))
        if self._extra_content:
            fields["extra_content"] = clean_json(self._extra_content)
        return fields

    def _block_for(self, name: str, piece: dict[str, Any]) -> Block:
        """Pieces of one type and index are one block, or its signature would not match."""
        index = piece["index"] if isinstance(piece.get("index"), int) else None
        key = (name, string(piece.get("type")), index)
        block = self._growing.get(key)
        has_text = any(piece.get(field) for field in TEXT_FIELDS)
        if block is None or piece.get("data") or (block.signed and has_text):  # Encrypted data comes whole.
            block = self._growing[key] = Block()
            self._blocks.setdefault(name, []).append(block)
            self.size += 1
        return block
