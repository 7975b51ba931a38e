"""JSON Lines, CSV and .xlsx output. No cell is a formula that a spreadsheet would run."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Sequence
from typing import IO, Any

from ai.files.common import Note

Records = Iterable[dict[str, Any]]
SIGNED_NUMBER = re.compile(r"[-+][0-9][0-9.,]*([eE][-+]?[0-9]+)?%?")
# Line separators, which some readers split at, and the controls that JSON leaves raw but terminals obey.
NEEDS_JSON_ESCAPE = re.compile(r"[\x7f-\x9f\u2028\u2029]")
CELL_LIMIT = 32_767  # Excel counts in UTF-16 units.
FORMULA = re.compile(r"[\t\r]|[\s\x00-\x1f]*[-=+@－＝＋＠]")


def json_line(record: dict[str, Any]) -> str:
    line = json.dumps(record, ensure_ascii=False)
    return NEEDS_JSON_ESCAPE.sub(lambda match: f"\\u{ord(match[0]):04x}", line) + "\n"


def _write_jsonl(file: IO[bytes], columns: Sequence[str], records: Records, note: Note) -> None:
    file.writelines(json_line(record).encode() for record in records)


def _write_csv(file: IO[bytes], columns: Sequence[str], records: Records, note: Note) -> None:
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")  # Excel takes UTF-8 only with the mark.
    writer = csv.writer(text)
    writer.writerow(map(_escape_formula, columns))
    long_cells = 0
    for record in records:
        cells = [_escape_formula(as_text(record.get(name))) for name in columns]
        long_cells += sum(map(is_too_long, cells))
        writer.writerow(cells)
    text.detach()
    if long_cells:
        note(f"Excel cannot show the longest cells, which are whole in the file: there are {long_cells:,}.")


def _escape_formula(text: str) -> str:
    return f"'{text}" if FORMULA.match(text) and not SIGNED_NUMBER.fullmatch(text) else text


def _write_xlsx(file: IO[bytes], columns: Sequence[str], records: Records, note: Note) -> None:
    from ai.batch.sheet_writer import SheetWriter  # openpyxl is slow to import.

    output = SheetWriter(columns)
    for record in records:
        output.sheet.append([output.cell(record.get(name)) for name in columns])
    output.book.save(file)
    if output.cut_cells:
        note(
            f"Cells too long for Excel were cut: there are {output.cut_cells:,}. "
            "For their whole text, run again with --resume and an output that ends in .jsonl."
        )


WRITERS: dict[str, Callable[[IO[bytes], Sequence[str], Records, Note], None]] = {
    ".jsonl": _write_jsonl,
    ".csv": _write_csv,
    ".xlsx": _write_xlsx,
}


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def is_too_long(text: str) -> bool:
    return len(text) * 2 > CELL_LIMIT and len(text.encode("utf-16-le")) > CELL_LIMIT * 2
