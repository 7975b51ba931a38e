"""Reads a Responses stream, or a whole response from a server that does not stream."""

from collections.abc import Callable, Iterable
from typing import Any

from ai.core.text import clean_json, to_json
from ai.providers.call_reader import BlockReader
from ai.providers.interface import Json, ToolSpec
from ai.providers.json_text import objects, string
from ai.providers.usage import usage_from

_TEXT = ("response.output_text.delta", "response.refusal.delta")
_REASONING = (
    "response.reasoning_summary_text.delta",
    "response.reasoning_text.delta",
    "response.reasoning.delta",
)
_ITEM_COST = 1000  # Counted as characters, so that endless empty items end the round too.
_ENDS = ("response.completed", "response.incomplete", "response.failed", "response.done", "response")


class ResponsesReader(BlockReader):
    answers_with = "response"

    def __init__(
        self, tools: Iterable[ToolSpec], maker: str, find_refused_field: Callable[[str], str | None]
    ) -> None:
        super().__init__(tools, maker, find_refused_field)
        self._items: dict[int, dict[str, Any]] = {}  # Those that are whole, by their place.
        self._said = self._in_messages = 0  # Characters that were shown, and that whole messages hold.
        self._reasoning_streams = False

    def _read_event(self, kind: str, event: dict[str, Any]) -> bool:
        if kind in _TEXT:
            self._say(string(event.get("delta")))
        elif kind in _REASONING:
            self._reasoning_streams = True
            self._add_reasoning(string(event.get("delta")))
        elif kind == "response.reasoning_summary_part.added" and self._reasoning.pieces:
            self._add_reasoning("\n\n")
        elif kind == "response.function_call_arguments.delta":  # The item brings them again, whole.
            self._note_growth(len(string(event.get("delta"))) // 2)
        elif kind == "response.output_item.done":
            place = event.get("output_index")
            for item in objects(event.get("item")):
                self._read_item(place if isinstance(place, int) else len(self._items), item)
        elif kind in _ENDS:
            response = next(iter(objects(event.get("response"))), event)
            self._read_end(response, string(response.get("status")) or kind.removeprefix("response."))
        return kind.startswith("response") and kind != "response.error"

    def _say(self, text: str) -> None:
        if text:
            self._said += len(text)
            self._add_text(text)

    def _read_item(self, place: int, item: dict[str, Any]) -> None:
        """Items of other types, such as a provider's own tools, are passed over."""
        if place in self._items:
            if _identity(self._items[place]) == _identity(item):
                return
            place = max(self._items) + 1  # Some gateways give every item the same place.
        self._items[place] = item
        self._note_growth(_ITEM_COST + (len(to_json(item)) if item.get("type") == "reasoning" else 0))
        if item.get("type") == "message":
            if self._said <= self._in_messages:  # None of it came in pieces.
                self._say(_text_of(item))
            self._in_messages += len(_text_of(item))
        elif item.get("type") == "reasoning" and not self._reasoning_streams:
            self._add_reasoning("\n\n".join(_texts(item.get("summary")) or _texts(item.get("content"))))

    def _read_output(self, output: list[dict[str, Any]]) -> None:
        """The end repeats the items. Some servers send an item, or its seal, only there."""
        known = {_identity(item): item for item in self._items.values()}
        has_more = len(output) > len(self._items)
        for place, item in enumerate(output):
            if (earlier := known.get(_identity(item))) is None:
                if has_more:  # If not, the server has only given the items new ids.
                    self._read_item(place, item)
            elif (seal := string(item.get("encrypted_content"))) and not earlier.get("encrypted_content"):
                earlier["encrypted_content"] = seal
                self._note_growth(len(seal))

    def _read_end(self, response: dict[str, Any], status: str) -> None:
        self.usage = usage_from(response.get("usage"), self.usage)
        if status in ("failed", "cancelled") or response.get("error"):
            raise self.explain({"error": response.get("error") or f"the response is {status}"})
        self._read_output(list(objects(response.get("output"))))
        for place, item in sorted(self._items.items()):
            if item.get("type") == "function_call":
                self._add_to_call(
                    place, string(item.get("call_id")), string(item.get("name")), item.get("arguments")
                )
        reason = string(next(iter(objects(response.get("incomplete_details"))), {}).get("reason"))
        is_cut = status == "incomplete"
        self._set_finish("content_filter" if reason == "content_filter" else "length" if is_cut else "stop")
        self.ended = True

    def _echoed(self, has_calls: bool) -> Json:
        """Reasoning that can go back, and the ids and phases of the items between."""
        items = [
            item
            for _, item in sorted(self._items.items())
            if item.get("type") in ("reasoning", "message", "function_call")
        ]
        thoughts = [item for item in items if item["type"] == "reasoning"]
        # An id alone points to something stored, and nothing is.
        is_sealed = bool(thoughts) and all(
            item.get("encrypted_content") or item.get("content") for item in thoughts
        )
        kept = [_to_send_back(item, is_sealed) for item in items if is_sealed or item["type"] != "reasoning"]
        is_wanted = is_sealed or any("phase" in item for item in kept)
        try:
            return {"items": clean_json(kept)} if is_wanted and not self._overflowed else {}
        except ValueError:
            return {}


def _to_send_back(item: dict[str, Any], is_sealed: bool) -> Json:
    if item["type"] == "reasoning":
        kept = {name: item[name] for name in ("type", "id", "content", "encrypted_content") if item.get(name)}
        return kept | {"summary": item.get("summary") or []}
    kept = {name: item[name] for name in ("type", "phase", *["id"] * is_sealed) if item.get(name)}
    return kept | {"length": len(_text_of(item))} if item["type"] == "message" else kept


def _identity(item: dict[str, Any]) -> tuple[str, ...]:
    return tuple(string(item.get(name)) for name in ("type", "id", "call_id"))


def _text_of(message: dict[str, Any]) -> str:
    return "".join(_texts(message.get("content")))


def _texts(parts: object) -> list[str]:
    return [string(part.get("text")) or string(part.get("refusal")) for part in objects(parts)]
