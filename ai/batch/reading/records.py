"""Splits text into lines, and lines into cells.

The `csv` module either misreads a stray quote silently or refuses harmless ones, and cannot read one column.
"""

import re
from collections.abc import Iterator
from typing import IO

from ai.batch.reading.common import MAX_COLUMNS, MAX_ROW_CHARACTERS, Cells
from ai.core.errors import Invalid, TooLarge

Lines = Iterator[tuple[int, str]]
FENCE = re.compile(r"```\w*\s*")
OPENING = re.compile(r' *"')
INSIDE = re.compile(r'(?:[^"]++|"")*+')


def lines(text: IO[str]) -> Lines:
    """Numbered lines from the start, with no line end, and no code fence around them all."""
    text.seek(0)
    number, fenced = 0, False
    line = text.readline(MAX_ROW_CHARACTERS + 1)
    while line:
        number += 1
        if len(line) > MAX_ROW_CHARACTERS:
            raise TooLarge(f"Line {number} is longer than the limit of {MAX_ROW_CHARACTERS:,} characters.")
        following = text.readline(MAX_ROW_CHARACTERS + 1)
        if number == 1:
            line = line.lstrip("\ufeff")
            fenced = bool(FENCE.fullmatch(line))
        if not following:
            line = line.removesuffix("\x1a")  # DOS's end of file.
        is_fence = fenced and (number == 1 or (line.strip() == "```" and not following.strip()))
        yield number, "" if is_fence else line.removesuffix("\n")
        line = following


def plain(source: Lines) -> Iterator[Cells]:
    return (Cells(number, [line], f"Line {number}") for number, line in source)


def split(source: Lines, delimiter: str) -> Iterator[Cells]:
    """Rows as a spreadsheet numbers them. With no delimiter, each row is one cell."""
    for row, (number, line) in enumerate(source, 1):
        place = f"Row {row}" if row == number else f"Row {row} (line {number})"
        if '"' in line:
            cells = _quoted_cells(line, source, delimiter, place)
        else:
            cells = line.split(delimiter) if delimiter else [line]
        if len(cells) > MAX_COLUMNS:
            if any(cell.strip() for cell in cells[MAX_COLUMNS:]):
                raise TooLarge(f"{place} has more than the limit of {MAX_COLUMNS:,} columns.")
            del cells[MAX_COLUMNS:]
        yield Cells(row, cells, place)


def _quoted_cells(line: str, source: Lines, delimiter: str, place: str) -> list[str]:
    cells: list[str] = []
    start = 0
    while start <= len(line):
        if opening := OPENING.match(line, start):
            cell, line, closed = _read_quoted(line, opening.end(), source, place)
            end = _cell_end(line, closed, delimiter)
            if line[closed:end].strip():
                if not _is_quotation(cell, line[closed:end], delimiter):
                    raise Invalid(
                        f"{place} has a quote that is not closed, or text after a closing quote. "
                        'Put the cell in quotes, and write each quote inside it twice: "say ""hi""".'
                    )
                cell = line[start:end]
        else:
            end = _cell_end(line, start, delimiter)
            cell = line[start:end]
        cells.append(cell)
        start = end + 1
    return cells


def _cell_end(line: str, start: int, delimiter: str) -> int:
    found = line.find(delimiter, start) if delimiter else -1
    return found if found >= 0 else len(line)


def _read_quoted(line: str, start: int, source: Lines, place: str) -> tuple[str, str, int]:
    """A quoted cell's text, the line on which it ends, and the position after its closing quote."""
    pieces, size = [], 0
    while True:
        inside = INSIDE.match(line, start)
        assert inside is not None
        pieces.append(inside[0])
        if inside.end() < len(line):
            return "\n".join(pieces).replace('""', '"'), line, inside.end() + 1
        size += len(line) + 1
        following = next(source, None)
        if following is None or size > MAX_ROW_CHARACTERS:
            raise Invalid(f"{place} opens a quote that is never closed. Close it, or remove it.")
        line, start = following[1], 0


def _is_quotation(inside: str, after: str, delimiter: str) -> bool:
    """Whether the cell is unquoted text that begins with a quotation: `"Hamlet" is by whom?`"""
    if "\n" in inside:
        return False
    return delimiter in ("", "\t") or (delimiter not in inside and '"' not in after)
