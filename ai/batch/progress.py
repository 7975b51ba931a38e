"""What the user sees on standard error: a bar on a terminal, and plain lines anywhere else."""

import re
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import IO

from django.urls import NoReverseMatch, reverse
from rich.console import Console, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from ai.batch.reading.rows import Row
from ai.batch.store import Result, Tally

MOST_FAILURES_SHOWN = MOST_NOTICES_SHOWN = 10
SECONDS_BETWEEN_LINES = 30
RATE_WINDOW_TICKS = 30  # Ticks come a second apart.
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Replaces control characters, which a terminal would obey in a provider's or a file's text."""
    return CONTROL.sub(" ", text)


def link(thread: str) -> str:
    try:
        return f"{reverse('ai:chat')}?thread={thread}"
    except NoReverseMatch:
        return f"thread {thread}"


class Progress:
    def __init__(self, stream: IO[str]) -> None:
        self.is_terminal = stream.isatty()
        self._console = Console(file=stream, force_terminal=self.is_terminal, soft_wrap=True)
        self._total, self._tally = 0, Tally()
        self._began = self._last_line = time.monotonic()
        self._history: deque[tuple[float, int]] = deque(maxlen=RATE_WINDOW_TICKS)
        self._held_for = 0.0
        self._failures = self._noticed = 0

    def say(self, message: str, style: str = "") -> None:
        self._console.print(Text(printable(message), style))

    @contextmanager
    def showing(self, total: int, tally: Tally) -> Iterator[None]:
        self._total, self._tally = total, tally
        self._began = self._last_line = time.monotonic()
        self._history.append((self._began, self._done))
        if not self.is_terminal:
            yield
            return
        with Live(console=self._console, get_renderable=self._bar, transient=True, redirect_stdout=False):
            yield

    def tick(self, held_for: float) -> None:
        now = time.monotonic()
        self._history.append((now, self._done))
        if held_for > max(self._held_for, 5):
            self.say(f"The provider asks for a pause. All rows wait {_duration(held_for)}.", "yellow")
        self._held_for = held_for
        if not self.is_terminal and now - self._last_line >= SECONDS_BETWEEN_LINES:
            self._last_line = now
            self.say(self._figures().plain)

    def failed(self, row: Row, result: Result) -> None:
        self._failures += 1
        if self._failures <= MOST_FAILURES_SHOWN:
            where = f" ({link(result.thread)})" if result.thread else ""
            self.say(f"{row.place}: {result.error[:300] or result.status}{where}", "red")
        elif self._failures == MOST_FAILURES_SHOWN + 1:
            self.say("Further failures are only in the output's error column.", "red")

    def noticed(self, row: Row, result: Result) -> None:
        self._noticed += 1
        if self._noticed <= MOST_NOTICES_SHOWN:
            self.say(f"{row.place}: {' '.join(result.notices)}", "yellow")

    def waiting(self, thread: str) -> None:
        self.say(f"A row waits for your decision at {link(thread)}", "yellow")

    def summarise(self, tally: Tally) -> None:
        if self._noticed > MOST_NOTICES_SHOWN:
            self.say(f"{self._noticed - MOST_NOTICES_SHOWN:,} more rows had notices.", "yellow")
        left = self._total - tally.completed - tally.failed
        parts = [f"{tally.completed:,} of {self._total:,} rows completed"]
        parts += [f"{n:,} {state}" for n, state in [(tally.failed, "failed"), (left, "unfinished")] if n]
        style = "bold green" if tally.completed == self._total else "bold yellow"
        self.say(
            f"{', '.join(parts)}. {tally.tokens:,} tokens, {_duration(time.monotonic() - self._began)}.",
            style,
        )

    @property
    def _done(self) -> int:
        return self._tally.completed + self._tally.failed

    def _figures(self) -> Text:
        since, done_then = self._history[0]
        rate = (self._done - done_then) / max(time.monotonic() - since, 0.001)
        speed = f"{rate:.1f} rows/s" if rate >= 0.5 else f"{rate * 60:.0f} rows/min"
        left = _duration((self._total - self._done) / rate) if rate else "-:--:--"
        return Text.assemble(
            (f"{self._done:,}/{self._total:,}", "bold"),
            ("  rate limited", "yellow") if self._held_for else f"  {speed}",
            f"  {left} left  ",
            (f"{self._tally.failed:,} failed", "red" if self._tally.failed else ""),
            f"  {self._tally.tokens:,} tokens",
        )

    def _bar(self) -> RenderableType:
        line = Table.grid(padding=(0, 1), expand=True)
        line.width = self._console.width - 3  # Room for ^C, which would otherwise wrap the line.
        line.add_column(ratio=1)
        line.add_column(no_wrap=True)
        line.add_row(ProgressBar(self._total, self._done), self._figures())
        return line


def _duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
