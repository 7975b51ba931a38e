"""Turns a script's chunks into numbered blocks, which is how Responses and Messages both stream."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ai.testing.replies import DONE, Chunk, Write
from ai.testing.seals import Seals

Events = Iterator[dict[str, Any]]
Kind = Literal["reasoning", "text", "call"]


@dataclass
class Block:
    kind: Kind
    index: int
    call_id: str = ""
    name: str = ""
    text: str = ""  # So far. Of a call, it is the arguments.


class BlockStream(ABC):
    """Rewrites one reply. A subclass gives its protocol's events."""

    def __init__(self, seals: Seals) -> None:
        self.seals = seals
        self.blocks: list[Block] = []
        self.finish: str | None = None
        self.usage: Mapping[str, Any] = {}
        self._began = False

    @abstractmethod
    def begin(self) -> Events: ...

    @abstractmethod
    def open(self, block: Block) -> Events: ...

    @abstractmethod
    def extend(self, block: Block, piece: str) -> Events: ...

    @abstractmethod
    def close(self, block: Block) -> Events: ...

    @abstractmethod
    def end(self) -> Events: ...

    @abstractmethod
    def fail(self, error: Mapping[str, str]) -> Events: ...

    def rewrite(self, write: Write) -> Write:
        """Pauses, breaks and the script's own bytes stay as they are."""
        if isinstance(write, Chunk):
            return _framed(self._read(json.loads(write.removeprefix(b"data: "))))
        if write == DONE and self._began:
            return _framed(self._close_last()) + _framed(self.end())
        return write

    @property
    def cached_tokens(self) -> int:
        return int(self.usage.get("prompt_tokens_details", {}).get("cached_tokens", 0))

    @property
    def reasoning_tokens(self) -> int:
        return int(self.usage.get("completion_tokens_details", {}).get("reasoning_tokens", 0))

    def _read(self, body: dict[str, Any]) -> Events:
        if not self._began:
            self._began = True
            yield from self.begin()
        if "error" in body:
            yield from self.fail(body["error"])
            return
        delta = body["choices"][0]["delta"]
        self.finish = body["choices"][0]["finish_reason"] or self.finish
        self.usage = body.get("usage", self.usage)
        if delta.get("reasoning_content"):
            yield from self._add("reasoning", delta["reasoning_content"])
        if delta.get("content"):
            yield from self._add("text", delta["content"])
        for call in delta.get("tool_calls") or ():
            function = call["function"]
            yield from self._add(
                "call", function.get("arguments") or "", call.get("id"), function.get("name")
            )

    def _add(self, kind: Kind, piece: str, call_id: str | None = None, name: str | None = None) -> Events:
        if name or not self.blocks or self.blocks[-1].kind != kind:
            yield from self._close_last()
            self.blocks.append(Block(kind, len(self.blocks), call_id or "", name or ""))
            yield from self.open(self.blocks[-1])
        self.blocks[-1].text += piece
        yield from self.extend(self.blocks[-1], piece)

    def _close_last(self) -> Events:
        if self.blocks:
            yield from self.close(self.blocks[-1])


def _framed(events: Events) -> bytes:
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events).encode()
