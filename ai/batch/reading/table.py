"""Turns a grid of cells into records with named values."""

import itertools
from collections.abc import Iterator, Sequence

from ai.batch.reading.common import Cells, Note, Record, fold, quoted, tidy
from ai.batch.reading.data_rows import data_rows
from ai.batch.reading.header import SAMPLE_ROWS, find_header, is_one_column
from ai.core.errors import Invalid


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
