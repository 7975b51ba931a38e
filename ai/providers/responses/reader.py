"""Reads a Responses stream, or a whole response from a server that does not stream."""

from collections.abc import Callable, Iterable
from typing import Any

from ai.core.text import clean_json, to_json
from ai.providers.call_reader import EventReader
from ai.providers.interface import Json, ToolSpec
from ai.providers.json_text import objects, string
from ai.providers.usage import usage_from

_TEXT = ("response.output_text.delta", "response.refusal.delta")
_REASONING = (
    "response.reasoning_summary_text.delta",
    "response.reasoning_text.delta",
    "response.reasoning.delta",
)
_ENDS = ("response.completed", "response.incomplete", "response.failed", "response.done", "response")


class ResponsesReader(EventReader):
    answers_with = "response"

    def __init__(
        self, tools: Iterable[ToolSpec], maker: str, find_refused_field: Callable[[str], str | None]
    ) -> None:
        super().__init__(tools, maker, find_refused_field)
        self._items: dict[int, dict[str, Any]] = {}  # Those that are whole, by their place.
        self._streamed: set[str] = set()  # Which of "text" and "reasoning" have come in pieces.

    def _read_event(self, kind: str, event: dict[str, Any]) -> bool:
        if kind in _TEXT:
            self._streamed.add("text")
            if text := string(event.get("delta")):
                self._add_text(text)
        elif kind in _REASONING:
            self._streamed.add("reasoning")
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
            self._read_end(next(iter(objects(event.get("response"))), event))
        return kind.startswith("response") and kind != "response.error"

    def _read_item(self, place: int, item: dict[str, Any]) -> None:
        """Items of other types, such as a provider's own tools, are passed over."""
        self._items[place] = item
        self._note_growth(len(to_json(item)) if item.get("type") == "reasoning" else 100)
        if item.get("type") == "message" and "text" not in self._streamed:
            for text in filter(None, _texts(item.get("content"))):
                self._add_text(text)
        elif item.get("type") == "reasoning" and "reasoning" not in self._streamed:
            self._add_reasoning("\n\n".join(_texts(item.get("summary")) or _texts(item.get("content"))))

    def _read_end(self, response: dict[str, Any]) -> None:
        self.usage = usage_from(response.get("usage"), self.usage)
        if response.get("status") in ("failed", "cancelled") or response.get("error"):
            raise self.explain({"error": response.get("error") or f"the response is {response['status']}"})
        whole = dict(enumerate(objects(response.get("output"))))
        known = {(item.get("type"), item.get("id"), item.get("call_id")) for item in self._items.values()}
        for place, item in whole.items() if len(whole) > len(self._items) else ():
            if (item.get("type"), item.get("id"), item.get("call_id")) not in known:
                self._read_item(place, item)
        for place, item in sorted(self._items.items()):
            if item.get("type") == "function_call":
                self._add_to_call(
                    place, string(item.get("call_id")), string(item.get("name")), item.get("arguments")
                )
        reason = string(next(iter(objects(response.get("incomplete_details"))), {}).get("reason"))
        is_cut = response.get("status") == "incomplete"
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
        try:
            return (
                {"items": clean_json(kept)}
                if any(len(item) > 1 for item in kept) and not self._overflowed
                else {}
            )
        except ValueError:
            return {}


def _to_send_back(item: dict[str, Any], is_sealed: bool) -> Json:
    if item["type"] == "reasoning":
        kept = {name: item[name] for name in ("type", "id", "content", "encrypted_content") if item.get(name)}
        return kept | {"summary": item.get("summary") or []}
    return {name: item[name] for name in ("type", "phase", *["id"] * is_sealed) if item.get(name)}


def _texts(parts: object) -> list[str]:
    return [string(part.get("text")) or string(part.get("refusal")) for part in objects(parts)]
