"""What the readers share: the options, the limits, and the shape of a row."""

import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

MIB = 1024 * 1024
MAX_FILE_BYTES = 100 * MIB
MAX_UNPACKED_BYTES = 200 * MIB
MAX_SPOOL_BYTES = 500 * MIB
MAX_ROW_CHARACTERS = 16_000_000
MAX_ROWS = 1_000_000
MAX_LINES = 5_000_000
MAX_COLUMNS = 2_000

Note = Callable[[str], None]
"""Tells the user of a choice that was made for them."""


@dataclass(frozen=True, kw_only=True)
class Options:
    column: str | None = None
    template: str | None = None
    files: str | None = None  # The column that names each row's files.
    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None  # "" is none: one column.
    sheet: str | None = None
    header_row: int | None = None  # 0 is none.
    skip_empty: bool = False


class Cells(NamedTuple):
    """One row of a grid, before its header is known."""

    number: int
    cells: list[str]
    place: str

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell.strip()]


class Record(NamedTuple):
    place: str
    values: dict[str, Any]


class Unreadable(str):
    """A cell that may pass through to the output but must not become part of a prompt."""

    reason: str

    def __new__(cls, shown: str, reason: str) -> "Unreadable":
        cell = super().__new__(cls, shown)
        cell.reason = reason
        return cell


def tidy(text: str) -> str:
    """Remove the differences that come from where a text was saved."""
    if isinstance(text, Unreadable):
        return text
    text = text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", text).strip().lstrip("\ufeff")


def fold(name: str) -> str:
    """The form in which column names are compared."""
    plain = unicodedata.normalize("NFKC", name).replace("\ufeff", "").replace("\u200b", "")
    return " ".join(plain.casefold().split()).removesuffix(":")


def quoted(text: str) -> str:
    """A short, printable excerpt for a message."""
    return repr(text if len(text) <= 60 else text[:59] + "…")


def listed(names: Iterable[str]) -> str:
    shown = [quoted(name) for name in names]
    return ", ".join(shown[:30]) + (f" and {len(shown) - 30} more" if len(shown) > 30 else "")
