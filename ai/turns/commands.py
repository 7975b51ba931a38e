"""What others do to a turn that they do not run. Each function is one transaction, under the turn's lock."""

from typing import NamedTuple

from django.db.models.functions import Now

from ai.core.errors import Conflict
from ai.core.events import TurnStatus
from ai.identity import User
from ai.models import Call, Decision, Thread, Turn, quick
from ai.record import calls, rounds
from ai.record.step import Step


class Decided(NamedTuple):
    turn: Turn
    claimed: bool  # This process is now to carry the turn on.


def stop(user: User, turn_id: str) -> Step:
    """A waiting turn has no process, so it ends here. A running one is ended by its own."""
    step = Step(Turn.objects.find(user, turn_id, lock=True))
    if step.turn.status == TurnStatus.waiting:
        rounds.stop(step)
    elif step.turn.is_open:
        step.change(stop_requested=True)
    step.save()
    return step


def decide(runner: str, user: User, turn_id: str, call_id: str, approve: bool) -> Decided:
    turn = Turn.objects.find(user, turn_id, lock=True)
    call = Call.objects.find(user, turn_id, call_id)
    if not call.undecided:
        raise Conflict(
            "This call is decided already." if call.decision else "This call waits for no decision."
        )
    calls.decide(call, Decision.APPROVED if approve else Decision.DENIED)
    return _claim(runner, turn)


def expire(runner: str, turn_id: str) -> Decided | None:
    turn = quick.first(Turn, pk=turn_id, status=TurnStatus.waiting.value, lock=True)
    if turn is None:
        return None
    for call in calls.unsettled(turn):
        if call.undecided:
            calls.decide(call, Decision.EXPIRED)
    return _claim(runner, turn)


def _claim(runner: str, turn: Turn) -> Decided:
    if turn.status != TurnStatus.waiting or calls.unsettled(turn)[0].undecided:
        return Decided(turn, claimed=False)
    step = Step(turn)
    step.change(status=TurnStatus.running.value, runner=runner, renewed=Now())
    step.save()
    return Decided(turn, claimed=True)


def delete_thread(user: User, thread_id: str) -> None:
    thread = Thread.objects.find(user, thread_id, lock=True)
    # Holding a turn that has not ended yet keeps its process from adding rows to what is being deleted.
    for turn in quick.select(Turn, thread=thread.pk, ended=None, lock=True):
        rounds.stop(Step(turn))  # Settles its calls in the audit trail.
    thread.delete()
