"""Reads a workbook's cells as the sheet shows them."""

import contextlib
import io
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, TypeAlias
from xml.etree.ElementTree import Element

from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.cell import range_boundaries
from openpyxl.utils.datetime import to_excel
from openpyxl.worksheet._read_only import ReadOnlyWorksheet
from openpyxl.worksheet._reader import FORMULA_TAG, VALUE_TAG, WorkSheetParser

from ai.core.errors import AssistantError, Invalid, TooLarge
from ai.core.text import clean
from ai.files.common import MAX_COLUMNS, MAX_ROW_CHARACTERS, Cells, Note, Unreadable, quoted
from ai.files.number_formats import BUILT_IN_FORMATS, show_number
from ai.files.workbook_archive import CheckedArchive

Sheet: TypeAlias = ReadOnlyWorksheet
# Excel escapes the underscore and what XML cannot hold. openpyxl's `unescape` would also change `a_x0020_b`.
ESCAPE = re.compile(r"_x((?i:00[01][0-9a-f]|005f|d[89a-f][0-9a-f]{2}|fff[ef]))_")
UNCALCULATED = "its formula was never calculated. Open the workbook in a spreadsheet program and save it."


class Workbook:
    def __init__(self, data: bytes, most_unpacked: int) -> None:
        warnings.filterwarnings("ignore", module="openpyxl")  # They concern what it would lose on saving.
        with _refusing_damage():
            reader = ExcelReader(io.BytesIO(data), read_only=True, keep_links=False)
            self._archive = reader.archive = CheckedArchive(data, most_unpacked)
            reader.read()
            if not reader.wb.sheetnames or len(reader.wb.sheetnames) < len(reader.parser.sheets):
                # openpyxl passes over such sheets in silence.
                raise ValueError("a sheet is missing, or the format is Strict Open XML")
        self._strings = reader.shared_strings
        self._epoch = reader.wb.epoch
        scans = self._archive.scans.values()
        self._awaits_calculation = any(scan.awaits_calculation for scan in scans)
        self._own_formats = {code for scan in scans for code in scan.format_codes}
        self.sheets: list[Sheet] = reader.wb.worksheets
        self.visible = [sheet for sheet in self.sheets if sheet.sheet_state == "visible"]

    def rows(self, sheet: Sheet, note: Note) -> Iterator[Cells]:
        with _refusing_damage():
            merges = DownwardMerges(self._archive.scans[sheet._worksheet_path].merged_ranges)
            for number, cells in self._filled_rows(sheet, note):
                cells = merges.fill(number, cells)
                yield Cells(number, [cells.get(n, "") for n in range(1, max(cells) + 1)], f"Row {number}")

    def _filled_rows(self, sheet: Sheet, note: Note) -> Iterator[tuple[int, dict[int, str]]]:
        hidden = 0
        with self._archive.open(sheet._worksheet_path) as part:
            parser = SheetParser(part, self._strings, self._awaits_calculation)
            for number, row in parser.parse():
                attributes = parser.row_dimensions.pop(str(number), {})
                _check_size(number, [cell for cell in row if cell["value"] not in (None, "")])
                if cells := {cell["column"]: text for cell in row if (text := self._shown(sheet, cell))}:
                    hidden += attributes.get("hidden") in ("1", "true")
                    yield number, cells
        if hidden:
            note(f"Hidden or filtered rows are read too: there are {hidden:,}.")
        if parser.uncalculated:
            note(f"Formulas that were never calculated are kept as text: there are {parser.uncalculated:,}.")

    def _shown(self, sheet: Sheet, cell: dict[str, Any]) -> str:
        value = cell["value"]
        if value is None:
            return ""
        match cell["data_type"]:
            case "f":
                return Unreadable(value, UNCALCULATED)
            case "e":
                return Unreadable(value, f"it shows the error {quoted(value)}. Mend it, or remove the row.")
            case "b":
                return "TRUE" if value else "FALSE"
            case "n" | "d":
                return self._shown_number(ReadOnlyCell(sheet, **cell))
        return clean(ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), value))

    def _shown_number(self, cell: ReadOnlyCell) -> str:
        code, is_iso_date, text = cell.number_format, cell.data_type == "d", str(cell.value)
        if code not in self._own_formats:
            code = BUILT_IN_FORMATS.get(cell.style_array.numFmtId, code)
        if is_iso_date and code == "General":
            return text
        try:
            number = to_excel(cell.value, self._epoch) if is_iso_date else cell.value
            return show_number(number, code, self._epoch)
        except (ValueError, ArithmeticError):
            return Unreadable(text, f"{quoted(text)} cannot be shown in the cell's format {quoted(code)}.")


class SheetParser(WorkSheetParser):  # type: ignore[misc]
    """The parser behind openpyxl's `iter_rows`, which cannot tell an uncalculated formula or a hidden row."""

    def __init__(self, part: object, strings: list[str], awaits_calculation: bool) -> None:
        super().__init__(part, strings, data_only=True)
        self.awaits_calculation = awaits_calculation
        self.uncalculated = 0

    def parse_cell(self, element: Element) -> dict[str, Any]:
        cell: dict[str, Any] = super().parse_cell(element)
        formula, saved = element.findtext(FORMULA_TAG), element.findtext(VALUE_TAG)
        # Libraries that write formulas leave no value, or a 0 and a request to calculate on opening.
        is_placeholder = not saved or (saved == "0" and self.awaits_calculation)
        if formula is not None and (saved is None or (cell["data_type"] == "n" and is_placeholder)):
            self.uncalculated += 1
            cell.update(value=f"={formula}", data_type="f")
        return cell


class DownwardMerges:
    """Repeats a cell that is merged downwards in each of its rows."""

    def __init__(self, ranges: list[str]) -> None:
        self._by_first_row: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self._open: dict[int, tuple[int, str]] = {}  # By column, the last row and the text.
        for column, first_row, _, last_row in map(range_boundaries, ranges):
            self._by_first_row[first_row].append((column, last_row))

    def fill(self, number: int, cells: dict[int, str]) -> dict[int, str]:
        self._open = {column: merge for column, merge in self._open.items() if merge[0] >= number}
        cells = cells | {column: text for column, (_, text) in self._open.items()}
        for column, last_row in self._by_first_row.pop(number, []):
            if column in cells:
                self._open[column] = (last_row, cells[column])
        return cells


@contextlib.contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except AssistantError:
        raise
    except Exception as error:  # openpyxl has no error of its own, and raises nearly any built-in one.
        raise Invalid(
            f"The file is damaged, or not an .xlsx workbook ({error.__cause__ or error}). "
            "Open it and save it as an ordinary .xlsx or as CSV."
        ) from error


def _check_size(number: int, cells: list[dict[str, Any]]) -> None:
    if any(cell["column"] > MAX_COLUMNS for cell in cells):
        raise TooLarge(f"Row {number} has more than the limit of {MAX_COLUMNS:,} columns.")
    # Many cells can share one long string, so the file's size does not bound a row's.
    if sum(len(str(cell["value"])) for cell in cells) > MAX_ROW_CHARACTERS:
        raise TooLarge(f"Row {number} is longer than the limit of {MAX_ROW_CHARACTERS:,} characters.")
