"""JSON Lines, CSV and .xlsx output. No cell is a formula that a spreadsheet would run."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Sequence
from typing import IO, Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Alignment, Font
from openpyxl.utils import get_column_letter

from ai.batch.reading.common import Note

Records = Iterable[dict[str, Any]]
CELL_LIMIT = 32_767  # Excel's, in UTF-16 units.
CUT_MARK = "… [cut: too long for a cell]"
FORMULA = re.compile(r"[\t\r]|[\s\x00-\x1f]*[-=+@－＝＋＠]")
SIGNED_NUMBER = re.compile(r"[-+][0-9][0-9.,]*([eE][-+]?[0-9]+)?%?")
NEEDS_XML_ESCAPE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
# Line separators, which some readers split at, and the controls that JSON leaves raw but terminals obey.
NEEDS_JSON_ESCAPE = re.compile(r"[\x7f-\x9f\u2028\u2029]")


def json_line(record: dict[str, Any]) -> str:
    line = json.dumps(record, ensure_ascii=False)
    return NEEDS_JSON_ESCAPE.sub(lambda match: f"\\u{ord(match[0]):04x}", line) + "\n"


def _write_jsonl(file: IO[bytes], columns: Sequence[str], records: Records, note: Note) -> None:
    file.writelines(json_line(record).encode() for record in records)


def _write_csv(file: IO[bytes], columns: Sequence[str], records: Records, note: Note) -> None:
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")  # Excel takes UTF-8 only with the mark.
    writer = csv.writer(text)
    writer.writerow(map(_inert, columns))
    long_cells = 0
    for record in records:
        cells = [_inert(_text(record.get(name))) for name in columns]
        long_cells += sum(map(_is_too_long, cells))
        writer.writerow(cells)
    text.detach()
    if long_cells:
        note(f"Excel cannot show the longest cells, which are whole in the file: there are {long_cells:,}.")


def _inert(text: str) -> str:
    return f"'{text}" if FORMULA.match(text) and not SIGNED_NUMBER.fullmatch(text) else text


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def _is_too_long(text: str) -> bool:
    return len(text) * 2 > CELL_LIMIT and len(text.encode("utf-16-le")) > CELL_LIMIT * 2


class _Sheet:
    def __init__(self, columns: Sequence[str]) -> None:
        self.book = Workbook(write_only=True)
        self.sheet = self.book.create_sheet("Answers")
        self.cut_cells = 0
        self.sheet.freeze_panes = "A2"
        for number, name in enumerate(columns, 1):
            width = 60 if name in ("prompt", "answer") else min(max(len(name) + 3, 14), 40)
            self.sheet.column_dimensions[get_column_letter(number)].width = width
        header = [self.cell(name) for name in columns]
        for cell in header:
            cell.font = Font(bold=True)
        self.sheet.append(header)

    def cell(self, value: Any) -> Any:
        # A sheet keeps 15 digits, so a longer id stays text.
        if value is None or isinstance(value, float) or (isinstance(value, int) and abs(value) < 10**15):
            return value
        text = NEEDS_XML_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", _text(value))
        if _is_too_long(text):
            self.cut_cells += 1
            kept = text.encode("utf-16-le")[: 2 * (CELL_LIMIT - len(CUT_MARK))]
            text = kept.decode("utf-16-le", "ignore") + CUT_MARK
        cell = WriteOnlyCell(self.sheet, text)
        cell.data_type = "s"  # openpyxl would take "=1+1" for a formula, and "#N/A" for an error.
        if FORMULA.match(text):
            cell.quotePrefix = True  # So that editing the cell does not bring it to life.
        if "\n" in text:
            cell.alignment = Alignment(wrap_text=True)
        return cell


def _write_xlsx(file: IO[bytes], columns: Sequence[str], records: Records, note: Note) -> None:
    output = _Sheet(columns)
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
