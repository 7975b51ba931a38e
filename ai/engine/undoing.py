"""Takes calls' changes back, through the site and as the user, and records that."""

import asyncio
from collections.abc import Collection
from datetime import timedelta
from typing import Any, NamedTuple

from django.db.models import Q
from django.db.models.functions import Now
from django.utils import timezone

from ai.core.errors import Conflict, NotFound
from ai.core.events import TurnStatus
from ai.engine import record
from ai.models import Call, CallState, Turn, db
from ai.models.credentials import User
from ai.tools import cards, running
from ai.tools.context import Caller
from ai.tools.outcomes import Outcome

_LEASE = timedelta(seconds=5)
_RENEW_SECONDS = 1
_MOST_NAMED = 5


class AlreadyUndone(Conflict):
    pass


class Undone(NamedTuple):
    undone: list[str]
    refused: list[dict[str, str]]


async def undo_turn(user: User, turn_id: str, only: Collection[str] | None) -> Undone:
    """Newest first. A call that is refused does not hold up the others."""
    result = Undone([], [])
    for call_id in await db.read(_changes_of, user, turn_id, only):
        try:
            await undo_call(user, turn_id, call_id)
        except AlreadyUndone:  # By another request, just now.
            continue
        except Conflict as refusal:
            result.refused.append({"id": call_id, "detail": str(refusal)})
        else:
            result.undone.append(call_id)
    return result


def _changes_of(user: User, turn_id: str, only: Collection[str] | None) -> list[str]:
    turn = Turn.objects.find(user, turn_id)
    if only is None and turn.status == TurnStatus.running:
        raise Conflict("This turn is still running. Wait for it, or stop it first.")
    if only is not None and turn.calls.filter(pk__in=only).count() < len(set(only)):
        raise NotFound("This turn has no such call.")
    writes = Call.objects.lasting().filter(turn=turn).order_by("-message", "-position")
    return list((writes if only is None else writes.filter(pk__in=only)).values_list("pk", flat=True))


async def undo_call(user: User, turn_id: str, call_id: str) -> None:
    """Raises `Conflict` unless all of it was taken back."""
    while (call := await db.write(_claim, user, turn_id, call_id)) is None:  # noqa: ASYNC110
        await asyncio.sleep(0.2)
    caller, undo = Caller(user.pk, turn_id, call_id), dict(call.undo or {})
    if "steps" in undo:
        outcome = await running.undo(caller, undo)
        await db.until_done(lambda: db.write(_note_steps, call_id, undo, outcome))
        refusal = "" if outcome.ok else outcome.error or "This could not be undone."
    else:
        work = asyncio.ensure_future(running.undo_rows(caller, undo["rows"]))
        while not (await asyncio.wait([work], timeout=_RENEW_SECONDS))[0]:
            await db.until_done(
                lambda: db.write(lambda: Call.objects.filter(pk=call_id).update(undoing=Now()))
            )
        refusal = await db.until_done(lambda: db.write(_note_rows, call, work.result()))
    if refusal:
        raise Conflict(cards.for_people(refusal))


def _claim(user: User, turn_id: str, call_id: str) -> Call | None:
    """None while another request is at it.

    Rows can be restored twice with no harm, so a lease will do. A site's own steps may not be safe to repeat,
    so they are taken out of the record, and neither two clicks nor a crash can run them twice.
    """
    Turn.objects.find(user, turn_id, lock=True)
    call = Call.objects.find(user, turn_id, call_id)
    if call.undone:
        raise AlreadyUndone("This was undone already.")
    if call.undo is None:
        raise Conflict(_why_not(call))
    open_ = Call.objects.filter(pk=call_id, undo__isnull=False)
    if "steps" in call.undo:
        return call if open_.update(undo=None, undoing=Now()) else None
    return (
        call if open_.filter(Q(undoing=None) | Q(undoing__lt=Now() - _LEASE)).update(undoing=Now()) else None
    )


def _why_not(call: Call) -> str:
    if call.undoing:
        return "An undo of this was begun already, and it is not known how that ended."
    if any(row["action"] == "delete" for row in (call.change or {}).get("rows", ())):
        return "A deletion cannot be undone."
    return "This call has nothing to undo."


def _note_steps(call_id: str, steps: dict[str, Any], outcome: Outcome) -> None:
    if outcome.ok:
        _note_undone(call_id)
    elif outcome.state != CallState.UNKNOWN:
        Call.objects.filter(pk=call_id).update(undo=steps, undoing=None)


def _note_rows(call: Call, refusals: list[str]) -> str:
    """Keeps the rows that were refused, for another try. Returns what to tell of them."""
    rows, change = list(zip((call.undo or {})["rows"], refusals, strict=True)), dict(call.change or {})
    for row, refusal in rows if "rows" in change else ():
        change["rows"][row["place"]] |= {"undone": not refusal, "not_undone": cards.for_people(refusal)}
    restored = [row["name"] for row, refusal in rows if not refusal]
    left = [(row, refusal) for row, refusal in rows if refusal]
    if not left:
        _note_undone(call.pk, change=change)
        return ""
    names = [*(call.undone_rows or ()), *restored] or None
    undo = {"rows": [row for row, _ in left]}
    Call.objects.filter(pk=call.pk).update(change=change, undo=undo, undone_rows=names, undoing=None)
    if restored:
        record.audit(call.pk, partly_undone=timezone.now())
    told = " ".join(f"{row['name']}: {refusal}" for row, refusal in left[:_MOST_NAMED])
    return told if len(rows) == 1 else f"{len(restored)} of {len(rows)} rows were restored. {told}"


def _note_undone(call_id: str, **fields: Any) -> None:
    now = timezone.now()
    Call.objects.filter(pk=call_id).update(undone=now, undo=None, undoing=None, undone_rows=None, **fields)
    record.audit(call_id, undone=now)
