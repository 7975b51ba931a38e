"""Finds a text file's delimiter, and splits its lines into cells.

`csv.Sniffer` cannot find it: it splits a column of sentences at their commas, and a title misleads it.
"""

import contextlib
import csv
import itertools
import re
from collections.abc import Iterator, Sequence

from ai.batch.reading import table
from ai.batch.reading.common import Options, listed
from ai.batch.reading.header import SAMPLE_ROWS, all_names, holds, is_usual_name, named_header, opens_sentence
from ai.core.errors import Invalid, TooLarge
from ai.files.common import MAX_COLUMNS, MAX_ROW_CHARACTERS, Cells

DELIMITERS = ("\t", ",", ";", "|")
ONE_COLUMN = ""
Samples = dict[str, list[Cells]]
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


def find_delimiter(text: str, options: Options, wanted: frozenset[str], *, is_table: bool) -> str | None:
    """None for text that is no table, but a prompt a line."""
    tried = (ONE_COLUMN, *DELIMITERS) if options.delimiter is None else (options.delimiter,)
    samples = {each: _sample(split(lines(text), each), options.header_row) for each in tried}
    if (delimiter := _by_header(samples, wanted, is_table)) is not None:
        return delimiter
    return _by_shape(samples) if is_table else _by_tabs(samples)


def begins_with_header(text: str, wanted: frozenset[str]) -> bool:
    samples = (_sample(split(lines(text), delimiter), None) for delimiter in DELIMITERS)
    return any(holds(sample[0], wanted) for sample in samples if sample)


def _sample(grid: Iterator[Cells], header_row: int | None) -> list[Cells]:
    rows: list[Cells] = []
    # A wrong delimiter may trip over quotes. If the right one does, the real reading says so.
    with contextlib.suppress(Invalid):
        for row in table.non_empty(grid):
            if row.number >= (header_row or 0):
                rows.append(row)
            if len(rows) == SAMPLE_ROWS:
                break
    return rows


def _by_header(samples: Samples, wanted: frozenset[str], is_table: bool) -> str | None:
    """The delimiter with which a row holds the wanted column names."""
    found: dict[str, Cells] = {}
    for delimiter, sample in samples.items():
        index = named_header(sample, wanted)
        if index is None or (delimiter and len(sample[index].cells) == 1):
            continue
        above = [row.cells[0].rstrip() for row in sample[:index]]
        if not (is_table or delimiter) and any(line.endswith(("?", "!", ".", ":")) for line in above):
            continue  # Those are prompts, and no title.
        # A sentence may have "prompt" between two commas.
        is_doubtful = delimiter in (",", ";", "|") and (not is_table or ONE_COLUMN in found)
        if not is_doubtful or _looks_like_table(sample[index:]):
            found[delimiter] = sample[index]
    delimiters = [delimiter for delimiter in found if delimiter]
    if len(delimiters) > 1:
        raise Invalid(
            f"{found[delimiters[0]].place} can be split at any of {listed(delimiters)}. "
            "Name the right one with --delimiter."
        )
    return delimiters[0] if delimiters else ONE_COLUMN if found else None


def _looks_like_table(rows: Sequence[Cells]) -> bool:
    return len(rows) > 1 and all_names(rows[0]) and _lacks_spaces(rows[0]) and len(rows[1].cells) > 1


def _lacks_spaces(row: Cells) -> bool:
    """Whether a delimiter has no space after it, as a comma in prose would have."""
    return any(
        not cell.startswith(" ") and not _is_grouped_number(before, cell)
        for before, cell in itertools.pairwise(row.cells)
    )


def _is_grouped_number(before: str, after: str) -> bool:
    """As in "What is 1,000 + 2?"."""
    return bool(re.search(r"\s\W?\d{1,3}$", before[-5:]) and re.match(r"\d+[^\d.]", after[:20]))


def _by_shape(samples: Samples) -> str:
    """With no known name to go by: the delimiter that makes columns of the rows, if any does."""
    whole = samples[ONE_COLUMN]
    if whole and is_usual_name(whole[0].cells[0]):
        return ONE_COLUMN
    scores = {
        # No sample means a broken quote in the first row, which must not make one column of a table.
        delimiter: _table_score(
            samples[delimiter] or [row._replace(cells=row.cells[0].split(delimiter)) for row in whole]
        )
        for delimiter in DELIMITERS
    }
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] > 0.5 else ONE_COLUMN


def _table_score(sample: Sequence[Cells]) -> float:
    """A header counts 1, rows of one width a quarter, and rows that are unlike prose up to 1."""
    parted = [row for row in sample if len(row.cells) > 1]
    if not parted:
        return 0
    is_even = len({len(row.cells) for row in parted}) == 1 and len(parted) == len(sample)
    is_prose = len(sample) == 1 or opens_sentence(sample[0].cells[0])
    is_header = all_names(sample[0]) and (_lacks_spaces(sample[0]) or (is_even and not is_prose))
    has_header = parted[0] is sample[0] and is_header
    return has_header + is_even / 4 + sum(map(_lacks_spaces, parted)) / len(sample)


def _by_tabs(samples: Samples) -> str | None:
    """A spreadsheet puts as many tabs in each row. A tab here and there is part of a prompt."""
    rows = list(itertools.dropwhile(lambda row: len(row.cells) == 1, samples.get("\t", [])))
    is_even = len(rows) > 1 and len({len(row.cells) for row in rows}) == 1
    return "\t" if is_even and any(len(row.filled) > 1 for row in rows) else None
