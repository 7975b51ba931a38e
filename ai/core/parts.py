"""A message is a list of parts. This is what is stored and what a prompt is made of, in any protocol."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, get_args

from ai.core.text import new_id


@dataclass(frozen=True)
class TextPart:
    type: ClassVar = "text"
    text: str


@dataclass(frozen=True)
class ReasoningPart:
    """The model's thinking, for the user. A provider that wants it back gets a copy in an `OpaquePart`."""

    type: ClassVar = "reasoning"
    text: str


@dataclass(frozen=True)
class CallPart:
    type: ClassVar = "call"
    name: str
    arguments: str  # A JSON object, as the model wrote it.
    id: str = field(default_factory=new_id)  # Our own id. The provider's is in an `OpaquePart`.


@dataclass(frozen=True)
class ResultPart:
    type: ClassVar = "result"
    call_id: str
    content: str  # Always JSON.
    failed: bool = False


@dataclass(frozen=True)
class OpaquePart:
    """What a provider wants back unchanged, such as a signature. Only the model that made it gets it."""

    type: ClassVar = "opaque"
    maker: str
    data: Mapping[str, Any]
    call_id: str = ""  # The call that it belongs to. Empty when it belongs to the whole message.


Part = TextPart | ReasoningPart | CallPart | ResultPart | OpaquePart

_CLASSES: dict[str, Any] = {kind.type: kind for kind in get_args(Part)}


def to_stored(parts: Iterable[Part]) -> list[dict[str, Any]]:
    return [{"type": part.type, **vars(part)} for part in parts]


def from_stored(stored: Iterable[Mapping[str, Any]]) -> list[Part]:
    return [_CLASSES[each["type"]](**{key: each[key] for key in each if key != "type"}) for each in stored]


def prose_parts(reasoning: str, text: str) -> list[Part]:
    both: list[ReasoningPart | TextPart] = [ReasoningPart(reasoning), TextPart(text)]
    return [part for part in both if part.text]


def text_of(parts: Iterable[Part]) -> str:
    return "".join(part.text for part in parts if isinstance(part, TextPart))


def reasoning_of(parts: Iterable[Part]) -> str:
    return "".join(part.text for part in parts if isinstance(part, ReasoningPart))


def calls_in(parts: Iterable[Part]) -> list[CallPart]:
    return [part for part in parts if isinstance(part, CallPart)]


def results_in(parts: Iterable[Part]) -> list[ResultPart]:
    return [part for part in parts if isinstance(part, ResultPart)]


def for_maker(parts: Iterable[Part], maker: str) -> list[Part]:
    """Leaves out what other models made for themselves."""
    return [part for part in parts if not isinstance(part, OpaquePart) or part.maker == maker]


def without_calls(parts: Iterable[Part]) -> list[Part]:
    return [
        part
        for part in parts
        if not (isinstance(part, CallPart) or (isinstance(part, OpaquePart) and part.call_id))
    ]
