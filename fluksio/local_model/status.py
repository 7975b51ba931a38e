"""Reports the embedded model's progress to the chat page and the terminal."""

import sys
from typing import Literal

from ai import embedded
from fluksio.local_model.machine import megabytes

State = Literal["downloading", "starting", "ready", "failed"]

_last_said: tuple[str, int] | None = None


def report(state: State, detail: str, done_bytes: int = 0, total_bytes: int = 0, preface: str = "") -> None:
    """The page shows only the latest report, so `preface` repeats what the terminal was told before."""
    global _last_said
    embedded.report(state, preface + detail, done_bytes, total_bytes)
    # The server logs to the same terminal, so print a line for each tenth instead of a progress bar.
    milestone = preface + detail, 10 * done_bytes // max(total_bytes, 1)
    if milestone != _last_said:
        _last_said = milestone
        say(f"{detail} {megabytes(done_bytes)} of {megabytes(total_bytes)}" if total_bytes else detail)


def clear() -> None:
    global _last_said
    _last_said = None
    embedded.report(None)


def say(sentence: str) -> None:
    print(f"Embedded model: {sentence}", file=sys.stderr, flush=True)
