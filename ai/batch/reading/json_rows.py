"""Reads rows from JSON Lines and from JSON documents."""

import contextlib
import itertools
import json
import math
import re
from collections.abc import Iterator
from typing import Any

from ai.batch.reading.common import Record, fold
from ai.batch.reading.header import is_usual_name
from ai.core.errors import Invalid, TooLarge
from ai.core.text import clean_json
from ai.files.common import MAX_ROW_CHARACTERS, quoted

NOT_BLANK = re.compile(r"[^\s\ufeff\x1a]|\Z")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """`json` would keep the last of two fields with one name, in silence."""
    values: dict[str, Any] = {}
    for name, value in pairs:
        if values.setdefault(name, value) != value:
            raise ValueError(f"it has the field {quoted(name)} twice")
    return values


def _number(text: str) -> float | str:
    """A number too large for a float stays text, since the output cannot hold an infinity."""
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


class Cursor:
    """Decodes one value at a time, so that each row knows its line and a long array is never held whole."""

    def __init__(self, text: str) -> None:
        self.text, self.position, self.line = text, 0, 1
        self._window, self._window_start = "", 0
        self._move_to(0)

    @property
    def is_at_end(self) -> bool:
        return self.position == len(self.text)

    def take(self, character: str) -> bool:
        if found := self.text.startswith(character, self.position):
            self._move_to(self.position + 1)
        return found

    def value(self) -> Any:
        try:
            value, length = self._decode()
            value = clean_json(value)
        except RecursionError:
            raise Invalid(f"Line {self.line} cannot be read: it is nested too deeply.") from None
        except ValueError as error:
            raise Invalid(f"Line {self.line} cannot be read: {str(error).rstrip('.')}.") from None
        self._move_to(self.position + length)
        return value

    def _decode(self) -> tuple[Any, int]:
        # `json` sees only a window of the text, so that it never builds a value far past the limit.
        if not self._window or self.position - self._window_start > MAX_ROW_CHARACTERS // 2:
            self._window_start = self.position
            self._window = self.text[self.position : self.position + 2 * MAX_ROW_CHARACTERS]
        start = self.position - self._window_start
        try:
            value, end = DECODER.raw_decode(self._window, start)
        except json.JSONDecodeError as error:
            self._check_length((len(error.doc) if "Unterminated" in error.msg else error.pos) - start)
            line = self.line + error.doc.count("\n", start, error.pos)
            where = "" if line == self.line else f", on line {line}"
            raise Invalid(f"Line {self.line} is not valid JSON: {_cause(error)}{where}.") from None
        self._check_length(end - start)
        return value, end - start

    def _check_length(self, length: int) -> None:
        if length > MAX_ROW_CHARACTERS:
            raise TooLarge(
                f"Line {self.line} begins a value of more than the limit of {MAX_ROW_CHARACTERS:,} "
                "characters. Write the rows as JSON Lines, or as one bare array."
            )

    def _move_to(self, position: int) -> None:
        end = next(NOT_BLANK.finditer(self.text, position)).start()
        self.line += self.text.count("\n", self.position, end)
        self.position = end


def read_json(text: str, wanted: frozenset[str]) -> Iterator[Record]:
    cursor = Cursor(text)
    for place, value in _array_items(cursor) if cursor.take("[") else _top_level_items(cursor, wanted):
        if isinstance(value, str):
            value = {"prompt": value}
        if not isinstance(value, dict):
            raise Invalid(f'{place} is not an object or a string. Write it as {{"prompt": "..."}}.')
        if not all(map(_is_blank, value.values())):
            yield Record(place, value)


def is_json(text: str, wanted: frozenset[str]) -> bool:
    """Whether a file by another name begins with JSON rows. Lines of other JSON may well be prompts."""
    if re.match(r'\s*(\[\s*\{|\{\s*"(?i:prompt)"\s*:)', text):
        return True
    cursor = Cursor(text)
    with contextlib.suppress(Invalid):
        if re.match(r'\s*\[\s*"', text) and cursor.take("["):
            return all(isinstance(value, str) for _, value in _array_items(cursor))
        if re.match(r"\s*\{", text):
            value = cursor.value()
            return _holds(value, wanted) or (cursor.is_at_end and bool(_unwrapped(value, wanted)))
    return False


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _holds(value: dict[str, Any], wanted: frozenset[str]) -> bool:
    return wanted <= set(map(fold, value))


def _top_level_items(cursor: Cursor, wanted: frozenset[str]) -> Iterator[tuple[str, Any]]:
    start = cursor.position
    while not cursor.is_at_end:
        is_first, line, value = cursor.position == start, cursor.line, cursor.value()
        cursor.take(",")
        if is_first and cursor.is_at_end and isinstance(value, dict) and (rows := _unwrapped(value, wanted)):
            yield from ((f"Item {number}", row) for number, row in enumerate(rows, 1))
        else:
            yield f"Line {line}", value


def _array_items(cursor: Cursor) -> Iterator[tuple[str, Any]]:
    for number in itertools.count(1):
        if cursor.take("]"):
            break
        yield f"Item {number} (line {cursor.line})", cursor.value()
        if not cursor.take(",") and not cursor.text.startswith("]", cursor.position):
            raise Invalid(f"Line {cursor.line} is not valid JSON: ',' or ']' must follow item {number}.")
    if not cursor.is_at_end:
        raise Invalid(f"Line {cursor.line} goes on after the array's end. Give one array of rows.")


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
