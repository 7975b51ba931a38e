"""Runs turns, and this process's background work. An event loop has at most one worker.

A running turn belongs to one worker, which proves that it is alive by renewing the turn's lease.
"""

import asyncio
import contextvars
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from django.db.models.functions import Now

from ai.core.errors import Unavailable
from ai.core.events import Batch
from ai.core.text import new_id
from ai.engine import admission, agent, announcing, claims, following, pending, pruning
from ai.engine.run import Admitted, Pace, Run, TurnLost, publish
from ai.engine.watching import Hub
from ai.models import Turn, WorkerLease, choices, credentials, db, departures, event_batch
from ai.models.search import indexing
from ai.providers import transport
from ai.tools import registry

logger = logging.getLogger("ai.turns")
T = TypeVar("T")

_RENEW_EVERY = 2  # Seconds.
_RECORD_EVERY = 0.25
_EXPIRE_EVERY = 3
_INDEX_EVERY = 15
_RUSH = 10  # Turns at once.
_PRUNE_EVERY = 600
_ERASE_EVERY = 86_400
_WIND_UP = 3  # The time that interrupted turns get to reach the end of a tool or a write.
# After an outage of the database every lease looks lapsed, so living workers get this long to renew theirs.
_CALM_AFTER_OUTAGE = 8
# The embedded model starts with its process, and the turns that wait for it must not fail meanwhile.
_MODEL_START = 180


class Worker:
    """Until `open` is called it takes no turn, and only stands in for a door that has no worker."""

    def __init__(self) -> None:
        self.id = new_id()
        self.is_open = self.closing = False
        self.runs: dict[str, Run] = {}
        self.hub = Hub(self.id)
        self.only: set[str] | None = None  # The turns that a command's worker may claim. None allows all.
        self._pace: Pace | None = None
        self._renewed = self._calm_from = 0.0
        self._began = time.monotonic()
        self._work_is_waiting = False  # The last sweep saw turns that can start when one of ours ends.
        self._wake = asyncio.Event()
        self._work: set[asyncio.Task[Any]] = set()
        self._chores: list[asyncio.Task[Any]] = []

    @property
    def claim_id(self) -> str:
        """What a door claims a turn with. It is empty when the turn is to be left for another worker."""
        return self.id if self.is_open else ""

    def open(self, *, own_turns_only: bool, pace: Pace | None, sweep_every: float) -> None:
        self.is_open, self._pace, self.only = True, pace, set() if own_turns_only else None
        follower, peers = following.Follower(self.hub, self.runs), self.hub.peers
        chores: list[tuple[Callable[[], Awaitable[None]], float]] = [
            (self._record_pieces, _RECORD_EVERY),
            (lambda: self._sweep(sweep_every), 0),
            (self._expire, _EXPIRE_EVERY),
            (follower.follow, 0),
            (lambda: following.check_watchers(self.hub), 0),
        ]
        if peers.layer:
            chores += [(follower.relay, 0), (peers.send, 0), (peers.forget_old_interest, 0)]
        if not own_turns_only:
            chores += [
                (lambda: db.write(WorkerLease.objects.renew, self.id), 5),
                (pruning.prune, _PRUNE_EVERY),
                (lambda: indexing.catch_up(self._is_rush), _INDEX_EVERY),
                (lambda: indexing.erase_deleted_words(self._is_rush), _ERASE_EVERY),
            ]
        self._chores = [_spawn(self._repeat(*chore)) for chore in chores]
        self._chores.append(
            _spawn(db.read(registry.current))
        )  # The first time is slow, and no turn should wait.

    def launch(self, turn: Turn, admitted: Admitted | None = None) -> None:
        run = self.runs[turn.pk] = Run(turn, self.hub, is_new=admitted is not None, pace=self._pace)
        run.task = self._start(self._run(run, admitted))

    def wake(self) -> None:
        """Looks for turns to claim now, and not at the next sweep."""
        self._wake.set()

    async def detached(self, work: Coroutine[Any, Any, T]) -> T:
        """Finishes `work` even if its caller is cancelled, as a view is when its client leaves."""
        return await asyncio.shield(self._start(work))

    async def shutdown(self, grace: float) -> None:
        """Takes no more turns, gives running ones `grace` seconds, and hands the rest to other workers."""
        self.is_open, self.closing = False, True
        await self._drain(grace)
        for run in self.runs.values():
            run.interrupt("shutdown")
        await self._drain(_WIND_UP)
        tasks = [*(run.task for run in self.runs.values()), *self._chores]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        with suppress(TimeoutError, *db.OUTAGE):  # Other workers then take them when their leases end.
            async with asyncio.timeout(_WIND_UP):
                for step in await db.write(claims.release_all_of, self.id):
                    publish(step, self.hub)
                await db.write(WorkerLease.objects.filter(pk=self.id).delete)
        await transport.aclose()
        self.hub.close(Unavailable("The server is restarting. Connect again."))
        await asyncio.sleep(0.05)  # Lets the sockets send what is left.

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
            logger.warning("turn=%s was taken over, closed or deleted while this process ran it", run.turn.pk)
        finally:
            # A quick decision may have launched the turn's next run already.
            if self.runs.get(run.turn.pk) is run:
                del self.runs[run.turn.pk]
            if self._work_is_waiting:
                self.wake()

    async def _record_pieces(self) -> None:
        """Writes the pieces of all running turns in one transaction, and learns of Stops from elsewhere."""
        if not (runs := list(self.runs.values())):
            return
        now = time.monotonic()
        renew = now - self._renewed > _RENEW_EVERY
        batches = [run.unrecorded() for run in runs]
        stop_requested = await db.write(_write_pieces, self.id, batches, renew)
        for run, batch in zip(runs, batches, strict=True):
            run.recorded(batch.last)
            # A turn that is no longer ours is interrupted too, and finds that out at its next step.
            if stop_requested.get(batch.turn, True):
                run.interrupt("stop")
        if renew:
            self._renewed = now
            # A host may deactivate users with `update()`, which sends no signal.
            for user_id in await db.read(credentials.inactive_among, {run.turn.user_id for run in runs}):
                await db.write(departures.end_all_of, user_id)

    async def _sweep(self, every: float) -> None:
        """Starts queued turns whose thread is free, and claims the turns that have no live worker."""
        self._wake.clear()
        if self.is_open and await db.read(claims.may_be_work):
            queues = {} if self.only is not None else await db.read(pending.threads_with_queue)
            for thread_id in [thread_id for thread_id, is_free in queues.items() if is_free]:
                if started := await db.write(admission.start_queued, thread_id):
                    self.tell_watchers(started)
            self._work_is_waiting = bool(await self._claim_all() or queues)
        else:
            self._work_is_waiting = False
        with suppress(TimeoutError):
            async with asyncio.timeout(every):
                await self._wake.wait()

    async def _claim_all(self) -> set[Any]:
        """Returns the users whose turns were left, since they have as many running as they may."""
        lapsed_too = time.monotonic() >= self._calm_from
        at_limit: set[Any] = set()
        only = None if self.only is None else list(self.only)
        turns = await db.read(claims.unclaimed, only, lapsed_too)
        if turns and time.monotonic() - self._began < _MODEL_START and not await db.read(choices):
            turns = [turn for turn in turns if turn[2] == Turn.NO_MODEL]
        for turn_id, user_id, _ in turns:
            if not self.is_open or turn_id in self.runs or user_id in at_limit:
                continue
            if step := await db.write(claims.claim, self.id, turn_id, lapsed_too):
                publish(step, self.hub)
                if step.turn.runner:
                    self.launch(step.turn)
                elif step.turn.is_open:
                    at_limit.add(user_id)
        return at_limit

    def tell_watchers(self, started: admission.Started) -> None:
        if started.admitted and started.turn.runner:
            self.hub.peers.expect(started.turn.thread_id, started.admitted.thread.watched_by or ())
        if started.batch:
            self.hub.publish(started.batch)
        if started.thread:
            self.hub.pending_changed(started.thread.pk, started.thread.pending_version)

    def _is_rush(self) -> bool:
        return len(self.runs) > _RUSH

    async def _expire(self) -> None:
        for turn_id in await db.read(claims.overdue, None if self.only is None else list(self.only)):
            await db.write(claims.expire, turn_id)
            self.wake()

    async def _repeat(self, chore: Callable[[], Awaitable[None]], every: float) -> None:
        while True:
            try:
                await chore()
            except db.OUTAGE as error:
                self._calm_from = time.monotonic() + _CALM_AFTER_OUTAGE
                logger.warning("Waiting for the database: %s", db.describe(error))
                await asyncio.sleep(0.5)
            except Exception:
                logger.exception("Background work failed, and will be tried again")
                await asyncio.sleep(2)
            await asyncio.sleep(every)


def _write_pieces(worker_id: str, batches: list[Batch], renew: bool) -> dict[str, bool]:
    """Returns, for each of these turns that is still this worker's, whether its user asked to stop it."""
    stop_requested = claims.lock_own(worker_id, [batch.turn for batch in batches])
    event_batch.store(pieces=[batch for batch in batches if batch.turn in stop_requested])
    if renew:  # Only these turns, since one whose task has died must not be kept alive.
        Turn.objects.filter(pk__in=stop_requested).update(renewed=Now())
    return stop_requested


def _spawn(work: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
    # A fresh context, or the task would inherit the executor of a request that is about to end.
    return asyncio.create_task(work, context=contextvars.Context())


_workers: dict[asyncio.AbstractEventLoop, Worker] = {}


def start(*, own_turns_only: bool = False, pace: Pace | None = None, sweep_every: float = 0.5) -> bool:
    """Gives this event loop a worker. False if it has one already."""
    loop = asyncio.get_running_loop()
    if loop in _workers:
        return False
    for closed in [other for other in _workers if other.is_closed()]:
        del _workers[closed]
    _workers[loop] = Worker()
    _workers[loop].open(own_turns_only=own_turns_only, pace=pace, sweep_every=sweep_every)
    return True


def current() -> Worker:
    """This event loop's worker. Under WSGI a loop lasts for one request, and gets one that takes no turn."""
    return _workers.get(asyncio.get_running_loop()) or Worker()


async def shutdown(grace: float) -> None:
    if worker := _workers.get(asyncio.get_running_loop()):
        await worker.shutdown(grace)
