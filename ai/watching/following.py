"""Reads the record for every watcher that the fast path does not serve, all in one query."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

from ai import db
from ai.record.batches import Batch, Position, read_after
from ai.watching.hub import Hub, Watch
from ai.watching.peers import Peers

_POLL_EVERY = 0.2  # Seconds.
_IDLE_WATCHES_A_SECOND = 1000  # Many watchers of quiet threads are looked after less often.
_LONGEST_IDLE_POLL = 5
_POSITIONS_A_QUERY = 500

Unrecorded = Callable[[str | None], Callable[[], Batch] | None]
"""For a turn that runs in this process, the way to its pieces that are not in the record yet."""


class Follower:
    def __init__(self, hub: Hub, peers: Peers, unrecorded: Unrecorded) -> None:
        self._hub, self._peers, self._unrecorded = hub, peers, unrecorded
        self._next_poll = self._next_idle_poll = 0.0

    async def follow(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(max(0, self._next_poll - time.monotonic())):
                await self._hub.someone_is_behind.wait()
        self._hub.someone_is_behind.clear()
        due = self._due()
        for first in range(0, len(due), _POSITIONS_A_QUERY):
            await self._catch_up(due[first : first + _POSITIONS_A_QUERY])
        self._peers.follow([watch for watch in due if watch.runner and not self._unrecorded(watch.turn)])

    def _due(self) -> list[Watch]:
        now, watches = time.monotonic(), list(self._hub.watches())
        due = [watch for watch in watches if watch.behind]
        if now >= self._next_poll:
            self._next_poll = now + _POLL_EVERY
            others = [watch for watch in watches if not watch.behind and not self._unrecorded(watch.turn)]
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
        # No await in this loop: an outbox that fills up stays full, so no batch after a refused one gets in.
        for position, batch, runner in found:
            for watch in at[position]:
                watch.runner = runner
                watch.offer(batch, from_record=True)
        for watch in watches:
            self._add_live_pieces(watch)
        if cut_short:
            self._hub.someone_is_behind.set()

    def _add_live_pieces(self, watch: Watch) -> None:
        if (unrecorded := self._unrecorded(watch.turn)) and not watch.behind:
            watch.offer(unrecorded())
        watch.offer_early_batches()
