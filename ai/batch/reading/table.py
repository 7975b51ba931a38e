"""Turns a grid of cells into records with named values, and leaves out what is not data."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ai.batch.reading.common import Record, fold, tidy
from ai.batch.reading.header import SAMPLE_ROWS, find_header, is_one_column
from ai.core.errors import Invalid
from ai.files.common import Cells, Note, quoted

TOTAL = re.compile(r"(grand |sub)?totals?|sum|summe|gesamt|totale|totaal|итого|合计|合計")
UNIT = re.compile(r"\D{1,5}|[(\[]\D{1,20}[)\]]")
AMOUNT = re.compile(r"\W*\d[\d\W]*")
DECIMALS = re.compile(r"[.,](\d\d?)\D*$")


def non_empty(grid: Iterator[Cells]) -> Iterator[Cells]:
    return (row for row in grid if any(map(tidy, row.cells)))


def records(
    grid: Iterator[Cells], wanted: frozenset[str], header_row: int | None, note: Note, *, delimited: bool
) -> Iterator[Record]:
    """`delimited` says that the cells were split from text, where a stray delimiter shifts them."""
    header, rows = _take_header(non_empty(grid), wanted, header_row, note)
    names = _names(header, wanted) if header else {}
    first_short = None
    for row in data_rows(rows, header, wanted, note):
        if header is None:
            names = _names_without_header(row)
        elif delimited:
            _refuse_shifted(row, header)
            if first_short is None and len(row.cells) <= max(names):
                first_short = row.place
        yield Record(row.place, _values(row, names))
    if first_short:
        note(f"{first_short} is the first with fewer cells than the header; those missing are read as empty.")


def _take_header(
    rows: Iterator[Cells], wanted: frozenset[str], header_row: int | None, note: Note
) -> tuple[Cells | None, Iterator[Cells]]:
    if header_row == 0:
        return None, rows
    if header_row is not None:
        header = next((row for row in rows if row.number >= header_row), None)
        if header is None or header.number != header_row:
            raise Invalid(f"Row {header_row} is empty, so it cannot be the header. Check --header-row.")
        return header, rows
    sample = list(itertools.islice(rows, SAMPLE_ROWS))
    if not sample:
        return None, rows
    index = find_header(sample, wanted)
    first = f"{sample[0].place} ({quoted(sample[0].filled[0])})"
    if index is None:
        note(f"{first} is read as a prompt. If it is the column's name, use --header-row {sample[0].number}.")
        return None, itertools.chain(sample, rows)
    if index:
        note(f"The header is row {sample[index].number}; what stands above it is left out. See --header-row.")
    elif is_one_column(sample) and fold(sample[0].filled[0]) not in wanted:
        note(f"{first} is read as the column's name. If it is a prompt, use --header-row 0.")
    return sample[index], itertools.chain(sample[index + 1 :], rows)


def _names(header: Cells, wanted: frozenset[str]) -> dict[int, str]:
    """The named columns by position. A name that is there twice gets a number."""
    given = {index: tidy(cell) for index, cell in enumerate(header.cells) if tidy(cell)}
    taken, names = set(given.values()), dict[str, int]()
    for index, name in given.items():
        if name in names:
            if fold(name) in wanted:
                raise Invalid(f"{header.place} has two columns named {quoted(name)}. Rename one of them.")
            name = next(free for n in itertools.count(2) if (free := f"{name}_{n}") not in taken)
            taken.add(name)
        names[str(name)] = index
    return {index: name for name, index in names.items()}


def _names_without_header(row: Cells) -> dict[int, str]:
    filled = [index for index, cell in enumerate(row.cells) if tidy(cell)]
    return {filled[0]: "prompt"} if len(filled) == 1 else {}


def _values(row: Cells, names: dict[int, str]) -> dict[str, str]:
    values, taken = {}, set(names.values())
    for index in range(max(len(row.cells), max(names, default=0) + 1)):
        cell = tidy(row.cells[index]) if index < len(row.cells) else ""
        if index in names:
            values[names[index]] = cell
        elif cell:
            name = f"column_{index + 1}"
            while name in taken:
                name += "_"
            values[name] = cell
    return values


def _refuse_shifted(row: Cells, header: Cells) -> None:
    surplus = row.cells[len(header.cells) :]
    if not surplus:
        return
    # Where the last column is empty, only the space after the stray comma gives the shift away.
    if any(map(tidy, surplus)) or (_has_leading_space(row.cells) and not _has_leading_space(header.cells)):
        raise Invalid(
            f"{row.place} has {len(row.cells)} cells, but the header has {len(header.cells)}. "
            "Put quotes around a cell that holds the delimiter, or name the delimiter with --delimiter."
        )


def _has_leading_space(cells: Sequence[str]) -> bool:
    return any(cell.startswith(" ") and cell.strip() for cell in cells[1:])


def data_rows(
    rows: Iterator[Cells], header: Cells | None, wanted: frozenset[str], note: Note
) -> Iterator[Cells]:
    """Leaves out a repeated header, units, totals and a footer.

    A row with every value that the prompt needs is data, unless it adds up the rows above it.
    """
    if header is None or len(header.filled) < 2:
        yield from rows
        return
    names = list(map(tidy, header.filled))
    needed = [index for index, name in enumerate(header.cells) if fold(name) in wanted]
    sums = Counter[int]()
    previous = header
    for row, following in itertools.pairwise(itertools.chain(rows, [None])):
        assert row is not None
        given = [index for index in needed if index < len(row.cells) and tidy(row.cells[index])]
        has_prompt = given == needed
        is_last = following is None and previous is not header
        if list(map(tidy, row.filled)) == names:
            note(f"{row.place} repeats the header and is left out.")
        elif previous is header and following and not has_prompt and _is_units(row, following):
            note(f"{row.place} holds units and is left out.")
        elif is_last and _says_total(row) and (not has_prompt or _amounts(row).items() & sums.items()):
            note(f"{row.place} holds totals and is left out.")
        elif is_last and needed and not given and _is_footer(row, previous):
            note(f"{row.place} ({quoted(row.filled[0])}) is read as a footer and is left out.")
        else:
            sums.update(_amounts(row))
            yield row
        previous = row


def _is_units(row: Cells, following: Cells) -> bool:
    pairs = itertools.zip_longest(row.cells, following.cells, fillvalue="")
    return len(row.filled) < len(following.filled) and all(
        UNIT.fullmatch(tidy(cell)) and _is_amount(below) for cell, below in pairs if tidy(cell)
    )


def _says_total(row: Cells) -> bool:
    label, *others = row.filled
    is_numbers = all(_is_amount(cell) or cell.startswith("=") for cell in others)
    return is_numbers and bool(TOTAL.fullmatch(fold(label)))


def _is_footer(row: Cells, previous: Cells) -> bool:
    return row.number > previous.number + 1 and len(row.filled) == 1 and " " in row.filled[0].strip()


def _is_amount(cell: str) -> bool:
    return len(cell) <= 40 and bool(AMOUNT.fullmatch(cell))


def _amounts(row: Cells) -> dict[int, int]:
    """By column, in hundredths, whichever of point and comma parts the decimals."""
    amounts = {}
    for index, cell in enumerate(row.cells):
        if _is_amount(cell):
            decimals = DECIMALS.search(cell)
            size = int(re.sub(r"\D", "", cell)) * 10 ** (2 - len(decimals[1]) if decimals else 2)
            amounts[index] = -size if "-" in cell else size
    return amounts
