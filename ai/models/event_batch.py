"""The numbered events of each turn, kept so that a watcher can catch up from any point."""

from collections.abc import Sequence
from typing import NamedTuple

from django.db import connection, models
from django.utils import timezone

from ai.core.events import Batch, Position
from ai.models import prepared
from ai.models.chat import Turn

_SPARE_ROWS = 64
_ROW_BYTES = 64 * 1024


class EventBatch(models.Model):
    """Events `seq` to `last` of a turn. Rows may overlap: a reader skips the numbers that it has seen."""

    turn = models.ForeignKey(Turn, models.CASCADE, related_name="+", db_index=False)
    seq = models.PositiveIntegerField()
    last = models.PositiveIntegerField()
    events = models.TextField()  # One JSON object a line.
    pieces = models.BooleanField(default=False)  # Only deltas and reasoning, which are pruned.
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        default_permissions = ()
        indexes = (
            models.Index(fields=["turn", "last"], name="ai_batch_after"),
            models.Index(fields=["created"], condition=models.Q(pieces=True), name="ai_batch_prunable"),
        )

    def __str__(self) -> str:
        return f"Events {self.seq} to {self.last}"


def store(*, pieces: Sequence[Batch] = (), steps: Sequence[Batch] = ()) -> None:
    rows = [
        (part.turn, part.seq, part.last, b"\n".join(part.events).decode(), are_pieces)
        for batches, are_pieces in ((pieces, True), (steps, False))
        for batch in batches
        if batch.events
        for part in batch.split(_ROW_BYTES)
    ]
    prepared.insert_values(EventBatch, ("turn", "seq", "last", "events", "pieces"), rows, now="created")


def pieces_since_last_step(turn: Turn) -> Batch:
    events: list[bytes] = []
    for row in EventBatch.objects.filter(turn=turn, last__gt=turn.seq).order_by("seq"):
        events += row.events.encode().split(b"\n")[turn.seq + len(events) + 1 - row.seq :]
    return Batch(turn.thread_id, turn.pk, turn.number, turn.seq + 1, events)


class Recorded(NamedTuple):
    after: Position
    batch: Batch
    runner: str  # The worker that runs the turn now, if any.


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
    """The batches that follow each position, in order, and whether more are left. It is one query."""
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


def catch_up(at: Position) -> tuple[list[Batch], Position]:
    """The events after one position, each once, and the position after them. It is for readers who poll."""
    batches = []
    for _, batch, _ in read_after([at])[0]:
        if batch.number == at.number:
            batches.append(batch.after(at.seq))
            at = (
                Position(at.thread, at.number + 1, 0)
                if batch.final
                else at._replace(seq=max(at.seq, batch.last))
            )
    return batches, at
