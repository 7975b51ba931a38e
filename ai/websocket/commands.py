"""The commands that a client may send, and how fast."""

import time
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from ai import rest
from ai.core.errors import Invalid
from ai.record.batches import MAX_SEQ
from ai.turns import Question

BURST = 300
A_SECOND = 50


class _Command(BaseModel):
    model_config = ConfigDict(strict=True)


class Send(_Command):
    op: Literal["send"]
    thread: str
    message: str
    key: str | None = None
    model: str | None = None
    replaces: str | None = None
    context: str | None = None
    output_schema: dict[str, Any] | None = None

    def question(self) -> Question:
        return Question(self.message, self.key, self.model, self.replaces, self.context, self.output_schema)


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


class Approve(_Command):
    op: Literal["approve"]
    turn: str
    call: str
    approve: bool


class Ping(_Command):
    op: Literal["ping"]


Command = Send | Watch | Unwatch | Stop | Approve | Ping
_COMMAND: TypeAdapter[Command] = TypeAdapter(Annotated[Command, Field(discriminator="op")])


def read(text: str | None) -> dict[str, Any]:
    if text is None:
        raise Invalid("Send JSON in a text frame, not a binary one.")
    return rest.parse_object(text)


def parse(sent: dict[str, Any]) -> Command:
    try:
        return _COMMAND.validate_python(sent)
    except ValidationError as error:
        if not error.errors()[0]["loc"]:
            raise Invalid("Set 'op' to send, watch, unwatch, stop, approve or ping.") from None
        raise Invalid(
            rest.describe_faults([{**fault, "loc": fault["loc"][1:]} for fault in error.errors()])
        ) from None


class RateLimit:
    """A bucket of commands that refills steadily. A client that ignores the refusals is in debt."""

    def __init__(self) -> None:
        self._left, self._at = float(BURST), time.monotonic()
        self._refused = 0

    def allows_one(self) -> bool:
        now = time.monotonic()
        self._left, self._at = min(BURST, self._left + (now - self._at) * A_SECOND), now
        if self._left >= BURST:
            self._refused = 0
        if self._left < 1:
            self._refused += 1
            return False
        self._left -= 1
        return True

    @property
    def is_flooded(self) -> bool:
        return self._refused > 10 * BURST
