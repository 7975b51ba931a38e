"""How a turn gets a worker, whether it is new, was decided, was handed over, or has lost its worker.

A running turn with no `runner` is free for any worker. Each function locks the turn first, so that two
workers, or two decisions, cannot both pass.
"""

from collections.abc import Collection, Sequence
from datetime import timedelta
from typing import Any

from django.db import connection
from django.db.models import Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from ai import conf
from ai.core.events import TurnStatus
from ai.engine import limits, record
from ai.engine.record import TurnStep
from ai.models import Call, CallState, Decision, Turn, prepared
from ai.models.pending import still_queued
from ai.models.worker import LEASE

MOST_WORKERS_LOST = 3
LONGEST_UNCLAIMED = timedelta(hours=1)
_MOST_A_SWEEP = 1000
_DEADLY = (
    f"The server stopped {MOST_WORKERS_LOST} times while it worked on this answer, so it was given up. "
    "Retry to go on from here."
)
_ABANDONED = "No worker took this answer up for an hour, so it was given up. Retry to go on from here."


def _without_worker(lapsed_too: bool = True) -> QuerySet[Turn]:
    free = Q(runner="") | Q(renewed__lt=Now() - LEASE) if lapsed_too else Q(runner="")
    return Turn.objects.filter(free, ended=None, status=TurnStatus.running.value)


def may_be_work() -> bool:
    """Workers ask this several times a second, and the answer is nearly always no."""
    return prepared.exists(_without_worker) or prepared.exists(still_queued)


def unclaimed(only: Collection[str] | None, lapsed_too: bool) -> list[tuple[str, Any, str]]:
    """Each turn that has no live worker, with its user and model. The longest waiting comes first."""
    turns = _without_worker(lapsed_too) if only is None else _without_worker(lapsed_too).filter(pk__in=only)
    return list(turns.order_by("renewed").values_list("pk", "user_id", "model")[:_MOST_A_SWEEP])


def claim(worker_id: str, turn_id: str, lapsed_too: bool) -> TurnStep | None:
    """The step's turn names this worker if it is now to run it. It may also have ended, or be left free."""
    turns = _without_worker(lapsed_too).annotate(abandoned=Q(renewed__lt=Now() - LONGEST_UNCLAIMED))
    if not (turn := turns.select_for_update(no_key=True, skip_locked=True).filter(pk=turn_id).first()):
        return None
    step, answer = record.after_crash(turn) if turn.runner else (TurnStep(turn), None)
    if turn.runner:
        step.change(workers_lost=turn.workers_lost + 1)
    if turn.stop_requested:
        record.stop(step, answer)
    elif turn.workers_lost >= MOST_WORKERS_LOST:
        record.fail(step, answer, "crash", _DEADLY)
    elif turn.abandoned:
        record.fail(step, answer, "abandoned", _ABANDONED)
    else:
        if turn.runner:
            record.let_go(step, answer)
        if limits.has_room_for(turn):
            record.take(step, worker_id)
    step.save()
    return step


def lock_own(worker_id: str, turn_ids: Sequence[str]) -> dict[str, bool]:
    """For each of these turns that is still this worker's, whether its user asked to stop it."""
    # By id as well as by worker, or SQLite scans the whole table to sort it. This runs four times a second.
    ours = f"id IN ({', '.join(['%s'] * len(turn_ids))}) AND runner = %s AND ended IS NULL"
    lock = "FOR NO KEY UPDATE" if connection.vendor == "postgresql" else ""
    with connection.cursor() as cursor:
        cursor.execute(
            f"SELECT id, stop_requested FROM ai_turn WHERE {ours} ORDER BY id {lock}", [*turn_ids, worker_id]
        )
        return dict(cursor.fetchall())


def release_all_of(worker_id: str) -> list[TurnStep]:
    """For a worker that is ending while some of its turns are still inside a tool or a write."""
    steps = []
    for turn in prepared.select(Turn, runner=worker_id, ended=None, lock=True):
        step, answer = record.after_crash(turn)
        record.let_go(step, answer)
        step.save()
        steps.append(step)
    return steps


def overdue(only: Collection[str] | None) -> set[str]:
    """The turns that have waited too long for a decision."""
    since = timezone.now() - timedelta(seconds=conf.current().approval_timeout)
    calls = Call.objects.filter(state=CallState.WAITING, decision="", asked__lt=since)
    calls = calls if only is None else calls.filter(turn__in=only)
    return set(calls.values_list("turn", flat=True)[:_MOST_A_SWEEP])


def expire(turn_id: str) -> None:
    if turn := prepared.first(Turn, pk=turn_id, status=TurnStatus.waiting.value, lock=True):
        for call in record.unsettled(turn):
            if call.undecided:
                record.decide(call, Decision.EXPIRED)
        end_wait(turn, "")


def end_wait(turn: Turn, worker_id: str) -> None:
    turn.status, turn.runner, turn.renewed = TurnStatus.running.value, worker_id, Now()
    prepared.update(turn, ["status", "runner", "renewed"])
