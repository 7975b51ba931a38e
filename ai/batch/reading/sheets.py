"""Chooses the sheet of a workbook that holds the prompts."""

import itertools
import re
from collections.abc import Iterator

from ai.batch.reading import table
from ai.batch.reading.common import MAX_UNPACKED_BYTES, Options, Record, fold, listed
from ai.batch.reading.header import SAMPLE_ROWS, is_one_column, is_usual_name, named_header
from ai.core.errors import Invalid
from ai.files.common import Cells, Note, quoted
from ai.files.workbook import Sheet, Workbook

NOTES = re.compile(r"read ?me|notes?|info|about|instructions|cover|help|legend")


def read_workbook(data: bytes, options: Options, wanted: frozenset[str], note: Note) -> Iterator[Record]:
    book = Workbook(data, MAX_UNPACKED_BYTES)
    sheet = _likeliest(book, wanted, note) if options.sheet is None else _named(book, options.sheet)
    return table.records(book.rows(sheet, note), wanted, options.header_row, note, delimited=False)


def _named(book: Workbook, name: str) -> Sheet:
    for sheet in book.sheets:
        if fold(sheet.title) == fold(name):
            return sheet
    if name.isdecimal() and 1 <= int(name) <= len(book.visible):
        return book.visible[int(name) - 1]
    raise Invalid(
        f"There is no sheet {quoted(name)}. The workbook has {listed(s.title for s in book.sheets)}."
    )


def _likeliest(book: Workbook, wanted: frozenset[str], note: Note) -> Sheet:
    if len(book.visible) == 1:
        return book.visible[0]
    samples = {sheet: sample for sheet in book.visible if (sample := _sample(book, sheet))}
    if not samples:
        raise Invalid("The workbook's visible sheets are empty.")
    fitting = _fitting(samples, wanted)
    if not fitting:
        headings = "; ".join(
            f"{quoted(s.title)} begins with {listed(rows[0].filled)}" for s, rows in samples.items()
        )
        raise Invalid(
            f"No sheet has the column {listed(sorted(wanted))}: {headings}. Use --sheet or --column."
        )
    if others := [sheet.title for sheet in samples if sheet != fitting[0]]:
        note(f"Reading the sheet {quoted(fitting[0].title)}, not {listed(others)}. See --sheet.")
    return fitting[0]


def _fitting(samples: dict[Sheet, list[Cells]], wanted: frozenset[str]) -> list[Sheet]:
    if named := [sheet for sheet, rows in samples.items() if named_header(rows, wanted) is not None]:
        return named
    tables = [s for s, rows in samples.items() if len(rows) > 1 and not NOTES.fullmatch(fold(s.title))]
    if len(samples) == 1 or len(tables) == 1:
        return tables or list(samples)
    return [s for s in tables if is_one_column(samples[s]) and is_usual_name(samples[s][0].filled[0])]


def _sample(book: Workbook, sheet: Sheet) -> list[Cells]:
    return list(itertools.islice(table.non_empty(book.rows(sheet, lambda _: None)), SAMPLE_ROWS))
