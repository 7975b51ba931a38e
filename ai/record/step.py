"""One transaction's worth of a turn: rows, events and the turn's own fields change together."""

from collections import Counter
from typing import Any

from ai.core.events import Event
from ai.models import Call, Turn, quick
from ai.record import spending
from ai.record.batches import Batch, encode, rows_for


class Step:
    def __init__(self, turn: Turn, *, after: int | None = None) -> None:
        """`turn` is locked. The step's events are numbered on from `after`."""
        self.turn = turn
        seq = turn.seq if after is None else after
        self.batch = Batch(turn.thread_id, turn.pk, turn.number, seq + 1, [])
        self.spent: Counter[str] = Counter()  # By field of DailyUsage.
        self.spent_on = turn.model
        self.settled: list[Call] = []
        self._changed: list[str] = []

    def emit(self, event: Event) -> None:
        self.batch.events.append(encode(event))

    def change(self, **fields: Any) -> None:
        self._changed += [name for name in fields if name not in self._changed]
        for name, value in fields.items():
            setattr(self.turn, name, value)

    def save(self, pieces: Batch | None = None) -> None:
        """`pieces` are the deltas before this step that may not be recorded yet."""
        rows = rows_for(pieces, pieces=True) if pieces else []
        if self.batch.events:
            self.batch = self.batch._replace(final=not self.turn.is_open)
            self.change(seq=self.batch.last)
            rows += rows_for(self.batch, pieces=False)
        quick.insert(rows)
        if self._changed:
            quick.update(self.turn, self._changed)
        if self.spent:
            spending.add(self.turn.user_id, self.spent_on, self.spent)
