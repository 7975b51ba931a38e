"""One process's stretch of a turn: from its start or a decision, to its end or its next wait."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Literal, Protocol

from ai import conf
from ai.record.journal import Journal
from ai.record.rounds import Answer
from ai.steps.crowding import Crowding

MOST_BOTCHED = 2  # How often a botched call is asked for again.


class Pace(Protocol):
    """Lets many turns share what one of them learns of a rate limit."""

    async def wait(self) -> None: ...

    def slow_down(self, seconds: float) -> None: ...


class Interrupted(Exception):
    pass


class Failure(Exception):
    """The turn cannot go on. The text is for its user, and `cause` for the admin's statistics."""

    def __init__(self, cause: str, detail: str) -> None:
        super().__init__(detail)
        self.cause = cause


@dataclass
class Run:
    journal: Journal
    crowding: Crowding
    pace: Pace | None = None
    answer: Answer | None = None  # The answer that is streaming, until it is recorded.
    interruption: Literal["stop", "shutdown"] | None = None
    began: float | None = field(default_factory=time.monotonic)  # None once the first piece is out.
    fallbacks_used: int = 0
    briefing: list[str] | None = None
    correction: str = ""  # Why the last answer did not fit the output schema.
    unreadable: str = ""  # Why the last answer's call could not be read.
    botched: int = 0  # Answers in a row with no call that could be made.
    offered: list[str] = field(default_factory=list)  # The tools that the last answer could call.
    repeated: set[str] = field(default_factory=set)  # Tools whose calls it has repeated.
    due: str = ""  # The tool for which a constrained model was just led to read.
    _scope: asyncio.Timeout | None = None

    @property
    def must_answer(self) -> bool:
        """The next round is the last."""
        return self.botched > MOST_BOTCHED or self.journal.turn.rounds + 1 >= conf.current().max_rounds

    def interrupt(self, reason: Literal["stop", "shutdown"]) -> None:
        if self.interruption is None:
            self.interruption = reason
            if self._scope:
                self._scope.reschedule(0)

    def check(self) -> None:
        if self.journal.turn.stop_requested:
            self.interrupt("stop")
        if self.interruption:
            raise Interrupted

    @asynccontextmanager
    async def interruptible(self) -> AsyncIterator[None]:
        """For waits that may be cut short. A commit or a tool that has begun always finishes."""
        self.check()
        try:
            async with asyncio.timeout(None) as self._scope:
                yield
        except TimeoutError:
            self.check()
            raise
        finally:
            self._scope = None
