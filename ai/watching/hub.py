"""This process's watchers, by thread."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator

from ai.record.batches import Batch, Position
from ai.watching.outbox import Outbox

_MOST_EARLY_BATCHES = 64


class Watch:
    """One reader's place in one thread."""

    def __init__(
        self, at: Position, outbox: Outbox, on_gone: Callable[[], None], *, one_turn: bool = False
    ) -> None:
        self.thread, self.number, self.seq = at
        self.outbox = outbox
        self.on_gone = on_gone  # The thread was deleted.
        self.turn: str | None = None  # The turn that it is in the middle of, once that is known.
        self.runner = ""  # That turn's process, where the record has said.
        self.behind = False
        self.over = False
        self._one_turn = one_turn
        # Batches from other processes run ahead of the record, and wait here until it has filled the gap.
        self._early: deque[Batch] | None = None

    @property
    def position(self) -> Position:
        return Position(self.thread, self.number, self.seq)

    def offer(self, batch: Batch, *, from_record: bool = False) -> None:
        """Passes on what is new and next. Only the record may skip numbers."""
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
    def __init__(self) -> None:
        self.outboxes: set[Outbox] = set()
        self.someone_is_behind = asyncio.Event()
        self._watches: dict[str, list[Watch]] = {}

    @property
    def threads(self) -> list[str]:
        return list(self._watches)

    def watches(self) -> Iterator[Watch]:
        return (watch for watches in self._watches.values() for watch in watches)

    def add(self, watch: Watch, *, first: Batch | None = None) -> None:
        """With the turn's `first` batch in hand, nothing need be read."""
        self._watches.setdefault(watch.thread, []).append(watch)
        if first:
            watch.offer(first)
        else:
            watch.behind = True
            self.someone_is_behind.set()

    def remove(self, watch: Watch) -> None:
        watch.over = True
        if watch in (watches := self._watches.get(watch.thread, [])):
            watches.remove(watch)
            if not watches:
                del self._watches[watch.thread]

    def offer(self, batch: Batch) -> None:
        for watch in self._watches.get(batch.thread, ()):
            was_behind = watch.behind
            watch.offer(batch)
            if watch.behind and not was_behind:
                self.someone_is_behind.set()

    def thread_is_gone(self, thread: str) -> None:
        for watch in self._watches.pop(thread, ()):
            watch.over = True
            watch.on_gone()
