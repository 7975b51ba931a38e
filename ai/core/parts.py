"""A message is a list of parts. This is what is stored and what a prompt is made of, in any protocol."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, get_args

from ai.core.text import new_id

# In the text of a PDF, this stands for a page that has none.
NO_TEXT = "(This page has no text. It is blank or a picture, which you cannot see.)"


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


@dataclass(frozen=True)
class NotePart:
    """What the model is told beside the conversation. It is stored, so that later prompts begin alike."""

    type: ClassVar = "note"
    kind: str
    text: str


@dataclass(frozen=True)
class FilePart:
    """A file that the user attached. A prompt has its text or a `BlobPart` in its place."""

    type: ClassVar = "file"
    id: str
    name: str
    media_type: str
    size: int
    tokens: int  # A guess at its share of a prompt.

    def described(self) -> dict[str, Any]:
        return {"id": self.id, "name": self.name, "type": self.media_type, "size": self.size}


@dataclass(frozen=True)
class BlobPart:
    """A picture or a PDF for a model that takes it as it is. It is never stored."""

    type: ClassVar = "blob"
    name: str
    media_type: str
    base64: str = field(repr=False)
    tokens: int

    @property
    def is_picture(self) -> bool:
        return self.media_type.startswith("image/")

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


Part = TextPart | ReasoningPart | CallPart | ResultPart | OpaquePart | NotePart | FilePart | BlobPart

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


def files_in(parts: Iterable[Part]) -> list[FilePart]:
    return [part for part in parts if isinstance(part, FilePart)]


def notes_in(parts: Iterable[Part]) -> list[NotePart]:
    return [part for part in parts if isinstance(part, NotePart)]


def blobs_in(parts: Iterable[Part]) -> list[BlobPart]:
    return [part for part in parts if isinstance(part, BlobPart)]


def for_maker(parts: Iterable[Part], maker: str) -> list[Part]:
    """Leaves out what other models made for themselves."""
    return [part for part in parts if not isinstance(part, OpaquePart) or part.maker == maker]


def without_calls(parts: Iterable[Part]) -> list[Part]:
    return [
        part
        for part in parts
        if not (isinstance(part, CallPart) or (isinstance(part, OpaquePart) and part.call_id))
    ]
