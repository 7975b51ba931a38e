"""Gets each event to each of this process's watchers once and in order.

A watcher that misses a batch is marked as behind, and `following` catches it up from the record.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ai.core.errors import AssistantError
from ai.core.events import Batch, Position
from ai.engine.peers import Peers
from ai.models.credentials import Credential

MAX_UNSENT_BYTES = 1024 * 1024
_MOST_EARLY_BATCHES = 64


class ThreadDeleted(NamedTuple):
    thread: str


class PendingChanged(NamedTuple):
    thread: str
    version: int


Notice = ThreadDeleted | PendingChanged | bytes
Item = Batch | Notice
"""What an outbox holds: events, news of a thread, or an encoded frame."""


class Outbox:
    """What waits to be sent on one socket or stream."""

    def __init__(self, credential: Credential, unsent: Callable[[], int]) -> None:
        """`unsent` gives the number of bytes that the web server holds for this reader."""
        self.credential = credential
        self.closed_by: AssistantError | None = None
        self.watches: dict[str, Watch] = {}  # By thread.
        self._unsent = unsent
        self._items: list[Item] = []
        self._size = 0
        self._filled = asyncio.Event()

    @property
    def full(self) -> bool:
        """A full outbox is offered nothing. Its watches catch up from the record once the reader does."""
        return self._size + self._unsent() > MAX_UNSENT_BYTES

    @property
    def overflows(self) -> bool:
        """Events stop when it is full, so only unread answers to commands can make it overflow."""
        return self._size + self._unsent() > 4 * MAX_UNSENT_BYTES

    def put(self, batch: Batch) -> None:
        self._size += sum(map(len, batch.events))
        last = self._items[-1] if self._items else None
        if (
            isinstance(last, Batch)
            and last.turn == batch.turn
            and last.last + 1 == batch.seq
            and not batch.final
        ):
            last.events.extend(batch.events)  # When the process is busy, pieces share a frame.
        else:
            self._items.append(Batch(*batch[:4], batch.events[:], batch.final))  # `_replace` is slower.
        self._filled.set()

    def put_notice(self, notice: Notice) -> None:
        self._size += len(notice)
        self._items.append(notice)
        self._filled.set()

    def close(self, reason: AssistantError) -> None:
        self.closed_by = self.closed_by or reason
        self._filled.set()

    async def take(self) -> list[Item]:
        """Waits for items. Once the outbox is closed it gives what is left, and then nothing."""
        if not self.closed_by:
            await self._filled.wait()
            self._filled.clear()
        items, self._items, self._size = self._items, [], 0
        return items


class Watch:
    """One reader's place in one thread."""

    def __init__(self, at: Position, outbox: Outbox, *, one_turn: bool = False) -> None:
        self.thread, self.number, self.seq = at
        self.outbox = outbox
        self.turn: str | None = None  # The turn that it is in the middle of, once that is known.
        self.runner = ""  # The worker that runs that turn, once the record has told.
        self.pending_version = 0
        self.is_announced = one_turn  # Its thread names this worker, or need not.
        self.behind = False
        self.over = False
        self._one_turn = one_turn
        # Batches from other processes run ahead of the record, and wait here until it has filled the gap.
        self._early: deque[Batch] | None = None

    @property
    def position(self) -> Position:
        return Position(self.thread, self.number, self.seq)

    def offer(self, batch: Batch, *, from_record: bool = False) -> None:
        """Passes on the new events if they come next. Only batches from the record may skip numbers."""
        if batch.number < self.number or self.over:
            return
        if self.outbox.full:
            self.behind = True
        elif batch.number == self.number and (from_record or batch.seq <= self.seq + 1):
            self._pass_on(batch)
        elif not from_record:
            self.behind = True
            self._early = self._early or deque(maxlen=_MOST_EARLY_BATCHES)
            self._early.append(batch)

    def offer_early_batches(self) -> None:
        early, self._early = self._early, None
        for batch in early or ():
            self.offer(batch)

    def _pass_on(self, batch: Batch) -> None:
        new = batch.after(self.seq)
        if new.events or new.final:
            self.outbox.put(new)
        self.turn, self.seq = batch.turn, max(self.seq, batch.last)
        if batch.final:
            self.number, self.seq, self.turn, self.runner = self.number + 1, 0, None, ""
            self.over = self._one_turn


class Hub:
    """This process's watchers, by thread."""

    def __init__(self, worker_id: str) -> None:
        self.peers = Peers(worker_id)
        self.outboxes: set[Outbox] = set()
        self.someone_is_behind = asyncio.Event()
        self._watches: dict[str, list[Watch]] = {}
        self._closed_by: AssistantError | None = None

    @property
    def threads(self) -> list[str]:
        return list(self._watches)

    def watches(self) -> Iterator[Watch]:
        return (watch for watches in self._watches.values() for watch in watches)

    def watch(
        self, outbox: Outbox, at: Position, *, first: Batch | None = None, one_turn: bool = False
    ) -> None:
        """Replaces the outbox's watch of this thread. Given the turn's `first` batch, it reads nothing."""
        self.unwatch(outbox, at.thread)
        watch = outbox.watches[at.thread] = Watch(at, outbox, one_turn=one_turn)
        self._watches.setdefault(at.thread, []).append(watch)
        self.outboxes.add(outbox)
        if self._closed_by:
            outbox.close(self._closed_by)
        if first:
            watch.offer(first)
        else:
            watch.behind = True
            self.someone_is_behind.set()

    def unwatch(self, outbox: Outbox, thread: str) -> Position | None:
        """Returns where the watch was, if there was one."""
        if (watch := outbox.watches.pop(thread, None)) is None:
            return None
        watch.over = True
        self._watches[thread].remove(watch)
        if not self._watches[thread]:
            del self._watches[thread]
        return watch.position

    def remove(self, outbox: Outbox) -> None:
        for thread in list(outbox.watches):
            self.unwatch(outbox, thread)
        self.outboxes.discard(outbox)

    def publish(self, batch: Batch) -> None:
        """For a batch that was made in this process."""
        self.offer(batch)
        if batch.thread in self.peers.interest:
            self.peers.offer(batch)

    def offer(self, batch: Batch) -> None:
        for watch in self._watches.get(batch.thread, ()):
            was_behind = watch.behind
            watch.offer(batch)
            if watch.behind and not was_behind:
                self.someone_is_behind.set()

    def pending_changed(self, thread: str, version: int) -> None:
        for watch in self._watches.get(thread, ()):
            if watch.pending_version < version:
                watch.pending_version = version
                watch.outbox.put_notice(PendingChanged(thread, version))

    def close(self, reason: AssistantError) -> None:
        """Ends every socket and stream, so that their clients go on at another process."""
        self._closed_by = reason
        for outbox in self.outboxes:
            outbox.close(reason)

    def thread_is_gone(self, thread: str) -> None:
        for watch in list(self._watches.get(thread, ())):
            self.unwatch(watch.outbox, thread)
            watch.outbox.put_notice(ThreadDeleted(thread))
