"""This process's running turns and background work. There is one for each event loop."""

import asyncio
import contextvars
import logging
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from ai import agent, client, db, stats
from ai.models import Turn
from ai.models.ids import new_id
from ai.record.announcing import announce
from ai.record.batches import Batch
from ai.record.journal import Journal, TurnLost
from ai.record.step import Step
from ai.steps.crowding import Crowding
from ai.steps.run import Pace, Run
from ai.steps.setup import Admitted
from ai.tools import registry
from ai.turns import commands, leases, pruning
from ai.watching.following import Follower
from ai.watching.hub import Hub
from ai.watching.peers import Peers
from ai.watching.rights import check_watchers

logger = logging.getLogger("ai.turns")
T = TypeVar("T")

_RECORD_EVERY = 0.25  # Seconds.
_SWEEP_EVERY = 3
_PRUNE_EVERY = 600
_WIND_UP = 3  # What interrupted turns get to record their end.


class Running(NamedTuple):
    run: Run
    task: "asyncio.Task[None]"


class Runtime:
    def __init__(self) -> None:
        self.id = new_id()
        self.closing = False
        self.runs: dict[str, Running] = {}
        self.hub = Hub()
        self._peers = Peers(self.id, self.hub)
        self._recorder = leases.Recorder(self.id)
        self._crowding = Crowding()
        self._work: set[asyncio.Task[Any]] = set()
        follower = Follower(self.hub, self._peers, self._unrecorded)
        self._chores = [
            _spawn(db.read(registry.current)),  # Slow the first time, so not left to the first turn.
            _spawn(_repeat(self._record, _RECORD_EVERY)),
            _spawn(_repeat(self._sweep, _SWEEP_EVERY)),
            _spawn(_repeat(pruning.prune, _PRUNE_EVERY)),
            _spawn(_repeat(follower.follow, 0)),
            _spawn(_repeat(lambda: check_watchers(self.hub), 0)),
            *(_spawn(_repeat(chore, 0)) for chore in self._peers.chores()),
        ]

    def publish(self, batch: Batch) -> None:
        self.hub.offer(batch)
        self._peers.offer(batch)

    def committed(self, step: Step) -> None:
        """For a step that was taken on a turn from outside."""
        if step.batch.events:
            self.publish(step.batch)
        announce(step)

    def launch(self, turn: Turn, admitted: Admitted | None = None, pace: Pace | None = None) -> None:
        run = Run(Journal(turn, self.publish), self._crowding, pace)
        if not admitted:
            run.began = None  # The wait for a person is not the time to a first piece.
        self.runs[turn.pk] = Running(run, self._start(self._run(run, admitted)))

    async def detached(self, work: Coroutine[Any, Any, T]) -> T:
        """Finishes `work` even if its caller is cancelled, as a view is when its client leaves."""
        return await asyncio.shield(self._start(work))

    async def shutdown(self, grace: float) -> None:
        self.closing = True
        await self._drain(grace)
        for running in self.runs.values():
            running.run.interrupt("shutdown")
        await self._drain(_WIND_UP)
        for task in [*self._work, *self._chores]:
            task.cancel()
        await asyncio.gather(*self._work, *self._chores, return_exceptions=True)
        with suppress(TimeoutError, *db.OUTAGE):  # Then another process closes them when their leases end.
            for step in await asyncio.wait_for(db.write(leases.close_all_of, self.id), _WIND_UP):
                self.committed(step)
        await client.aclose()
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
        turn_id = run.journal.turn.pk
        stats.gauges["turns"] += 1
        try:
            await agent.run_turn(run, admitted)
        except TurnLost:
            logger.warning("turn=%s was closed or deleted while this process ran it", turn_id)
        finally:
            stats.gauges["turns"] -= 1
            # A quick decision may have launched the turn's next run already.
            if turn_id in self.runs and self.runs[turn_id].run is run:
                del self.runs[turn_id]

    def _unrecorded(self, turn_id: str | None) -> Callable[[], Batch] | None:
        running = self.runs.get(turn_id or "")
        return running.run.journal.unrecorded if running else None

    async def _record(self) -> None:
        await self._recorder.record([running.run for running in self.runs.values()])

    async def _sweep(self) -> None:
        for turn_id in await db.read(leases.run_out):
            if turn_id not in self.runs and (step := await db.write(leases.close_if_run_out, turn_id)):
                self.committed(step)
        for turn_id in await db.read(leases.unanswered):
            if not self.closing and (decided := await db.write(commands.expire, self.id, turn_id)):
                self.launch(decided.turn)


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


_runtimes: dict[asyncio.AbstractEventLoop, Runtime] = {}


def current() -> Runtime:
    loop = asyncio.get_running_loop()
    if loop not in _runtimes:
        for closed in [other for other in _runtimes if other.is_closed()]:
            del _runtimes[closed]
        _runtimes[loop] = Runtime()
    return _runtimes[loop]


def begin() -> None:
    """Starts this loop's background work, such as closing the turns of dead processes."""
    current()


async def shutdown(grace_seconds: float) -> None:
    """Refuses new turns, lets running ones finish for a while, and closes the rest so they can be retried."""
    if here := _runtimes.get(asyncio.get_running_loop()):
        await here.shutdown(grace_seconds)
