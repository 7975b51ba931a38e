"""Runs this process's turns and its background work. There is one worker for each event loop.

A running turn belongs to one worker, which proves that it is alive by renewing the turn's lease.
"""

import asyncio
import contextvars
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from datetime import timedelta
from typing import Any, TypeVar

from django.db.models import QuerySet
from django.db.models.functions import Now

from ai.core.events import Batch, TurnStatus
from ai.core.text import new_id
from ai.engine import agent, announcing, db, decisions, following, pruning, record
from ai.engine.record import TurnStep
from ai.engine.run import Admitted, Pace, Run, TurnLost, publish
from ai.engine.watching import Hub
from ai.models import Turn, prepared
from ai.providers import transport
from ai.tools import registry

logger = logging.getLogger("ai.turns")
T = TypeVar("T")

LEASE = timedelta(seconds=20)
_RENEW_EVERY = 2  # Seconds.
_RECORD_EVERY = 0.25
_SWEEP_EVERY = 3
_PRUNE_EVERY = 600
_WIND_UP = 3  # The time that interrupted turns get to record their end.
_MOST_A_SWEEP = 1000


class Worker:
    def __init__(self) -> None:
        self.id = new_id()
        self.closing = False
        self.runs: dict[str, Run] = {}
        self.hub = Hub(self.id)
        self._renewed = 0.0
        self._work: set[asyncio.Task[Any]] = set()
        follower, peers = following.Follower(self.hub, self.runs), self.hub.peers
        between_peers = [follower.relay, peers.send, peers.forget_old_interest] if peers.layer else []
        self._chores = [
            _spawn(db.read(registry.current)),  # It is slow the first time, and no turn should wait for that.
            _spawn(_repeat(self._record_pieces, _RECORD_EVERY)),
            _spawn(_repeat(self._sweep, _SWEEP_EVERY)),
            _spawn(_repeat(pruning.prune, _PRUNE_EVERY)),
            _spawn(_repeat(follower.follow, 0)),
            _spawn(_repeat(lambda: following.check_watchers(self.hub), 0)),
            *(_spawn(_repeat(chore, 0)) for chore in between_peers),
        ]

    def launch(self, turn: Turn, admitted: Admitted | None = None, pace: Pace | None = None) -> None:
        run = self.runs[turn.pk] = Run(turn, self.hub, is_new=admitted is not None, pace=pace)
        run.task = self._start(self._run(run, admitted))

    async def detached(self, work: Coroutine[Any, Any, T]) -> T:
        """Finishes `work` even if its caller is cancelled, as a view is when its client leaves."""
        return await asyncio.shield(self._start(work))

    async def shutdown(self, grace: float) -> None:
        """Refuses new turns, gives running ones `grace` seconds, and fails the rest as retryable."""
        self.closing = True
        await self._drain(grace)
        for run in self.runs.values():
            run.interrupt("shutdown")
        await self._drain(_WIND_UP)
        for task in [*self._work, *self._chores]:
            task.cancel()
        await asyncio.gather(*self._work, *self._chores, return_exceptions=True)
        with suppress(TimeoutError, *db.OUTAGE):  # Another worker closes them when their leases end.
            for step in await asyncio.wait_for(db.write(_close_all_of, self.id), _WIND_UP):
                publish(step, self.hub)
        await transport.aclose()
        await asyncio.sleep(0.05)  # Lets the sockets send the closing events.

    def _start(self, work: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
        task = _spawn(work)
        self._work.add(task)
        task.add_done_callback(self._work.discard)
        return task

    async def _drain(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._work:
                    await asyncio.wait(self._work)

    async def _run(self, run: Run, admitted: Admitted | None) -> None:
        try:
            with announcing.open_turns.track_inprogress():
                await agent.run_turn(run, admitted)
        except TurnLost:
            logger.warning("turn=%s was closed or deleted while this process ran it", run.turn.pk)
        finally:
            # A quick decision may have launched the turn's next run already.
            if self.runs.get(run.turn.pk) is run:
                del self.runs[run.turn.pk]

    async def _record_pieces(self) -> None:
        """Writes the pieces of all running turns in one transaction, and learns of Stops from elsewhere."""
        if not (runs := list(self.runs.values())):
            return
        now = time.monotonic()
        renew = now - self._renewed > _RENEW_EVERY
        batches = [run.unrecorded() for run in runs]
        stop_requested = await db.write(_write_pieces, self.id, batches, renew)
        if renew:
            self._renewed = now
        for run, batch in zip(runs, batches, strict=True):
            run.recorded(batch.last)
            # A turn that is no longer ours is interrupted too, and finds that out at its next step.
            if stop_requested.get(batch.turn, True):
                run.interrupt("stop")

    async def _sweep(self) -> None:
        """Ends what other workers left behind, and the waits for a decision that have lasted too long."""
        for turn_id in await db.read(lambda: list(_lapsed().values_list("pk", flat=True)[:_MOST_A_SWEEP])):
            if turn_id not in self.runs and (step := await db.write(_close_if_lapsed, turn_id)):
                publish(step, self.hub)
        for turn_id in await db.read(decisions.overdue, _MOST_A_SWEEP):
            if not self.closing and (turn := await db.write(decisions.expire, self.id, turn_id)):
                self.launch(turn)


def _write_pieces(worker_id: str, batches: list[Batch], renew: bool) -> dict[str, bool]:
    """Returns, for each of these turns that is still this worker's, whether its user asked to stop it."""
    # Filter by id as well as by worker, or SQLite scans the whole table to sort it.
    ours = Turn.objects.filter(pk__in=[batch.turn for batch in batches], runner=worker_id, ended=None)
    stop_requested = dict(
        ours.select_for_update(no_key=True).order_by("pk").values_list("pk", "stop_requested")
    )
    still_ours = [batch for batch in batches if batch.turn in stop_requested]
    prepared.insert([row for batch in still_ours for row in record.event_rows(batch, pieces=True)])
    if renew:  # Only these turns, since one whose task has died must not be kept alive.
        Turn.objects.filter(pk__in=[batch.turn for batch in still_ours]).update(renewed=Now())
    return stop_requested


def _lapsed() -> QuerySet[Turn]:
    return Turn.objects.filter(ended=None, status=TurnStatus.running.value, renewed__lt=Now() - LEASE)


def _close_if_lapsed(turn_id: str) -> TurnStep | None:
    turn = _lapsed().select_for_update(no_key=True, skip_locked=True).filter(pk=turn_id).first()
    return record.close_orphan(turn, agent.RESTARTED) if turn else None


def _close_all_of(worker_id: str) -> list[TurnStep]:
    turns = prepared.select(Turn, runner=worker_id, ended=None, lock=True)
    return [record.close_orphan(turn, agent.RESTARTED) for turn in turns]


def _spawn(work: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
    # A fresh context, or the task would inherit the executor of a request that is about to end.
    return asyncio.create_task(work, context=contextvars.Context())


async def _repeat(chore: Callable[[], Awaitable[None]], every: float) -> None:
    while True:
        try:
            await chore()
        except db.OUTAGE as error:
            logger.warning("Waiting for the database: %s", type(error).__name__)
            await asyncio.sleep(0.5)
        except Exception:
            logger.exception("Background work failed, and will be tried again")
            await asyncio.sleep(2)
        await asyncio.sleep(every)


_workers: dict[asyncio.AbstractEventLoop, Worker] = {}


def current() -> Worker:
    """This event loop's worker. The first call starts it."""
    loop = asyncio.get_running_loop()
    if loop not in _workers:
        for closed in [other for other in _workers if other.is_closed()]:
            del _workers[closed]
        _workers[loop] = Worker()
    return _workers[loop]


async def shutdown(grace: float) -> None:
    if worker := _workers.get(asyncio.get_running_loop()):
        await worker.shutdown(grace)
