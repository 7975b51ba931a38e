"""Reads CSV, tab-separated text and plain lines, and finds out which of them a file is."""

import contextlib
import io
import itertools
import re
from collections.abc import Iterator, Sequence

from ai.batch.reading import table
from ai.batch.reading.common import Cells, Note, Options, Record, listed, quoted
from ai.batch.reading.header import SAMPLE_ROWS, all_names, holds, is_usual_name, named_header, opens_sentence
from ai.batch.reading.records import Lines, lines, plain, split
from ai.core.errors import Invalid

DELIMITERS = ("\t", ",", ";", "|")
ONE_COLUMN = ""
SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*', re.IGNORECASE)
Samples = dict[str, list[Cells]]


def read_text(
    text: io.TextIOWrapper, options: Options, wanted: frozenset[str], note: Note, *, is_table: bool
) -> Iterator[Record]:
    """Where the name does not say that it `is_table`, text is a prompt a line unless it clearly is one."""
    stated = SEP_LINE.fullmatch(next(lines(text), (0, ""))[1])

    def source() -> Lines:
        return itertools.islice(lines(text), 1 if stated else 0, None)

    is_table = is_table or bool(stated or options.header_row or options.delimiter)
    delimiter = stated[1] if stated and options.delimiter is None else options.delimiter
    if delimiter is None or not is_table:
        tried = (ONE_COLUMN, *DELIMITERS) if delimiter is None else (delimiter,)
        samples = {each: _sample(split(source(), each), options.header_row) for each in tried}
        delimiter = _by_header(samples, wanted, is_table)
        if delimiter is None:
            delimiter = _by_shape(samples) if is_table else _by_tabs(samples)
    if delimiter is None:
        return _prompt_lines(text, note)
    return table.records(split(source(), delimiter), wanted, options.header_row, note, delimited=True)


def _prompt_lines(text: io.TextIOWrapper, note: Note) -> Iterator[Record]:
    if is_column := _is_saved_column(text):
        note("The quotes around lines are read as a spreadsheet's. To keep them, use --format lines.")
    grid = split(lines(text), ONE_COLUMN) if is_column else plain(lines(text))
    for position, record in enumerate(as_prompts(grid)):
        if position == 0 and is_usual_name(first := record.values["prompt"]):
            note(
                f"{record.place} ({quoted(first)}) is read as a prompt. If it is a header, use --header-row."
            )
        yield record


def as_prompts(grid: Iterator[Cells]) -> Iterator[Record]:
    return (Record(row.place, {"prompt": row.cells[0]}) for row in table.non_empty(grid))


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
    return len(rows) > 1 and all_names(rows[0]) and _is_tight(rows[0]) and len(rows[1].cells) > 1


def _is_tight(row: Cells) -> bool:
    """In prose, a space follows each comma, and none stands at a line's end."""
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
    fits = {
        # No sample means a broken quote in the first row, which must not make one column of a table.
        delimiter: _fit(
            samples[delimiter] or [row._replace(cells=row.cells[0].split(delimiter)) for row in whole]
        )
        for delimiter in DELIMITERS
    }
    best = max(fits, key=fits.__getitem__)
    return best if fits[best] > 0.5 else ONE_COLUMN


def _fit(sample: Sequence[Cells]) -> float:
    parted = [row for row in sample if len(row.cells) > 1]
    if not parted:
        return 0
    is_even = len({len(row.cells) for row in parted}) == 1 and len(parted) == len(sample)
    is_prose = len(sample) == 1 or opens_sentence(sample[0].cells[0])
    is_header = all_names(sample[0]) and (_is_tight(sample[0]) or (is_even and not is_prose))
    has_header = parted[0] is sample[0] and is_header
    return has_header + is_even / 4 + sum(map(_is_tight, parted)) / len(sample)


def _by_tabs(samples: Samples) -> str | None:
    """A spreadsheet puts as many tabs in each row. A tab here and there is part of a prompt."""
    rows = list(itertools.dropwhile(lambda row: len(row.cells) == 1, samples.get("\t", [])))
    is_even = len(rows) > 1 and len({len(row.cells) for row in rows}) == 1
    return "\t" if is_even and any(len(row.filled) > 1 for row in rows) else None


def _is_saved_column(text: io.TextIOWrapper) -> bool:
    """Whether these lines are quoted as only a spreadsheet would: where a cell needs it, and nowhere else."""
    has_doubled = has_break = has_comma = False
    source = (line for _, line in lines(text))
    for line in source:
        if '"' not in line:
            continue
        pieces, quotes = [line], line.count('"')
        while quotes % 2 and (following := next(source, None)) is not None:
            pieces.append(following)
            quotes += following.count('"')
        cell = re.fullmatch(r'"((?:[^"]++|"")*+)"', "\n".join(pieces))
        if cell is None:
            return False
        has_doubled |= '""' in cell[1]
        has_break |= len(pieces) > 1
        has_comma |= "," in cell[1]
    # Excel writes UTF-16 as "Unicode Text", and ends rows with CR LF but lines within a cell with LF.
    if text.encoding.startswith("utf-16"):
        return has_doubled or has_break or has_comma
    return has_doubled or (has_break and isinstance(text.newlines, tuple))


def has_header(text: io.TextIOWrapper, wanted: frozenset[str]) -> bool:
    """Whether the first line is a table's header with the wanted names."""
    samples = (_sample(split(lines(text), delimiter), None) for delimiter in DELIMITERS)
    return any(holds(sample[0], wanted) for sample in samples if sample)
