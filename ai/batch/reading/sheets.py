"""Chooses a workbook's sheet, and reads its cells as the sheet shows them."""

import itertools
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from typing import IO
from xml.etree.ElementTree import Element, ParseError

from openpyxl.utils.cell import column_index_from_string
from openpyxl.utils.datetime import from_ISO8601, to_excel

from ai.batch.reading import table
from ai.batch.reading.common import (
    MAX_COLUMNS,
    MIB,
    Cells,
    Note,
    Options,
    Record,
    Unreadable,
    fold,
    listed,
    quoted,
)
from ai.batch.reading.header import SAMPLE_ROWS, is_one_column, is_usual_name, named_header
from ai.batch.reading.number_formats import show_number
from ai.batch.reading.workbook import Sheet, Workbook, text_of, unescaped
from ai.core.errors import Invalid, TooLarge

MERGE = re.compile(rb"mergeCell\s+ref=[\"']([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})[\"']")
NOTES = re.compile(r"read ?me|notes?|info|about|instructions|cover|help|legend")
DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    ParseError,
    LookupError,
    ValueError,
    RuntimeError,
    OSError,
)
UNCALCULATED = "its formula was never calculated. Open the workbook in a spreadsheet program and save it."


def read_workbook(file: IO[bytes], options: Options, wanted: frozenset[str], note: Note) -> Iterator[Record]:
    try:
        book = Workbook(file)
        sheet = _likeliest(book, wanted, note) if options.sheet is None else _named(book, options.sheet)
        yield from table.records(_grid(book, sheet, note), wanted, options.header_row, note, delimited=False)
    except DAMAGE as error:
        raise Invalid(f"The workbook is damaged ({error}). Open it and save it again.") from error


def _named(book: Workbook, name: str) -> Sheet:
    for sheet in book.sheets:
        if fold(sheet.name) == fold(name):
            return sheet
    visible = [sheet for sheet in book.sheets if not sheet.is_hidden]
    if name.isdecimal() and 1 <= int(name) <= len(visible):
        return visible[int(name) - 1]
    raise Invalid(
        f"There is no sheet {quoted(name)}. The workbook has {listed(s.name for s in book.sheets)}."
    )


def _likeliest(book: Workbook, wanted: frozenset[str], note: Note) -> Sheet:
    visible = [sheet for sheet in book.sheets if not sheet.is_hidden]
    if len(visible) == 1:
        return visible[0]
    samples = {sheet: sample for sheet in visible if (sample := _sample(book, sheet))}
    if not samples:
        raise Invalid("The workbook's visible sheets are empty.")
    fitting = _fitting(samples, wanted)
    if not fitting:
        headings = "; ".join(
            f"{quoted(s.name)} begins with {listed(rows[0].filled)}" for s, rows in samples.items()
        )
        raise Invalid(
            f"No sheet has the column {listed(sorted(wanted))}: {headings}. Use --sheet or --column."
        )
    if others := [sheet.name for sheet in samples if sheet != fitting[0]]:
        note(f"Reading the sheet {quoted(fitting[0].name)}, not {listed(others)}. See --sheet.")
    return fitting[0]


def _fitting(samples: dict[Sheet, list[Cells]], wanted: frozenset[str]) -> list[Sheet]:
    if named := [sheet for sheet, rows in samples.items() if named_header(rows, wanted) is not None]:
        return named
    tables = [s for s, rows in samples.items() if len(rows) > 1 and not NOTES.fullmatch(fold(s.name))]
    if len(samples) == 1 or len(tables) == 1:
        return tables or list(samples)
    return [s for s in tables if is_one_column(samples[s]) and is_usual_name(samples[s][0].filled[0])]


def _sample(book: Workbook, sheet: Sheet) -> list[Cells]:
    return list(itertools.islice(table.non_empty(_grid(book, sheet, lambda _: None)), SAMPLE_ROWS))


def _grid(book: Workbook, sheet: Sheet, note: Note) -> Iterator[Cells]:
    merges = _downward_merges(book, sheet)
    carried: dict[int, tuple[int, str]] = {}  # By column: a merged cell's last row and its text.
    number = hidden = uncalculated = 0
    for row in book.elements(sheet.part, "row"):
        number = int(row.get("r", number + 1))
        cells = _cells(book, row, number)
        if not cells:
            continue
        hidden += row.get("hidden") in ("1", "true")
        uncalculated += sum(
            isinstance(text, Unreadable) and text.reason == UNCALCULATED for text in cells.values()
        )
        carried = {column: merged for column, merged in carried.items() if merged[0] >= number}
        cells.update((column, text) for column, (_, text) in carried.items())
        carried.update(
            (column, (last, cells[column])) for column, last in merges.pop(number, []) if column in cells
        )
        yield Cells(number, [cells.get(column, "") for column in range(max(cells) + 1)], f"Row {number}")
    if hidden:
        note(f"Hidden or filtered rows are read too: there are {hidden:,}.")
    if uncalculated:
        note(f"Formulas that were never calculated are kept as text: there are {uncalculated:,}.")


def _downward_merges(book: Workbook, sheet: Sheet) -> dict[int, set[tuple[int, int]]]:
    """By first row, each merged cell's column and last row. The file lists them after all the rows."""
    merges = defaultdict(set)
    with book.open(sheet.part) as source:
        tail = b""
        while block := source.read(MIB):
            for letters, first, last in MERGE.findall(tail + block):
                if first != last:
                    merges[int(first)].add((column_index_from_string(letters.decode()) - 1, int(last)))
            tail = block[-64:]
    return merges


def _cells(book: Workbook, row: Element, number: int) -> dict[int, str]:
    cells, column = {}, -1
    for cell in row.findall("c"):
        letters = cell.get("r", "").rstrip("0123456789")
        column = column_index_from_string(letters) - 1 if letters else column + 1
        if text := _shown(book, cell):
            if column >= MAX_COLUMNS:
                raise TooLarge(f"Row {number} has more than the limit of {MAX_COLUMNS:,} columns.")
            cells[column] = text
    return cells


def _shown(book: Workbook, cell: Element) -> str:
    kind, value, formula = cell.get("t", "n"), cell.findtext("v"), cell.findtext("f")
    if kind == "inlineStr":
        return "".join(map(text_of, cell.findall("is")))
    if formula is not None and _is_uncalculated(book, kind, value):
        return Unreadable(f"={formula}", UNCALCULATED)
    if not value:
        return ""
    match kind:
        case "s":
            return book.strings[int(value)]
        case "str":
            return unescaped(value)
        case "b":
            return "TRUE" if value in ("1", "true") else "FALSE"
        case "e":
            return Unreadable(value, f"the cell shows the error {quoted(value)}. Mend it, or remove the row.")
    return _number(book, cell, value)


def _is_uncalculated(book: Workbook, kind: str, value: str | None) -> bool:
    """Libraries that write formulas leave no value, or a 0 and a request to calculate on opening."""
    return value is None or (kind == "n" and (not value or (value == "0" and book.awaits_calculation)))


def _number(book: Workbook, cell: Element, value: str) -> str:
    style = int(cell.get("s", 0))
    code = book.formats[style] if style < len(book.formats) else "General"
    try:
        if cell.get("t") != "d":
            return show_number(float(value), code, from_1904=book.from_1904)
        return value if code == "General" else show_number(to_excel(from_ISO8601(value)), code)
    except (ValueError, ArithmeticError):
        return Unreadable(value, f"{quoted(value)} cannot be shown in the cell's format {quoted(code)}.")
