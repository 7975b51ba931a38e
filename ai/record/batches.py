"""A run of numbered events: the one shape on the websocket, on the channel layer and in the table."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import orjson
from django.db import connection

from ai.core.events import Event, to_wire
from ai.models import EventBatch, Turn

MAX_EVENT_BYTES = 900 * 1024
MAX_SEQ = 2**31 - 1
_ROW_BYTES = 64 * 1024
_SPARE_ROWS = 64


class Batch(NamedTuple):
    thread: str
    turn: str
    number: int  # The turn's, within its thread.
    seq: int  # The first event's.
    events: list[bytes]  # Encoded once, however many watchers there are.
    final: bool = False  # It ends with `done`.

    @property
    def last(self) -> int:
        return self.seq + len(self.events) - 1

    def after(self, seq: int) -> "Batch":
        """The part that someone who has seen event `seq` still needs."""
        seen = seq - self.seq + 1
        return self._replace(seq=seq + 1, events=self.events[seen:]) if seen > 0 else self

    def split(self, most_bytes: int) -> Iterator["Batch"]:
        """Parts of at most that size, but for a single event that is larger."""
        first = size = 0
        for index, event in enumerate(self.events):
            size += len(event) + 1
            if size > most_bytes and index > first:
                yield self._replace(seq=self.seq + first, events=self.events[first:index], final=False)
                first, size = index, len(event) + 1
        yield self._replace(seq=self.seq + first, events=self.events[first:]) if first else self


class Position(NamedTuple):
    """Just after event `seq` of turn `number` in a thread."""

    thread: str
    number: int
    seq: int


def compact(value: Any) -> bytes:
    try:
        return orjson.dumps(value)
    except TypeError:  # orjson stops at 64-bit integers.
        return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def encode(event: Event) -> bytes:
    return compact(to_wire(event))


def rows_for(batch: Batch, *, pieces: bool) -> list[EventBatch]:
    return [
        EventBatch(
            turn_id=part.turn,
            seq=part.seq,
            last=part.last,
            events=b"\n".join(part.events).decode(),
            pieces=pieces,
        )
        for part in batch.split(_ROW_BYTES)
        if part.events
    ]


def pieces_since_last_step(turn: Turn) -> Batch:
    events: list[bytes] = []
    for row in EventBatch.objects.filter(turn=turn, last__gt=turn.seq).order_by("seq"):
        events += row.events.encode().split(b"\n")[turn.seq + len(events) + 1 - row.seq :]
    return Batch(turn.thread_id, turn.pk, turn.number, turn.seq + 1, events)


class Recorded(NamedTuple):
    after: Position
    batch: Batch
    runner: str  # The process that runs the turn now, if any.


# The ORM cannot join to a list of values, and an OR for each watcher would not scale.
# A turn's last row always matches, so that a reader who claims to be past it still learns of the end.
_READ = """
WITH wanted(place, thread, number, seq) AS (VALUES {places})
SELECT wanted.place, turn.id, turn.number, turn.runner, batch.seq, batch.events,
       turn.ended IS NOT NULL AND batch.last = turn.seq
FROM wanted
CROSS JOIN ai_turn turn
CROSS JOIN ai_eventbatch batch
WHERE turn.thread_id = wanted.thread AND turn.number BETWEEN wanted.number AND wanted.number + 32
  AND batch.turn_id = turn.id
  AND batch.last > CASE
    WHEN turn.number > wanted.number THEN 0
    WHEN turn.ended IS NOT NULL AND wanted.seq >= turn.seq THEN turn.seq - 1
    ELSE wanted.seq END
ORDER BY wanted.place, turn.number, batch.seq
LIMIT %s
"""


def read_after(positions: Sequence[Position]) -> tuple[list[Recorded], bool]:
    """The next batches after each position, in order, in one query, and whether the limit cut them short."""
    limit = len(positions) + _SPARE_ROWS
    places = ",".join(f"({place},%s,{at.number:d},{at.seq:d})" for place, at in enumerate(positions))
    with connection.cursor() as cursor:
        cursor.execute(_READ.format(places=places), [*(at.thread for at in positions), limit])
        rows = cursor.fetchall()
    found = [
        Recorded(
            positions[place],
            Batch(positions[place].thread, turn, number, seq, events.encode().split(b"\n"), bool(final)),
            runner,
        )
        for place, turn, number, runner, seq, events, final in rows
    ]
    return found, len(rows) == limit
