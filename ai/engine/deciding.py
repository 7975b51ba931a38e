"""A user's decisions on waiting calls, and their corrections. Each locks the turn first."""

from typing import Any, Self

from django.db.models import F
from pydantic import BaseModel, ConfigDict, Field, model_validator

from ai.core.errors import Conflict, Invalid, NotFound
from ai.core.events import TurnStatus
from ai.core.text import clean
from ai.engine import claims, limits, pending, record
from ai.models import Call, Decision, Thread, Turn
from ai.models.credentials import User
from ai.providers.interface import MAX_CALLS
from ai.tools.confirming import ShownPreview

MAX_REASON_CHARACTERS = 2000


class Verdict(BaseModel):
    """The websocket and the HTTP API take these same fields."""

    model_config = ConfigDict(strict=True)

    approve: bool
    call: str | None = None
    calls: list[str] = Field(default=[], max_length=MAX_CALLS, description="In place of `call`.")
    deny: list[str] = Field(
        default=[], max_length=MAX_CALLS, description="Other calls, denied in the same step."
    )
    skip_rows: dict[str, list[int]] = Field(
        default={}, description="By call: places in `preview.rows` to leave out."
    )
    reason: str = Field(
        default="", max_length=MAX_REASON_CHARACTERS, description="Told to the model on a denial."
    )
    revision: int | None = Field(default=None, description="Needed to approve a call that was corrected.")

    @property
    def named(self) -> list[str]:
        return list(dict.fromkeys(self.calls if self.call is None else [self.call]))

    @model_validator(mode="after")
    def _names_calls_once(self) -> Self:
        if (self.call is None) == (not self.calls):
            raise ValueError("give either `call` or `calls`")
        if set(self.deny) & set(self.named) or not self.skip_rows.keys() <= set(self.named):
            raise ValueError("`skip_rows` is for calls that are named, and `deny` for others")
        return self


def decide(worker_id: str, user: User, turn_id: str, verdict: Verdict) -> tuple[Turn, bool]:
    """Decides all its calls or none. Returns the turn, and whether this worker is now to run it."""
    turn = Turn.objects.find(user, turn_id, lock=True)
    ids = [*verdict.named, *dict.fromkeys(verdict.deny)]
    calls = Call.objects.filter(turn=turn).in_bulk(ids)
    for id in ids:
        call = _waiting(calls.get(id))
        if not verdict.approve or id in verdict.deny:
            record.decide_as_user(call, Decision.DENIED, clean(verdict.reason).strip())
            continue
        if call.proposed is not None and verdict.revision != turn.revision:
            raise Conflict(
                "This call was corrected meanwhile. Look at it again, and approve its newest revision."
            )
        record.decide_as_user(
            call, Decision.APPROVED, skipped=_checked_rows(call, verdict.skip_rows.get(id, []))
        )
    if turn.status != TurnStatus.waiting or record.unsettled(turn)[0].undecided:
        return turn, False
    claims.end_wait(turn, worker_id if worker_id and limits.has_room_for(turn) else "")
    return turn, bool(turn.runner)


def _waiting(call: Call | None) -> Call:
    if call is None:
        raise NotFound("This turn has no such call.")
    if not call.undecided:
        raise Conflict(
            "This call is decided already." if call.decision else "This call waits for no decision."
        )
    return call


def _checked_rows(call: Call, places: list[int]) -> list[int]:
    if places and not set(places) < set(range(len((call.preview or {}).get("rows", ())))):
        raise Invalid(
            "`skip_rows` takes places in the preview's `rows`, from 0. To leave out all, deny the call."
        )
    return places


def find_waiting(user: User, turn_id: str, call_id: str) -> Call:
    return _waiting(Call.objects.find(user, turn_id, call_id))


def correct(user: User, turn_id: str, call_id: str, arguments: dict[str, Any], shown: ShownPreview) -> None:
    turn = Turn.objects.find(user, turn_id, lock=True)
    record.correct(find_waiting(user, turn_id, call_id), arguments, shown)
    Turn.objects.filter(pk=turn.pk).update(revision=F("revision") + 1)


def note_amended(user: User, turn_id: str) -> Thread:
    """Lets the user's other tabs and devices know that they should read this turn's calls again."""
    thread = Thread.objects.find(user, Turn.objects.find(user, turn_id).thread_id, lock=True)
    Turn.objects.filter(pk=turn_id).update(amended=F("amended") + 1)
    pending.note_change(thread)
    return thread
