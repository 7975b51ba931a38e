"""A running turn has one process, which proves that it lives by renewing a lease as it records."""

import time
from datetime import timedelta

from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from ai import agent, conf, db
from ai.core.events import TurnStatus
from ai.models import Call, CallState, Turn, quick
from ai.record import rounds
from ai.record.batches import Batch, rows_for
from ai.record.step import Step
from ai.steps.run import Run

LEASE = timedelta(seconds=20)
_RENEW_EVERY = 2  # Seconds.
_MOST_A_SWEEP = 1000


class Recorder:
    """Writes the pieces of this process's turns in one transaction, and learns of Stops from elsewhere."""

    def __init__(self, runner: str) -> None:
        self._runner = runner
        self._renewed = 0.0

    async def record(self, runs: list[Run]) -> None:
        if not runs:
            return
        now = time.monotonic()
        renew = now - self._renewed > _RENEW_EVERY
        batches = [run.journal.unrecorded() for run in runs]
        stop_requested = await db.write(self._write, batches, renew)
        if renew:
            self._renewed = now
        for run, batch in zip(runs, batches, strict=True):
            run.journal.recorded(batch.last)
            # A turn that is no longer ours is interrupted too, and finds that out at its next step.
            if stop_requested.get(batch.turn, True):
                run.interrupt("stop")

    def _write(self, batches: list[Batch], renew: bool) -> dict[str, bool]:
        # By id, or SQLite would walk every turn ever stored to get them in order.
        ours = Turn.objects.filter(pk__in=[batch.turn for batch in batches], runner=self._runner, ended=None)
        ours = ours.select_for_update(no_key=True)
        stop_requested = dict(ours.order_by("pk").values_list("pk", "stop_requested"))
        still_ours = [batch for batch in batches if batch.turn in stop_requested]
        quick.insert([row for batch in still_ours for row in rows_for(batch, pieces=True)])
        if renew:  # By id: a turn whose task has died must not be kept alive.
            Turn.objects.filter(pk__in=[batch.turn for batch in still_ours]).update(renewed=Now())
        return stop_requested


def _run_out(turns: QuerySet[Turn]) -> QuerySet[Turn]:
    return turns.filter(ended=None, status=TurnStatus.running.value, renewed__lt=Now() - LEASE)


def run_out() -> list[str]:
    return list(_run_out(Turn.objects.all()).values_list("pk", flat=True)[:_MOST_A_SWEEP])


def close_if_run_out(turn_id: str) -> Step | None:
    turn = _run_out(Turn.objects.select_for_update(no_key=True, skip_locked=True)).filter(pk=turn_id).first()
    return rounds.close_orphan(turn, agent.RESTARTED) if turn else None


def close_all_of(runner: str) -> list[Step]:
    return [
        rounds.close_orphan(turn, agent.RESTARTED)
        for turn in quick.select(Turn, runner=runner, ended=None, lock=True)
    ]


def unanswered() -> set[str]:
    """Turns that have waited too long for a decision."""
    since = timezone.now() - timedelta(seconds=conf.current().approval_timeout)
    overdue = Call.objects.filter(state=CallState.WAITING, decision="", asked__lt=since)
    return set(overdue.values_list("turn", flat=True)[:_MOST_A_SWEEP])
