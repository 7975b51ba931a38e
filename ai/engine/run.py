"""A turn while this worker runs it. Its pieces go out at once, and its steps once they are committed."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import asynccontextmanager
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from typing import Concatenate, Literal, NamedTuple, ParamSpec, Protocol

import orjson

from ai import conf
from ai.core.events import Batch
from ai.core.parts import NotePart
from ai.core.text import new_id
from ai.engine import announcing
from ai.engine.record import Round, TurnStep
from ai.engine.watching import Hub
from ai.models import Choice, Thread, Turn, db, prepared
from ai.providers.interface import Piece
from ai.tools.offering import Offer
from ai.tools.threads import Threads

P = ParamSpec("P")

MOST_BAD_ROUNDS = 2  # How often the model is asked again after a round in which it called tools wrongly.
_PIECES = {"text": b'{"type":"delta","text":%b}', "reasoning": b'{"type":"reasoning","text":%b}'}


class Admitted(NamedTuple):
    """What admission has just read and checked, so that the first round need not read it again."""

    offered: list[Choice]
    thread: Thread


class Pace(Protocol):
    """Lets many turns share what one of them learns of a rate limit."""

    async def wait(self) -> None: ...

    def slow_down(self, seconds: float) -> None: ...


class Interrupted(Exception):
    """The user stopped the turn, or the process is ending."""


class Failure(Exception):
    """The turn cannot go on. The text is for its user, and `cause` for the admin's statistics."""

    def __init__(self, cause: str, detail: str) -> None:
        super().__init__(detail)
        self.cause = cause


class TurnLost(Exception):
    """This worker no longer runs the turn, since it was taken over, closed or deleted meanwhile."""


@dataclass
class Notes:
    """What steers the next round and is not in the messages. Each step stores it, for the next worker."""

    fallbacks_used: int = 0
    retrying: str = ""  # The kind of failure after which this round's request is being repeated.
    misfit: str = ""  # Why the last answer did not fit the output schema.
    unreadable: str = ""  # Why the last answer's call could not be read.
    bad_rounds: int = 0  # Rounds in a row that had no call that could be made.
    repeated: list[str] = field(default_factory=list)  # The tools whose calls the model has repeated.
    reads_only: bool = False  # The model that made the last calls gets only tools that read.
    due: str = ""  # The tool that a constrained model must call next, since a read took its place.


_NO_NOTES = asdict(Notes())


class Run:
    """Lasts from a worker's claim until the turn ends, waits for a decision, or is handed over."""

    task: "asyncio.Task[None]"

    def __init__(self, turn: Turn, hub: Hub, *, is_new: bool, pace: Pace | None = None) -> None:
        self.turn = turn  # As of the last step.
        self.pace = pace
        self.answer: Round | None = None  # The round that is streaming, until it is recorded.
        self.interruption: Literal["stop", "shutdown"] | None = None
        self.notes = Notes(**deepcopy(turn.notes or {}))
        self.offer: Offer | None = None
        self.threads = Threads(reuse=True)  # For its tool calls.
        # The calls of its earlier rounds. None if there may be more in the record.
        self.made: set[Hashable] | None = set() if is_new and not turn.is_retry else None
        self.round_notes: list[NotePart] = []  # What the prompt that was built last tells the model.
        self.notices: list[str] = []  # What the user should know that it lacks.
        self._hub, self._worker_id, self._seq = hub, turn.runner, turn.seq
        self._place = turn.thread_id, turn.id, turn.number
        self._unrecorded: list[bytes] = []
        self._began = time.monotonic() if is_new else None  # Cleared once the first piece is out.
        self._scope: asyncio.Timeout | None = None

    @property
    def must_answer(self) -> bool:
        """The next round is the last."""
        return self.notes.bad_rounds > MOST_BAD_ROUNDS or self.rounds_left <= 1

    @property
    def rounds_left(self) -> int:
        return conf.current().max_rounds - (self.turn.rounds - self.turn.steered_at)

    def show(self, pieces: list[Piece]) -> None:
        """Runs for every read, so it uses no query, no thread, and nothing that grows with the answer."""
        # `%` copies the bytes. orjson's own result would keep a buffer of several kilobytes alive.
        events = [_PIECES[piece.type] % orjson.dumps(piece.text) for piece in pieces]
        batch = Batch(*self._place, self._seq + 1, events)
        self._seq += len(events)
        self._unrecorded += events
        self._hub.publish(batch)
        if self._began:
            announcing.first_piece_seconds.observe(time.monotonic() - self._began)
            self._began = None

    def unrecorded(self) -> Batch:
        return Batch(*self._place, self._seq - len(self._unrecorded) + 1, self._unrecorded[:])

    def recorded(self, last: int) -> None:
        del self._unrecorded[: max(0, len(self._unrecorded) - (self._seq - last))]

    async def commit(
        self, work: Callable[Concatenate[TurnStep, P], None], *args: P.args, **kwargs: P.kwargs
    ) -> None:
        """Runs `work` as one step, exactly once. If the database is away, it waits for it."""
        pieces, mark, notes = self.unrecorded(), new_id(), dict(vars(self.notes))
        attempts: list[TurnStep] = []

        def attempt() -> TurnStep:
            turn = prepared.first(Turn, pk=self.turn.pk, lock=True)
            if turn and turn.step == mark:  # The last attempt went through, but we were not told.
                return attempts[-1]
            if not turn or turn.runner != self._worker_id or turn.step != self.turn.step:
                raise TurnLost
            step = TurnStep(turn, after=pieces.last)
            if notes != (turn.notes or _NO_NOTES):
                step.change(notes=notes)
            work(step, *args, **kwargs)
            step.change(step=mark)
            step.save(pieces)
            attempts.append(step)
            return step

        step = await db.until_done(lambda: db.write(attempt))
        self.turn, self._seq = step.turn, step.batch.last
        self._unrecorded.clear()
        publish(step, self._hub)

    def interrupt(self, reason: Literal["stop", "shutdown"]) -> None:
        if self.interruption is None:
            self.interruption = reason
            if self._scope:
                self._scope.reschedule(0)

    def check(self) -> None:
        if self.turn.stop_requested:
            self.interrupt("stop")
        if self.interruption:
            raise Interrupted

    @asynccontextmanager
    async def interruptible(self) -> AsyncIterator[None]:
        """Wraps a wait that an interruption may cut short. A commit or a tool always runs to its end."""
        self.check()
        try:
            async with asyncio.timeout(None) as self._scope:
                yield
        except TimeoutError:
            self.check()
            raise
        finally:
            self._scope = None


def publish(step: TurnStep, hub: Hub) -> None:
    """Tells everyone of a step that was committed."""
    if step.batch.events:
        hub.publish(step.batch)
    announcing.announce(step)
