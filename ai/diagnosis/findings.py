"""One thing that a check saw."""

from dataclasses import dataclass
from enum import Enum


class Level(Enum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"


@dataclass(frozen=True)
class Finding:
    level: Level
    seen: str
    fix: str = ""

    def __str__(self) -> str:
        return f"{self.seen} {self.fix}".strip()


def ok(seen: str) -> Finding:
    return Finding(Level.OK, seen)


def warning(seen: str, fix: str = "") -> Finding:
    return Finding(Level.WARNING, seen, fix)


def failed(seen: str, fix: str = "") -> Finding:
    return Finding(Level.FAILED, seen, fix)
