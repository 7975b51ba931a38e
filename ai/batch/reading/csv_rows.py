"""Splits text into numbered lines, and lines into cells."""

import csv
import itertools
import re
from collections.abc import Iterator

from ai.batch.reading.common import MAX_COLUMNS, MAX_ROW_CHARACTERS, Cells
from ai.core.errors import Invalid, TooLarge

Lines = Iterator[tuple[int, str]]
# Text that merely begins with a quotation, as in `"Hamlet" is by whom?`, is not a quoted cell.
QUOTED_CELL = re.compile(r' *"(?![^"]*"(?!\w) *[^"\s])')


def lines(text: str) -> Lines:
    for number, line in enumerate(re.finditer(r"(?m)^.*", text), 1):
        if len(line[0]) > MAX_ROW_CHARACTERS:
            raise TooLarge(f"Line {number} is longer than the limit of {MAX_ROW_CHARACTERS:,} characters.")
        yield number, line[0]


def split(source: Lines, delimiter: str) -> Iterator[Cells]:
    """Rows as a spreadsheet numbers them. With no delimiter, each row is one cell."""
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    delimiter = delimiter or "\0"  # `csv` needs one, and decoded text has no NUL.
    for row, (number, line) in enumerate(source, 1):
        place = f"Row {row}" if row == number else f"Row {row} (line {number})"
        cells = line.split(delimiter)  # This keeps the spaces that tell a comma in prose from a delimiter.
        if '"' in line and any(map(QUOTED_CELL.match, cells)):
            cells = _quoted_row(itertools.chain([(number, line)], source), delimiter, place)
        if any(cell.strip() for cell in cells[MAX_COLUMNS:]):
            raise TooLarge(f"{place} has more than the limit of {MAX_COLUMNS:,} columns.")
        yield Cells(row, cells[:MAX_COLUMNS], place)


def _quoted_row(source: Lines, delimiter: str, place: str) -> list[str]:
    # Only strict reading reports a broken quote, but it also refuses spaces after a closing one.
    padding = re.compile(rf'(?<!")("(?:"")*+) +(?={re.escape(delimiter)}|$)')
    unpadded = (padding.sub(r"\1", line) + "\n" for _, line in source)
    try:
        return next(csv.reader(unpadded, delimiter=delimiter, skipinitialspace=delimiter != " ", strict=True))
    except csv.Error as error:
        if "field limit" in str(error):
            raise TooLarge(
                f"{place} has a cell of more than the limit of {MAX_ROW_CHARACTERS:,} characters, "
                "or a quote that is never closed."
            ) from None
        raise Invalid(
            f"{place} has a quote that is never closed, or text after a closing quote. "
            'Put the cell in quotes, and write each quote inside it twice: "say ""hi""".'
        ) from None
