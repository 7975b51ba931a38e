"""Decisions on calls that wait for approval. Each locks the turn first, so that two cannot both pass."""

from datetime import timedelta

from django.db.models.functions import Now
from django.utils import timezone

from ai import conf
from ai.core.errors import Conflict
from ai.core.events import TurnStatus
from ai.engine import record
from ai.models import Call, CallState, Decision, Turn, prepared
from ai.models.credentials import User


def decide(worker_id: str, user: User, turn_id: str, call_id: str, approve: bool) -> tuple[Turn, bool]:
    """Returns the turn, and whether this worker is now to run it."""
    turn = Turn.objects.find(user, turn_id, lock=True)
    call = Call.objects.find(user, turn_id, call_id)
    if not call.undecided:
        raise Conflict(
            "This call is decided already." if call.decision else "This call waits for no decision."
        )
    record.decide(call, Decision.APPROVED if approve else Decision.DENIED)
    return turn, _claim(worker_id, turn)


def overdue(most: int) -> set[str]:
    """The turns that have waited too long for a decision."""
    since = timezone.now() - timedelta(seconds=conf.current().approval_timeout)
    calls = Call.objects.filter(state=CallState.WAITING, decision="", asked__lt=since)
    return set(calls.values_list("turn", flat=True)[:most])


def expire(worker_id: str, turn_id: str) -> Turn | None:
    """Returns the turn if this worker is now to run it."""
    turn = prepared.first(Turn, pk=turn_id, status=TurnStatus.waiting.value, lock=True)
    if turn is None:
        return None
    for call in record.unsettled(turn):
        if call.undecided:
            record.decide(call, Decision.EXPIRED)
    return turn if _claim(worker_id, turn) else None


def _claim(worker_id: str, turn: Turn) -> bool:
    if turn.status != TurnStatus.waiting or record.unsettled(turn)[0].undecided:
        return False
    turn.status, turn.runner, turn.renewed = TurnStatus.running.value, worker_id, Now()
    prepared.update(turn, ["status", "runner", "renewed"])
    return True
