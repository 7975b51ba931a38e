"""The commands that a client may send, and the frames that the server sends."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from ai import rest
from ai.core.errors import AssistantError, Invalid, NotFound, OverLimit
from ai.core.events import MAX_SEQ, Batch
from ai.core.text import clean, parse_object, to_json, to_json_bytes
from ai.engine.admission import Question
from ai.engine.deciding import Verdict
from ai.engine.watching import Item, PendingChanged, ThreadDeleted

_FRAME_BYTES = 256 * 1024  # Daphne allows 1 MiB, which only a single large event comes near.
_LONGEST_ECHO = 200


class _Command(BaseModel):
    model_config = ConfigDict(strict=True)


class Send(Question):
    op: Literal["send"]
    thread: str


class Watch(_Command):
    op: Literal["watch"]
    thread: str
    turn: str | None = None
    after: Annotated[int, Field(ge=0, le=MAX_SEQ)] | None = None


class Unwatch(_Command):
    op: Literal["unwatch"]
    thread: str


class Stop(_Command):
    op: Literal["stop"]
    turn: str


class Approve(Verdict):
    op: Literal["approve"]
    turn: str


class Steer(_Command):
    op: Literal["steer"]
    turn: str
    message: str
    key: str | None = None


class Ping(_Command):
    op: Literal["ping"]


Command = Send | Watch | Unwatch | Stop | Approve | Steer | Ping
_COMMAND: TypeAdapter[Command] = TypeAdapter(Annotated[Command, Field(discriminator="op")])


def read(text: str | None) -> dict[str, Any]:
    if text is None:
        raise Invalid("Send JSON in a text frame, not a binary one.")
    return parse_object(text)


def parse(sent: dict[str, Any]) -> Command:
    try:
        return _COMMAND.validate_python(sent)
    except ValidationError as error:
        if not error.errors()[0]["loc"]:
            raise Invalid("Set 'op' to send, watch, unwatch, stop, approve, steer or ping.") from None
        raise Invalid(
            rest.describe_faults([{**fault, "loc": fault["loc"][1:]} for fault in error.errors()])
        ) from None


def frames_of(item: Item) -> Iterator[str]:
    if isinstance(item, Batch):
        for part in item.split(_FRAME_BYTES) if item.events else ():
            events = b",".join(part.events).decode()
            yield f'{{"thread":"{part.thread}","turn":"{part.turn}","seq":{part.seq},"events":[{events}]}}'
    elif isinstance(item, PendingChanged):
        yield to_json({"thread": item.thread, "pending": item.version})
    elif isinstance(item, ThreadDeleted):
        yield error_frame(NotFound("This thread was deleted."), {"thread": item.thread}).decode()
    else:
        yield item.decode()


def error_frame(refusal: AssistantError, command: dict[str, Any]) -> bytes:
    """Repeats some fields of the command, so that the client can tell which one was refused."""
    body: dict[str, Any] = {"code": refusal.code, "detail": clean(str(refusal))}
    if isinstance(refusal, OverLimit):
        body["retry_after"] = refusal.retry_after
    named = {name: command.get(name) for name in ("op", "thread", "key")}
    echo = {name: value[:_LONGEST_ECHO] for name, value in named.items() if isinstance(value, str)}
    return to_json_bytes({"error": body, **echo})
