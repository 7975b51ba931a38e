"""What the routes take and give."""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from ai.core.events import TurnStatus
from ai.engine.admission import Question
from ai.engine.limits import MAX_CONTEXT_CHARACTERS
from ai.models.chat import MAX_TITLE_LENGTH

T = TypeVar("T")


class Body(BaseModel):
    model_config = ConfigDict(strict=True)


class Page(BaseModel, Generic[T]):
    data: list[T]
    next: str | None = Field(description="Pass it as `cursor` for the next page.")


class ThreadFields(Body):
    title: str | None = Field(default=None, max_length=MAX_TITLE_LENGTH)
    context: str | None = Field(
        default=None, max_length=MAX_CONTEXT_CHARACTERS, description="What the user has open."
    )


class NewThread(ThreadFields):
    key: str | None = Field(default=None, max_length=200, description="The same key gives the same thread.")


class ThreadChange(ThreadFields):
    archived: bool | None = None
    head: str | None = Field(
        default=None, description="A turn. The newest branch through it is shown from now on."
    )


class ThreadOut(BaseModel):
    id: str
    title: str
    archived: bool
    context: str
    head: str | None
    created: datetime
    updated: datetime


class SnippetPiece(BaseModel):
    text: str = Field(description="Plain text, never markup.")
    marked: bool


class SearchMatch(BaseModel):
    turn: str
    message: str
    snippet: list[SnippetPiece]


class ListedThread(ThreadOut):
    match: SearchMatch | None = Field(
        default=None, description="Only in a search. It is null if only the title has the words."
    )


class ChatMessage(Body):
    message: str


class NewTurn(Question):
    approvals: Literal["ask", "deny"] = "ask"


class NewSteer(ChatMessage):
    key: str | None = Field(default=None, description="Sending the same key again adds nothing.")


class Retry(Body):
    key: str | None = Field(default=None, max_length=200)
    model: str | None = None


class Correction(Body):
    arguments: dict[str, Any]


class UndoRequest(Body):
    calls: list[str] | None = Field(default=None, max_length=2000, description="Only these, and not all.")


class Refusal(BaseModel):
    id: str
    detail: str


class Undone(BaseModel):
    undone: list[str]
    refused: list[Refusal]


class FileOut(BaseModel):
    id: str
    name: str
    type: str
    size: int


class TurnOut(BaseModel):
    id: str
    thread: str
    status: TurnStatus
    text: str
    error: str | None
    usage: dict[str, int] | None
    finish: str | None
    model: str
    output: Any
    parent: str | None
    retry_of: str | None
    notices: list[str]
    created: datetime


class Card(BaseModel):
    id: str
    turn: str
    name: str
    label: str
    arguments: dict[str, Any]
    state: str
    decision: str | None
    writes: bool
    preview: dict[str, Any] | None
    result: str | None
    error: str | None
    change: dict[str, Any] | None
    link: str
    can_undo: bool
    undone: bool
    problem: str = Field(description="The error, in words for people.")
    not_run: bool = Field(description="It failed only because it never got to run.")
    proposed: dict[str, Any] | None = Field(description="The model's arguments, if the user replaced them.")
    skipped_rows: list[int]
    reason: str
    revision: int = Field(description="The turn's, which rises with each correction of one of its calls.")


class StepOut(BaseModel):
    content: str
    reasoning: str
    partial: bool
    calls: list[Card]
    steer: str | None = Field(description="Set if this step is the user's words, and not the model's.")
    cut: bool = Field(description="A fragment of a round that lost its worker, and was asked again.")


class WholeTurn(TurnOut):
    message: str | None
    files: list[FileOut]
    key: str | None
    versions: list[str]
    kept_changes: list[str]
    seq: int
    amended: int
    steps: list[StepOut]


class Resume(BaseModel):
    turn: str
    after: int


class Unheard(BaseModel):
    turn: str
    message: str
    key: str | None


class Queued(Unheard):
    files: list[FileOut]


class Pending(BaseModel):
    version: int
    queued: list[Queued]
    steers: list[Unheard]
    amended: dict[str, int] = Field(description="By turn: a number that rises with each correction or undo.")
    head: str | None = Field(default=None, description="The shown branch's last turn. Null at version 0.")
    newest: str | None = Field(default=None, description="The newest turn of all branches, at that time.")


class Frame(BaseModel):
    thread: str
    turn: str
    seq: int
    events: list[dict[str, Any]]


class Polled(Page[Frame]):
    pending: int = Field(description="The `version` of the thread's queue and steers.")


class TurnPage(Page[WholeTurn]):
    pending: Pending
    resume: Resume | None = Field(description="Watch from here to get all that follows this page.")


class ChatRow(BaseModel):
    role: str
    content: str | None
    tool_calls: list[dict[str, Any]] | None
    ok: bool | None
    error: str | None


class MessageOut(ChatRow):
    id: str
    turn: str
    reasoning: str | None
    files: list[FileOut]
    partial: bool
    created: datetime
