"""The SDK's arguments and results. Its events are in `ai.core.events`."""

from dataclasses import dataclass, field
from typing import Any

from ai.core.events import Approval, Message, ToolCall, ToolResult, TurnStatus, Usage

Item = Message | ToolCall | ToolResult


@dataclass(frozen=True)
class TextInput:
    text: str


@dataclass(frozen=True, kw_only=True)
class File:
    """A file that the server has. `type` is its media type, and `size` is in bytes."""

    id: str
    name: str
    type: str
    size: int


@dataclass(frozen=True, kw_only=True)
class TurnResult:
    """A turn that has ended, or that waits for decisions on `approvals`."""

    id: str
    thread_id: str
    status: TurnStatus
    text: str
    items: list[Item]
    usage: Usage | None = None
    finish: str | None = None
    error: str | None = None
    output: Any = None  # The answer as JSON, where the turn had an `output_schema`.
    approvals: list[Approval] = field(default_factory=list)
    changes: tuple[str, ...] = ()  # What a turn that failed or was stopped had changed.
    notices: tuple[str, ...] = ()  # Such as that the model could not see a picture.


@dataclass(frozen=True, kw_only=True)
class CallRecord:
    """A tool call as the server has it now. The fields are those of the HTTP API."""

    id: str
    name: str
    label: str
    arguments: dict[str, Any]
    state: str
    decision: str | None
    preview: dict[str, Any] | None
    change: dict[str, Any] | None
    error: str | None
    can_undo: bool
    undone: bool
    proposed: dict[str, Any] | None = None
    revision: int = 0


@dataclass(frozen=True, kw_only=True)
class UndoResult:
    undone: list[str]  # The ids of the calls that were taken back, newest first.
    refused: dict[str, str]  # Why each of the others was not, by its id.


@dataclass(frozen=True, kw_only=True)
class ThreadMessage:
    role: str
    content: str | None
    turn_id: str
    files: tuple[File, ...] = ()


@dataclass(frozen=True, kw_only=True)
class SearchMatch:
    """The message in which a search found its words."""

    turn_id: str
    snippet: str
    marks: tuple[tuple[int, int], ...]  # Where each found word starts and ends in `snippet`.


@dataclass(frozen=True, kw_only=True)
class Model:
    id: str
    provider: str = ""
    notice: str = ""


@dataclass(frozen=True)
class Models:
    data: list[Model]
