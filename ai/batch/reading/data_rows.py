"""Leaves out what a table holds beside its data: a repeated header, units, totals and a footer.

A row with every value that the prompt needs is data, unless it adds up the rows above it.
"""

import itertools
import re
from collections import Counter
from collections.abc import Iterator

from ai.batch.reading.common import Cells, Note, fold, quoted, tidy

TOTAL = re.compile(r"(grand |sub)?totals?|sum|summe|gesamt|totale|totaal|итого|合计|合計")
UNIT = re.compile(r"\D{1,5}|[(\[]\D{1,20}[)\]]")
AMOUNT = re.compile(r"\W*\d[\d\W]*")
DECIMALS = re.compile(r"[.,](\d\d?)\D*$")


def data_rows(
    rows: Iterator[Cells], header: Cells | None, wanted: frozenset[str], note: Note
) -> Iterator[Cells]:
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
