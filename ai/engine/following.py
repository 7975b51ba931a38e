"""Keeps watchers up to date when events do not reach them directly, and ends those who lost their rights."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress

from ai.core.errors import NotSignedIn
from ai.core.events import Position
from ai.engine.run import Run
from ai.engine.watching import Hub, Watch
from ai.models import Thread, credentials, db, prepared
from ai.models.event_batch import read_after

_POLL_EVERY = 0.2  # Seconds.
_IDLE_WATCHES_A_SECOND = 1000  # With more watchers of quiet threads, each is polled less often.
_LONGEST_IDLE_POLL = 5
_POSITIONS_A_QUERY = 500
_CHECK_EVERY = 3  # Seconds.
_AT_ONCE = 200
_MOST_NAMED = 3
_PAUSE = 1  # Spreads the work for thousands of sockets.


class Follower:
    """Reads the record for all watchers who are behind or whose turn runs elsewhere, in one query."""

    def __init__(self, hub: Hub, runs: Mapping[str, Run]) -> None:
        self._hub, self._runs = hub, runs
        self._next_poll = self._next_idle_poll = 0.0

    async def follow(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(max(0, self._next_poll - time.monotonic())):
                await self._hub.someone_is_behind.wait()
        self._hub.someone_is_behind.clear()
        due = self._due()
        for first in range(0, len(due), _POSITIONS_A_QUERY):
            await self._catch_up(due[first : first + _POSITIONS_A_QUERY])
        for watch in due:
            if watch.runner and watch.turn not in self._runs:
                self._hub.peers.follow(watch.runner, watch.thread)
        if self._hub.peers.layer and (new := [w for w in due if not (w.is_announced or w.turn)][:_AT_ONCE]):
            await db.write(_announce, self._hub.peers.worker_id, {watch.thread for watch in new})
            for watch in new:
                watch.is_announced = True

    async def relay(self) -> None:
        """Passes on the batches that another worker has sent over the channel layer."""
        for batch in await self._hub.peers.receive():
            self._hub.offer(batch)

    def _due(self) -> list[Watch]:
        now, watches = time.monotonic(), list(self._hub.watches())
        due = [watch for watch in watches if watch.behind]
        if now >= self._next_poll:
            self._next_poll = now + _POLL_EVERY
            others = [watch for watch in watches if not watch.behind and watch.turn not in self._runs]
            if now >= self._next_idle_poll:
                self._next_idle_poll = now + min(len(others) / _IDLE_WATCHES_A_SECOND, _LONGEST_IDLE_POLL)
                due += others
            else:
                due += [watch for watch in others if watch.turn]
        return [watch for watch in due if not watch.over and not watch.outbox.full]

    async def _catch_up(self, watches: list[Watch]) -> None:
        at: dict[Position, list[Watch]] = defaultdict(list)
        for watch in watches:
            at[watch.position].append(watch)
        found, cut_short = await db.read(read_after, list(at))
        for watch in watches:
            watch.behind = cut_short
        # This loop must not await. A full outbox then stays full, so it takes no batch after a refused one.
        for position, batch, runner in found:
            for watch in at[position]:
                watch.runner = runner
                watch.offer(batch, from_record=True)
        for watch in watches:
            self._add_live_pieces(watch)
        if cut_short:
            self._hub.someone_is_behind.set()

    def _add_live_pieces(self, watch: Watch) -> None:
        if (run := self._runs.get(watch.turn or "")) and not watch.behind:
            watch.offer(run.unrecorded())
        watch.offer_early_batches()


def _announce(worker_id: str, threads: set[str]) -> None:
    """A thread that is locked is passed over. Its watchers then learn of a new turn from the record."""
    rows = Thread.objects.filter(pk__in=threads).select_for_update(no_key=True, skip_locked=True)
    for thread, named in rows.values_list("pk", "watched_by"):
        if worker_id not in (named := named or []):
            prepared.change(Thread, thread, {"watched_by": [worker_id, *named][:_MOST_NAMED]})


async def check_watchers(hub: Hub) -> None:
    """Learns what other processes did that has no event: a sign-out, a deletion, or a change of a queue."""
    await asyncio.sleep(_CHECK_EVERY)
    in_use, threads = list({outbox.credential for outbox in hub.outboxes}), hub.threads
    total = max(len(in_use), len(threads))
    for first in range(0, total, _AT_ONCE):
        if first:
            await asyncio.sleep(_PAUSE * min(1, 15 * _AT_ONCE / total))
        part = slice(first, first + _AT_ONCE)
        if lapsed := await db.read(credentials.lapsed, in_use[part]):
            for outbox in hub.outboxes:
                if outbox.credential in lapsed:
                    outbox.close(NotSignedIn("You are signed out, or your token has ended. Sign in again."))
        versions = await db.read(_pending_versions, threads[part])
        for thread in threads[part]:
            if thread in versions:
                hub.pending_changed(thread, versions[thread])
            else:
                hub.thread_is_gone(thread)


def _pending_versions(threads: list[str]) -> dict[str, int]:
    return dict(Thread.objects.filter(pk__in=threads).values_list("pk", "pending_version"))
