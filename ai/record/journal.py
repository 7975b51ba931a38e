"""A running turn's hand on the record: pieces go out at once, and steps only once they are committed."""

from collections.abc import Callable
from typing import Concatenate, ParamSpec

import orjson

from ai import db
from ai.models import Turn, quick
from ai.models.ids import new_id
from ai.record.announcing import announce
from ai.record.batches import Batch
from ai.record.step import Step

P = ParamSpec("P")

_PIECES = {"delta": b'{"type":"delta","text":%b}', "reasoning": b'{"type":"reasoning","text":%b}'}


class TurnLost(Exception):
    """This process no longer runs the turn: it was closed or deleted meanwhile."""


class Journal:
    def __init__(self, turn: Turn, publish: Callable[[Batch], None]) -> None:
        self.turn = turn  # As of the last step.
        self._runner = turn.runner
        self._publish = publish
        self._seq = turn.seq
        self._unrecorded: list[bytes] = []

    def piece(self, type: str, text: str) -> None:
        """The hot path: no query, no thread, and nothing that grows with the answer."""
        # Copied into bytes of its own size: what orjson returns holds on to kilobytes.
        turn, event = self.turn, _PIECES[type] % orjson.dumps(text)
        self._seq += 1
        self._unrecorded.append(event)
        self._publish(Batch(turn.thread_id, turn.id, turn.number, self._seq, [event]))

    def unrecorded(self) -> Batch:
        turn, events = self.turn, self._unrecorded
        return Batch(turn.thread_id, turn.id, turn.number, self._seq - len(events) + 1, events[:])

    def recorded(self, last: int) -> None:
        del self._unrecorded[: max(0, len(self._unrecorded) - (self._seq - last))]

    async def commit(
        self, work: Callable[Concatenate[Step, P], None], *args: P.args, **kwargs: P.kwargs
    ) -> None:
        """Runs `work` as one step, exactly once, waiting out a database that is away."""
        pieces, mark = self.unrecorded(), new_id()
        attempts: list[Step] = []

        def attempt() -> Step:
            turn = quick.first(Turn, pk=self.turn.pk, lock=True)
            if turn and turn.step == mark:  # The last attempt was committed, and only its answer was lost.
                return attempts[-1]
            if not turn or turn.runner != self._runner or turn.step != self.turn.step:
                raise TurnLost
            step = Step(turn, after=pieces.last)
            work(step, *args, **kwargs)
            step.change(step=mark)
            step.save(pieces)
            attempts.append(step)
            return step

        step = await db.until_done(lambda: db.write(attempt))
        self.turn, self._seq = step.turn, step.batch.last
        self._unrecorded.clear()
        if step.batch.events:
            self._publish(step.batch)
        announce(step)
