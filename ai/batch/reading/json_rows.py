"""Reads JSON Lines and JSON documents a row at a time, so that a long array needs no more memory."""

import itertools
import json
import math
import re
from collections.abc import Iterator
from typing import IO, Any

from ai.batch.reading.common import MAX_ROW_CHARACTERS, Record, fold, quoted
from ai.batch.reading.header import is_usual_name
from ai.core.errors import Invalid, TooLarge
from ai.core.text import clean_json

BLOCK = 64 * 1024
BLANK = re.compile(r"[\s\ufeff\x1a\x1e]*")
FENCE = re.compile(r"```\w*")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, value in pairs:
        if values.setdefault(name, value) != value:
            raise ValueError(f"it has the field {quoted(name)} twice")
    return values


def _number(text: str) -> float | str:
    return number if math.isfinite(number := float(text)) else text


def _constant(text: str) -> str | None:
    """Python and pandas write NaN for a missing value."""
    return None if text == "NaN" else text


def _cause(error: json.JSONDecodeError) -> str:
    if error.doc.startswith(("//", "/*", "#"), error.pos):
        return "it has a comment"
    if error.doc.startswith(("}", "]"), error.pos) and error.doc[: error.pos].rstrip().endswith(","):
        return "it has a comma after the last item"
    return error.msg.removesuffix(" at")


DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_float=_number, parse_constant=_constant)


class Scanner:
    def __init__(self, text: IO[str]) -> None:
        text.seek(0)
        self.text, self.buffer, self.at, self.line = text, "", 0, 1

    def peek(self) -> str:
        """The next character that is not blank, or "" at the end."""
        while True:
            self._skip(BLANK)
            if self.at < len(self.buffer) or not self._read_more():
                return self.buffer[self.at : self.at + 1]

    def take(self, character: str) -> bool:
        found = self.peek() == character
        self.at += found
        return found

    def skip_fence(self) -> None:
        if self.peek() == "`":
            while len(self.buffer) - self.at < 16 and self._read_more():
                pass
            self._skip(FENCE)

    def value(self) -> tuple[int, Any]:
        """The next value, and the line on which it begins."""
        self.peek()
        line = self.line
        while True:
            try:
                value, end = DECODER.raw_decode(self.buffer, self.at)
                value = clean_json(value)
            except json.JSONDecodeError as error:
                self._go_on_or_refuse(error)
            except RecursionError:
                raise Invalid(f"Line {line} cannot be read: it is nested too deeply.") from None
            except ValueError as error:
                raise Invalid(f"Line {line} cannot be read: {str(error).rstrip('.')}.") from None
            else:
                self._move(end)
                return line, value

    def _go_on_or_refuse(self, error: json.JSONDecodeError) -> None:
        is_cut = error.msg.startswith("Unterminated string") or len(self.buffer) - error.pos < 16
        if is_cut and len(self.buffer) - self.at > MAX_ROW_CHARACTERS:
            raise TooLarge(
                f"Line {self.line} begins a value of more than the limit of {MAX_ROW_CHARACTERS:,} "
                "characters. Write the rows as JSON Lines, or as one bare array."
            )
        line = self.line + self.buffer.count("\n", self.at, error.pos)
        if not (is_cut and self._read_more()):
            where = "" if line == self.line else f", on line {line}"
            raise Invalid(f"Line {self.line} is not valid JSON: {_cause(error)}{where}.")

    def _skip(self, pattern: re.Pattern[str]) -> None:
        if match := pattern.match(self.buffer, self.at):
            self._move(match.end())

    def _move(self, to: int) -> None:
        self.line += self.buffer.count("\n", self.at, to)
        self.at = to

    def _read_more(self) -> bool:
        more = self.text.read(max(BLOCK, len(self.buffer) - self.at))  # Doubling keeps a long value linear.
        self.buffer, self.at = self.buffer[self.at :] + more, 0
        return bool(more)


def read_json(text: IO[str], wanted: frozenset[str]) -> Iterator[Record]:
    for place, value in _items(Scanner(text), wanted):
        if isinstance(value, str):
            value = {"prompt": value}
        if not isinstance(value, dict):
            raise Invalid(f'{place} is not an object or a string. Write it as {{"prompt": "..."}}.')
        if not all(map(_is_blank, value.values())):
            yield Record(place, value)


def is_json(text: IO[str], wanted: frozenset[str]) -> bool:
    """Whether a file by another name begins with JSON rows. Lines of other JSON may well be prompts."""
    scanner = Scanner(text)
    try:
        scanner.skip_fence()
        if scanner.take("["):
            if scanner.peek() != '"':
                return scanner.peek() == "{"
            return all(isinstance(value, str) for _, value in _items(Scanner(text), wanted))
        if scanner.peek() != "{":
            return False
        value = scanner.value()[1]
        return _holds(value, wanted) or (not scanner.peek() and bool(_unwrapped(value, wanted)))
    except Invalid:
        return bool(re.match(r'\{\s*"(?i:prompt)"\s*:', scanner.buffer[scanner.at :]))


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _holds(value: dict[str, Any], wanted: frozenset[str]) -> bool:
    return wanted <= set(map(fold, value))


def _items(scanner: Scanner, wanted: frozenset[str]) -> Iterator[tuple[str, Any]]:
    scanner.skip_fence()
    if scanner.take("["):
        yield from _array(scanner)
        scanner.skip_fence()
        if scanner.peek():
            raise Invalid(f"Line {scanner.line} goes on after the array's end. Give one array of rows.")
        return
    is_first = True
    while scanner.peek():
        line, value = scanner.value()
        scanner.take(",")
        scanner.skip_fence()
        is_alone = is_first and isinstance(value, dict) and not scanner.peek()
        if is_alone and (rows := _unwrapped(value, wanted)):
            yield from ((f"Item {number}", row) for number, row in enumerate(rows, 1))
        else:
            yield f"Line {line}", value
        is_first = False


def _array(scanner: Scanner) -> Iterator[tuple[str, Any]]:
    for number in itertools.count(1):
        if scanner.take("]"):
            return
        line, value = scanner.value()
        yield f"Item {number} (line {line})", value
        if not scanner.take(",") and scanner.peek() != "]":
            raise Invalid(f"Line {scanner.line} is not valid JSON: ',' or ']' must follow item {number}.")


def _unwrapped(document: dict[str, Any], wanted: frozenset[str]) -> list[Any]:
    """The rows of `{"rows": [...]}`, or of a document that goes column by column, as pandas writes it."""
    lists = {name: value for name, value in document.items() if isinstance(value, list)}
    if not _holds(document, wanted):
        if len(lists) != 1:
            return []
        ((name, rows),) = lists.items()
        is_rows = len(document) == 1 or is_usual_name(name) or all(isinstance(row, dict) for row in rows)
        return rows if is_rows else []
    columns = [_column(value) for value in document.values()]
    if not all(columns) or len(set(map(len, columns))) > 1:
        return []
    return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]


def _column(value: Any) -> list[Any]:
    """A list, or an object whose keys are row numbers."""
    if isinstance(value, dict) and all(key.isdecimal() for key in value):
        return [value[key] for key in sorted(value, key=lambda key: (len(key), key))]
    return value if isinstance(value, list) else []
