"""All that happens in a turn, as one tagged union, and the numbered batches in which events travel."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any, Literal, NamedTuple, get_args

MAX_EVENT_BYTES = 900 * 1024
MAX_SEQ = 2**31 - 1


class TurnStatus(StrEnum):
    queued = "queued"
    running = "running"
    waiting = "waiting"
    completed = "completed"
    stopped = "stopped"
    failed = "failed"


@dataclass(frozen=True, kw_only=True)
class Usage:
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int | None = None  # Of the prompt's, where the provider reports them.
    reasoning_tokens: int | None = None  # Of the completion's.
    cache_write_tokens: int | None = None  # Of the prompt's. Only a round's usage has them, for its cost.

    def reported(self) -> dict[str, int]:
        return {name: count for name, count in vars(self).items() if count is not None}


@dataclass(frozen=True, kw_only=True)
class Start:
    type: Literal["start"] = "start"
    thread: str
    turn: str
    message: str | None  # None for a retry, which asks nothing new.
    key: str | None = None
    parent: str | None = None
    retry_of: str | None = None
    files: tuple[dict[str, Any], ...] = ()  # Each with `id`, `name`, `type` and `size`.


@dataclass(frozen=True, kw_only=True)
class Reasoning:
    type: Literal["reasoning"] = "reasoning"
    text: str


@dataclass(frozen=True, kw_only=True)
class Delta:
    type: Literal["delta"] = "delta"
    text: str


@dataclass(frozen=True, kw_only=True)
class Message:
    """A round's whole text. It replaces what was built from that round's deltas."""

    type: Literal["message"] = "message"
    content: str


@dataclass(frozen=True, kw_only=True)
class ToolCall:
    type: Literal["tool_call"] = "tool_call"
    id: str
    name: str
    arguments: dict[str, Any]
    label: str = ""


@dataclass(frozen=True, kw_only=True)
class Approval:
    type: Literal["approval"] = "approval"
    id: str
    name: str
    arguments: dict[str, Any]
    preview: dict[str, Any]
    revision: int = 0  # The turn's, when this was read. Only the SDK sets it.


@dataclass(frozen=True, kw_only=True)
class ToolResult:
    type: Literal["tool_result"] = "tool_result"
    id: str
    name: str
    ok: bool
    error: str | None = None


@dataclass(frozen=True, kw_only=True)
class Steer:
    """Words that the user added to the turn, at the place where the model got them."""

    type: Literal["steer"] = "steer"
    message: str
    key: str | None = None


@dataclass(frozen=True, kw_only=True)
class Resumed:
    """Another worker has taken the turn. Text that was streaming is void, and its round is asked again."""

    type: Literal["resumed"] = "resumed"
    cut: bool = False  # The `message` just before this event is that round's fragment.


@dataclass(frozen=True, kw_only=True)
class Notice:
    """Something that the user should know of this answer, such as that the model cannot see a picture."""

    type: Literal["notice"] = "notice"
    detail: str


@dataclass(frozen=True, kw_only=True)
class Error:
    type: Literal["error"] = "error"
    detail: str


@dataclass(frozen=True, kw_only=True)
class Done:
    type: Literal["done"] = "done"
    status: TurnStatus
    finish: str | None = None
    usage: Usage | None = None
    changes: tuple[str, ...] = ()  # What a turn that failed or was stopped had changed.


Event = (
    Start
    | Reasoning
    | Delta
    | Message
    | ToolCall
    | Approval
    | ToolResult
    | Steer
    | Resumed
    | Notice
    | Error
    | Done
)

_CLASSES: dict[str, Any] = {kind.type: kind for kind in get_args(Event)}


def to_wire(event: Event) -> dict[str, Any]:
    wire = dict(vars(event))
    if isinstance(event, ToolResult) and event.ok:
        del wire["error"]
    elif isinstance(event, Start) and not event.files:
        del wire["files"]
    elif isinstance(event, Approval):
        del wire["revision"]
    elif isinstance(event, Done):
        wire["usage"] = event.usage and event.usage.reported()
        wire |= {"changes": list(changes)} if (changes := wire.pop("changes")) else {}
    return wire


def from_wire(wire: Mapping[str, Any]) -> Event | None:
    """The typed event, or None for a type that this version does not know. Unknown fields are ignored."""
    kind = _CLASSES.get(wire.get("type", ""))
    if kind is None:
        return None
    known = known_fields(kind, wire)
    if kind is Start:
        known["files"] = tuple(wire.get("files", ()))
    if kind is Done:
        known["changes"] = tuple(wire.get("changes", ()))
        known["status"] = TurnStatus(wire["status"])
        known["usage"] = Usage(**known_fields(Usage, wire["usage"])) if wire.get("usage") else None
    event: Event = kind(**known)
    return event


def known_fields(kind: Any, wire: Mapping[str, Any]) -> dict[str, Any]:
    return {each.name: wire[each.name] for each in fields(kind) if each.name in wire}


class Batch(NamedTuple):
    """Consecutive events of one turn. The websocket, the channel layer and the table all use this shape."""

    thread: str
    turn: str
    number: int  # The turn's number within its thread.
    seq: int  # The number of the first event.
    events: list[bytes]  # Encoded once, however many watchers there are.
    final: bool = False  # The last event is `done`.

    @property
    def last(self) -> int:
        return self.seq + len(self.events) - 1

    def after(self, seq: int) -> "Batch":
        """The part that someone who has seen event `seq` still needs."""
        seen = seq - self.seq + 1
        return self._replace(seq=seq + 1, events=self.events[seen:]) if seen > 0 else self

    def split(self, most_bytes: int) -> Iterator["Batch"]:
        """Smaller batches of at most this size. An event that is larger than that gets a batch of its own."""
        first = size = 0
        for index, event in enumerate(self.events):
            size += len(event) + 1
            if size > most_bytes and index > first:
                yield self._replace(seq=self.seq + first, events=self.events[first:index], final=False)
                first, size = index, len(event) + 1
        yield self._replace(seq=self.seq + first, events=self.events[first:]) if first else self


class Position(NamedTuple):
    """Just after event `seq` of turn `number` in a thread."""

    thread: str
    number: int
    seq: int
