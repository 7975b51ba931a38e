"""Reads text as a table, or as a prompt a line."""

import itertools
import re
from collections.abc import Iterator

from ai.batch.reading import table
from ai.batch.reading.common import Options, Record
from ai.batch.reading.decoding import Text
from ai.batch.reading.delimited import ONE_COLUMN, find_delimiter, lines, split
from ai.batch.reading.header import is_usual_name
from ai.files.common import Cells, Note, quoted

SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*$', re.IGNORECASE | re.MULTILINE)
QUOTED_LINES_OR_QUOTE = re.compile(r'^"((?:[^"]++|"")*+)"$|"', re.MULTILINE)


def read_text(
    text: Text, options: Options, wanted: frozenset[str], note: Note, *, is_table: bool
) -> Iterator[Record]:
    """Where the name does not say that it `is_table`, text is a prompt a line unless it clearly is one."""
    stated = SEP_LINE.match(text.content)
    is_table = is_table or bool(stated or options.header_row or options.delimiter)
    delimiter = stated[1] if stated and options.delimiter is None else options.delimiter
    if delimiter is None or not is_table:
        delimiter = find_delimiter(text.content, options, wanted, is_table=is_table)
    if delimiter is None:
        return _prompt_lines(text, note)
    source = itertools.islice(lines(text.content), 1 if stated else 0, None)
    return table.records(split(source, delimiter), wanted, options.header_row, note, delimited=True)


def read_lines(text: str) -> Iterator[Record]:
    return _as_prompts(Cells(number, [line], f"Line {number}") for number, line in lines(text))


def _as_prompts(grid: Iterator[Cells]) -> Iterator[Record]:
    return (Record(row.place, {"prompt": row.cells[0]}) for row in table.non_empty(grid))


def _prompt_lines(text: Text, note: Note) -> Iterator[Record]:
    if is_column := _is_saved_column(text):
        note("The quotes around lines are read as a spreadsheet's. To keep them, use --format lines.")
    records = _as_prompts(split(lines(text.content), ONE_COLUMN)) if is_column else read_lines(text.content)
    for position, record in enumerate(records):
        if position == 0 and is_usual_name(first := record.values["prompt"]):
            note(
                f"{record.place} ({quoted(first)}) is read as a prompt. If it is a header, use --header-row."
            )
        yield record


def _is_saved_column(text: Text) -> bool:
    """Whether these lines are quoted as only a spreadsheet would: where a cell needs it, and nowhere else."""
    needs_quotes: set[str] = set()
    for cell in QUOTED_LINES_OR_QUOTE.finditer(text.content):
        if cell[1] is None:
            return False
        needs_quotes.update(character for character in '"\n,' if character in cell[1])
    # Excel writes UTF-16 as "Unicode Text", and ends rows with CR LF but lines within a cell with LF.
    if re.match(r"(?i)utf.?16", text.encoding):
        return bool(needs_quotes)
    return '"' in needs_quotes or ("\n" in needs_quotes and text.has_mixed_line_ends)
