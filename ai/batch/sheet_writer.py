"""Writes .xlsx a row at a time, with text that stays text."""

import re
from collections.abc import Sequence
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Alignment, Font
from openpyxl.utils import get_column_letter

from ai.batch.formats import CELL_LIMIT, FORMULA, as_text, is_too_long

CUT_MARK = "… [cut: too long for a cell]"
NEEDS_XML_ESCAPE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


class SheetWriter:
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
        text = NEEDS_XML_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", as_text(value))
        if is_too_long(text):
            self.cut_cells += 1
            kept = text.encode("utf-16-le")[: 2 * (CELL_LIMIT - len(CUT_MARK))]
            text = kept.decode("utf-16-le", "ignore") + CUT_MARK
        cell = WriteOnlyCell(self.sheet, text)
        cell.data_type = "s"  # openpyxl would take "=1+1" for a formula, and "#N/A" for an error.
        if FORMULA.match(text):
            cell.quotePrefix = True  # Otherwise editing the cell would turn it into a formula.
        if "\n" in text:
            cell.alignment = Alignment(wrap_text=True)
        return cell
