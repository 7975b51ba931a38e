"""What the reader of workbooks shares with a batch's readers of text: the shape of a row, and its limits."""

from collections.abc import Callable
from typing import NamedTuple

MIB = 1024 * 1024
MAX_ROW_CHARACTERS = 16_000_000
MAX_COLUMNS = 2_000

Note = Callable[[str], None]
"""Tells the user of a choice that was made for them."""


class Cells(NamedTuple):
    """One row of a grid, before its header is known."""

    number: int
    cells: list[str]
    place: str

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell.strip()]


class Unreadable(str):
    """A cell that may pass through to the output but must not become part of a prompt."""

    reason: str

    def __new__(cls, shown: str, reason: str) -> "Unreadable":
        cell = super().__new__(cls, shown)
        cell.reason = reason
        return cell


def quoted(text: str) -> str:
    """A short, printable excerpt for a message."""
    return repr(text if len(text) <= 60 else text[:59] + "…")
