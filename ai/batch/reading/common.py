"""What a batch's readers share: the options, the limits, and the shape of a record."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from ai.files.common import MIB, Unreadable, quoted

MAX_FILE_BYTES = 100 * MIB
MAX_UNPACKED_BYTES = 200 * MIB
MAX_SPOOL_BYTES = 500 * MIB
MAX_ROWS = 1_000_000
MAX_LINES = 5_000_000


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


class Record(NamedTuple):
    place: str
    values: dict[str, Any]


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


def listed(names: Iterable[str]) -> str:
    shown = [quoted(name) for name in names]
    return ", ".join(shown[:30]) + (f" and {len(shown) - 30} more" if len(shown) > 30 else "")
