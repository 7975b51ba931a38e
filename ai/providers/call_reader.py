"""What the readers of all protocols share beyond text: calls, and the check that a reply is whole."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar

from ai.core.events import Usage
from ai.core.parts import CallPart, OpaquePart, Part, prose_parts
from ai.providers.error_body import read_error_body
from ai.providers.failures import failure
from ai.providers.framing import Framing
from ai.providers.interface import MAX_PART_BYTES, Json, ProviderError, Reply, ToolSpec
from ai.providers.reader import Reader
from ai.providers.streamed_calls import CallTooLarge, StreamedCalls
from ai.providers.text_calls import Offered

# The most characters of calls, or of fields to send back. Escapes make them longer than they are in an event.
MAX_RAW_SIZE = 3 * MAX_PART_BYTES


class CallReader(Reader):
    answers_with: ClassVar[str]

    def __init__(
        self, offered: Offered, maker: str, seed: int, find_refused_field: Callable[[str], str | None]
    ) -> None:
        super().__init__(offered)
        self._maker, self._find_refused_field = maker, find_refused_field
        self._framing = Framing()
        self._calls = StreamedCalls(offered, seed)
        self._answered = self._came_whole = self._promised_calls = False
        self._stray: object = None  # The first document that was no part of an answer, to explain a failure.

    @abstractmethod
    def _echoed(self, has_calls: bool) -> Json:
        """What must go back to this model with the message."""

    @property
    def has_begun(self) -> bool:
        return super().has_begun or bool(self._calls)

    def check_complete(self) -> None:
        if not self._answered and (words := read_error_body(self._stray or self._framing.stray_text).words):
            raise ProviderError(
                f"The provider sent no {self.answers_with} but this: {words}.",
                remedy="Check its address, which often ends in /v1.",
            )
        if not self._answered:
            raise ProviderError("The provider sent an empty response. Try again.", kind="unavailable")
        if not (self.finish or self.ended or self._came_whole):
            raise ProviderError("The provider's answer was cut off. Try again.", kind="unavailable")
        if self._promised_calls and not (self._calls or self._text.pieces):
            raise ProviderError(
                "The model announced a tool call and sent none. Try again.", kind="bad_arguments"
            )

    def reply(self) -> Reply:
        reasoning, text = self._reasoning_and_text()
        # Beside real calls, text that looks like calls is only their copy.
        for index, call in enumerate([] if self._calls else self._calls_written_as(text)):
            self._calls.add({"index": index, "function": call})
            text = ""
        calls = [part for call in self._usable_calls() for part in self._parts_of(call)]
        parts = [*prose_parts(reasoning, text), *calls]
        if echo := self._echoed(bool(calls)):
            parts.append(OpaquePart(self._maker, echo))
        finish = "stop" if calls else self.finish or "stop"
        return Reply(parts, finish, Usage(**self.usage) if self.usage else None)

    def explain(
        self, body: object, status: int | None = None, headers: Mapping[str, str] | None = None
    ) -> ProviderError:
        return failure(
            body,
            status=status,
            headers=headers,
            find_refused_field=self._find_refused_field,
            find_refused_files=self.find_refused_files,
        )

    def _parts_of(self, call: Json) -> list[Part]:
        """The provider's id is opaque too, since some gateways pack a signature into it."""
        part = CallPart(**call["function"])
        extras = {name: value for name, value in call.items() if name not in ("type", "function")}
        return [part, OpaquePart(self._maker, extras, part.id)]

    def _usable_calls(self) -> list[dict[str, Any]]:
        """A round that was cut short inside a call runs none of its calls."""
        cut_short = self.finish == "length" and not self._calls.all_closed
        if cut_short or self._overflowed or self.finish == "content_filter":
            return []
        try:
            return self._calls.in_wire_form()
        except CallTooLarge:
            self._overflow()
            return []


class BlockReader(CallReader):
    """For protocols whose stream is a series of typed events about numbered blocks."""

    def __init__(
        self, tools: Iterable[ToolSpec], maker: str, find_refused_field: Callable[[str], str | None]
    ) -> None:
        offered = {tool.name: tool.parameters.get("properties") or {} for tool in tools}
        super().__init__(offered, maker, 0, find_refused_field)
        self._kept = 0  # Characters that are held to be sent back.

    @abstractmethod
    def _read_event(self, kind: str, event: dict[str, Any]) -> bool:
        """False if it is no event of this protocol."""

    def feed(self, line: str) -> None:
        event = None if self.ended else self._framing.feed(line)
        self.ended |= self._framing.done and self.finish is not None
        if not isinstance(event, dict):
            return
        if self._read_event(str(event.get("type") or event.get("object")), event):
            self._answered = True
        elif event.get("error") or event.get("type") == "error":
            raise self.explain(event)
        elif event.get("type") not in ("ping", "keepalive"):
            self._stray = self._stray or event

    def _add_to_call(self, index: int, id: str = "", name: str = "", arguments: Any = "") -> None:
        self._calls.add({"index": index, "id": id, "function": {"name": name, "arguments": arguments}})
        self._note_growth(0)

    def _note_growth(self, kept: int) -> None:
        self.progress += 1
        self._kept += kept
        if max(self._calls.size, self._kept) > MAX_RAW_SIZE:
            self._overflow()
