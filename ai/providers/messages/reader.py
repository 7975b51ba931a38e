"""Reads a Messages stream, or a whole message from a server that does not stream."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from ai.core.text import clean
from ai.providers.call_reader import BlockReader
from ai.providers.interface import Finish, Json, ProviderError, ToolSpec
from ai.providers.json_text import objects, string
from ai.providers.usage import usage_from

_FINISHES: dict[str, Finish] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "pause_turn": "length",
    "refusal": "content_filter",
}
_SEALED_FIELDS = {"thinking": ("thinking", "signature"), "redacted_thinking": ("data",)}


class MessagesReader(BlockReader):
    answers_with = "message"

    def __init__(
        self, tools: Iterable[ToolSpec], maker: str, find_refused_field: Callable[[str], str | None]
    ) -> None:
        super().__init__(tools, maker, find_refused_field)
        self._blocks: dict[int, tuple[str, dict[str, list[str]]]] = {}  # Each one's type, and sealed pieces.
        self._lengths = Counter[int]()  # Of the texts, by their block.
        self._counts: dict[str, int] | None = None

    def _read_event(self, kind: str, event: dict[str, Any]) -> bool:
        index = event["index"] if isinstance(event.get("index"), int) else 0
        match kind:
            case "content_block_delta":
                self._extend(index, _object(event, "delta"))
            case "content_block_start":
                self._open(index, _object(event, "content_block"))
            case "message_start" | "message":
                self._read_message(_object(event, "message") or event)
            case "message_delta":
                self._read_end(_object(event, "delta").get("stop_reason"), _object(event, "usage"))
            case "message_stop":
                self._set_finish("stop")
                self.ended = True
            case _:
                return False
        return True

    def _read_message(self, message: dict[str, Any]) -> None:
        for index, block in enumerate(objects(message.get("content"))):
            self._open(index, block)
        self._read_end(message.get("stop_reason"), _object(message, "usage"))

    def _open(self, index: int, block: dict[str, Any]) -> None:
        """Blocks of other types, such as a provider's own tools, are passed over."""
        kind = string(block.get("type"))
        self._blocks[index] = kind, {name: [] for name in _SEALED_FIELDS.get(kind, ())}
        self._note_growth(100)
        if kind == "tool_use":
            self._add_to_call(
                index, string(block.get("id")), string(block.get("name")), block.get("input") or ""
            )
        self._extend(index, block)

    def _extend(self, index: int, delta: dict[str, Any]) -> None:
        kind, sealed = self._blocks.get(index, ("text", {}))
        if kind == "text" and (text := string(delta.get("text"))):
            self._lengths[index] += len(text)
            self._add_text(text)
        elif kind == "tool_use" and (piece := string(delta.get("partial_json"))):
            self._add_to_call(index, arguments=piece)
        for name, pieces in sealed.items():
            if piece := string(delta.get(name)):
                pieces.append(piece)
                self._note_growth(len(piece))
                self._add_reasoning(piece if name == "thinking" else "")

    def _read_end(self, reason: Any, reported: dict[str, Any]) -> None:
        # This protocol counts what came from its cache, and what went into it, apart from the input.
        # A gateway's total includes both, which would then pass for reasoning.
        if counts := usage_from(reported | {"total_tokens": None}, self._counts):
            cached = counts.get("cached_tokens", 0) + counts.get("cache_write_tokens", 0)
            self._counts, self.usage = counts, counts | {"prompt_tokens": counts["prompt_tokens"] + cached}
        if "fail" in string(reason):
            raise ProviderError(
                f"The provider stopped with {clean(reason)[:100]}. Try again.", kind="bad_arguments"
            )
        if string(reason):
            self._set_finish(_FINISHES.get(reason, "stop"))
            self._promised_calls = reason == "tool_use"

    def _echoed(self, has_calls: bool) -> Json:
        """The sealed blocks, with a place kept for each text and call between them."""
        is_whole = has_calls or (not self._overflowed and self.finish == "stop")
        if not is_whole or not any(sealed for _, sealed in self._blocks.values()):
            return {}
        blocks = [
            {"type": kind, "length": self._lengths[index]}
            if kind == "text"
            else {"type": kind, **{name: clean("".join(pieces)) for name, pieces in sealed.items()}}
            for index, (kind, sealed) in self._blocks.items()
            if sealed or kind in ("text", "tool_use")
        ]
        return {"blocks": blocks}


def _object(event: dict[str, Any], name: str) -> dict[str, Any]:
    return next(iter(objects(event.get(name))), {})
