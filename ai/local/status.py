"""How far the embedded model is, for the page that polls and for the terminal."""

import sys
from typing import Literal, TypedDict

State = Literal["downloading", "starting", "ready", "failed"]


class Progress(TypedDict):
    state: State
    detail: str
    done_bytes: int
    total_bytes: int


_current: Progress | None = None


def progress() -> Progress | None:
    """What this process's embedded model is doing, or None when it has none."""
    return _current


def report(state: State, detail: str, done_bytes: int = 0, total_bytes: int = 0, preface: str = "") -> None:
    """The page shows only the latest report, so `preface` repeats what the terminal was told before."""
    global _current
    before = _current
    _current = Progress(state=state, detail=preface + detail, done_bytes=done_bytes, total_bytes=total_bytes)
    if before is None or _milestone(before) != _milestone(_current):
        say(f"{detail} {megabytes(done_bytes)} of {megabytes(total_bytes)}" if total_bytes else detail)


def clear() -> None:
    global _current
    _current = None


def say(sentence: str) -> None:
    print(f"Embedded model: {sentence}", file=sys.stderr, flush=True)


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.0f} MB"


def _milestone(step: Progress) -> tuple[str, int]:
    """The terminal is shared with the server's log, so a download gets a line a tenth and no bar."""
    return step["detail"], 10 * step["done_bytes"] // max(step["total_bytes"], 1)
