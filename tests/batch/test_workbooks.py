import io
import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
from openpyxl.utils.datetime import MAC_EPOCH
from openpyxl.xml.constants import SHEET_MAIN_NS

from ai.batch.reading.common import MAX_UNPACKED_BYTES
from ai.files.common import MIB
from ai.files.number_formats import show_number

SHEET = "xl/worksheets/sheet1.xml"
TABLE = [["id", "prompt"], [1, "a"], [2, "b"]]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def saved(book):
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def rewritten(book, change):
    """`change` gets the parts by name, to write what openpyxl would not."""
    with zipfile.ZipFile(io.BytesIO(saved(book))) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    change(parts)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return file.getvalue()


def with_rows(*cells):
    rows = "".join(f"<row>{cell}</row>" for cell in ('<c t="str"><v>prompt</v></c>', *cells))
    xml = f'<worksheet xmlns="{SHEET_MAIN_NS}"><dimension ref="A1"/><sheetData>{rows}</sheetData></worksheet>'
    return rewritten(workbook(Data=[]), lambda parts: parts.update({SHEET: xml}))


@pytest.mark.parametrize(
    ("number", "code", "shown"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (100.0, "General", "100"),
        (-4006381333931, "General", "-4006381333931"),
        (0.00001, "General", "0.00001"),
        (1e30, "General", "1E+30"),
        (12.5, "@", "12.5"),
        (2.675, "0.00", "2.68"),
        (-0.001, "0.00", "0.00"),
        (0.5, "#.##", ".5"),
        (0, "#,##0", "0"),
        (-1234567.5, "#,##0.0#", "-1,234,567.5"),
        (1234567, '0.0,,"M"', "1.2M"),
        (0.075, "0.0%", "7.5%"),
        (501, "00000", "00501"),
        (5551234567, "[<=9999999]###-####;(###) ###-####", "(555) 123-4567"),
        (-1234.5, '"$"#,##0.00_);[Red]\\("$"#,##0.00\\)', "($1,234.50)"),
        (-5, "[$€-407]#,##0.00", "-€5.00"),
        (19.9, "#,##0.00\\ [$€-407]", "19.90 €"),
        (0, '_(* #,##0.00_);_(* \\(#,##0.00\\);_(* "-"??_);_(@_)', "-"),
        (3, '0 "days; or so"', "3 days; or so"),
        (3, "0 kg", "3 kg"),
        (3, 'General" h"', "3 h"),
        (3, ";;;", ""),
        (12345, "0.00E+00", "1.23E+04"),
        (0.0009999, "0.0E+00", "1.0E-03"),
        (0, "0.00E+00", "0.00E+00"),
        (1.5, "# ?/?", "1.5"),
        (2, "# ?/?", "2"),
        (0.5, "?/8", "0.5"),
        (45352, "dd.mm.yyyy", "01.03.2024"),
        (45352, "m/d/yy;@", "3/1/24"),
        (45352, "[$-409]dddd, mmmm d, yyyy", "Friday, March 1, 2024"),
        (45352, 'yyyy"年"m"月"d"日"', "2024年3月1日"),
        (45352.5625, "D-MMM-YY h:mm AM/PM", "1-Mar-24 1:30 PM"),
        (45352.9999999, "yyyy-mm-dd hh:mm:ss", "2024-03-02 00:00:00"),
        (61.5 / 86400, "mm:ss.0", "01:01.5"),
        (1.5, "[h]:mm", "36:00"),
    ],
)
def test_a_number_is_shown_as_its_format_says(number, code, shown):
    assert show_number(number, code) == shown


@pytest.mark.parametrize("is_1904", [False, True])
def test_cells_read_as_the_sheet_shows_them(read, is_1904):
    cells = [date(2024, 3, 1), datetime.fromisoformat("2024-03-01 09:05"), time(9, 5), timedelta(hours=30)]
    book = workbook(Data=[["prompt"], *([cell] for cell in [*cells, True, 0, "007", 0.25, 45352])])
    book["Data"]["A9"].number_format = "0%"
    book["Data"]["A10"] = date(2024, 3, 1)
    book["Data"]["A10"].number_format = "mm-dd-yy"  # The built-in one, which follows the reader's country.
    if is_1904:
        book.epoch = MAC_EPOCH
    shown = [
        "2024-03-01",
        "2024-03-01 9:05:00",
        "9:05:00",
        "30:00:00",
        "TRUE",
        "0",
        "007",
        "25%",
        "2024-03-01",
    ]
    assert read.prompts("in.xlsx", saved(book)) == shown


def test_a_format_that_the_file_spells_out_is_not_taken_for_the_short_date(read):
    def spell_out(parts):
        parts["xl/styles.xml"] = parts["xl/styles.xml"].replace("yyyy-mm-dd", "mm-dd-yy")

    content = rewritten(workbook(Data=[["prompt"], [date(2024, 3, 1)]]), spell_out)
    assert read.prompts("in.xlsx", content) == ["03-01-24"]


def test_escapes_runs_and_cached_formulas_are_read_whatever_the_dimensions_say(read):
    content = with_rows(
        '<c t="inlineStr"><is><t>one_x000D_\ntwo _x005F_x000D_</t></is></c>',
        '<c t="inlineStr"><is><r><t>東</t></r><r><t>京</t></r>'
        '<rPh sb="0" eb="2"><t>トウキョウ</t></rPh></is></c>',
        '<c t="str"><f>A1</f><v>cached</v></c>',
        '<c t="str"><f>""</f><v></v></c>',
        '<c t="str"><v>Order_x0020_Date</v></c>',
        '<c t="d"><v>2024-03-01</v></c>',
    )
    assert read.prompts("in.xlsx", content) == [
        "one\ntwo _x000D_",
        "東京",
        "cached",
        "Order_x0020_Date",
        "2024-03-01",
    ]


@pytest.mark.parametrize(("cell", "cause"), [("=1+1", "never calculated"), ("#N/A", "#N/A")])
def test_a_cell_with_no_value_is_refused_only_where_a_prompt_needs_it(read, cell, cause):
    content = saved(workbook(Data=[["prompt", "x"], ["a", cell]]))
    assert read.rows("in.xlsx", content)[0].values == {"prompt": "a", "x": cell}
    refusal = read.refusal("in.xlsx", content, template="{x}")
    assert "Row 2, column 'x'" in refusal and cause in refusal


def test_a_merged_title_is_passed_over_and_a_merged_value_counts_for_each_of_its_rows(read):
    book = workbook(
        Data=[[None, "March"], [], [None, "team", "prompt"], [None, "red", "a"], [None, None, "b"]]
    )
    book["Data"].append([None, None, "c"])
    book["Data"].merge_cells("B1:C1")
    book["Data"].merge_cells("B4:B5")
    assert read.prompts("in.xlsx", saved(book), template="{team}/{prompt}") == ["red/a", "red/b", "/c"]


def test_a_header_of_two_merged_rows_is_no_prompt(read):
    book = workbook(Data=[["prompt", "Place"], [None, "city", "zip"], ["a", "Bonn", 1]])
    book["Data"].merge_cells("A1:A2")
    book["Data"].merge_cells("B1:C1")
    assert [row.values for row in read.rows("in.xlsx", saved(book))] == [
        {"prompt": "a", "city": "Bonn", "zip": "1"}
    ]


def test_the_first_visible_sheet_with_prompts_is_read_unless_another_is_named(read):
    book = workbook(Notes=[["Read me"]], Old=[["prompt"], ["old"]], March=TABLE, April=[["prompt"], ["c"]])
    book["Old"].sheet_state = "hidden"
    content = saved(book)
    assert read.prompts("in.xlsx", content) == ["a", "b"]
    assert "'March', not 'Notes', 'April'" in read.said
    for sheet, prompts in [("april", ["c"]), ("3", ["c"]), ("Old", ["old"])]:
        assert read.prompts("in.xlsx", content, sheet=sheet) == prompts
    assert "'March', 'April'" in read.refusal("in.xlsx", content, sheet="May")


def test_sheets_of_which_none_has_prompts_are_listed(read):
    content = saved(workbook(Other=[["Read me"], ["first"]], Data=[["city", "topic"], ["a", "b"]]))
    assert "'Data' begins with 'city', 'topic'" in read.refusal("in.xlsx", content)
    assert read.prompts("in.xlsx", content, column="topic") == ["b"]


def test_a_sheet_of_notes_is_no_rival(read):
    book = workbook(Notes=[["Read me"], ["first"]], Title=[["March"]], Data=[["Anliegen"], ["a"]])
    assert read.prompts("in.xlsx", saved(book)) == ["a"]


def test_hidden_rows_are_read_and_that_is_said(read):
    book = workbook(Data=TABLE)
    book["Data"].row_dimensions[2].hidden = True
    assert read.prompts("named.csv", saved(book)) == ["a", "b"]
    assert "Hidden or filtered rows" in read.said


def test_a_damaged_workbook_is_refused(read):
    assert "damaged" in read.refusal("in.xlsx", saved(workbook(Data=TABLE))[:-100])
    assert "damaged" in read.refusal("in.xlsx", with_rows("<c><v>1</c>"))
    assert "damaged" in read.refusal("in.xlsx", with_rows('<c t="s"><v>99</v></c>'))
    not_a_workbook = rewritten(workbook(Data=TABLE), lambda parts: parts.pop("[Content_Types].xml"))
    assert "not an .xlsx" in read.refusal("in.xlsx", not_a_workbook)


def test_another_sheet_is_not_read_in_place_of_a_missing_one(read):
    content = rewritten(workbook(March=TABLE, April=TABLE), lambda parts: parts.pop(SHEET))
    assert "a sheet is missing" in read.refusal("in.xlsx", content)


def test_a_formulas_saved_zero_counts_unless_the_workbook_asks_to_be_calculated(read):
    def calculated(parts):
        parts[SHEET] = parts[SHEET].replace("<v />", "<v>0</v>").replace("<v></v>", "<v>0</v>")

    book = workbook(Data=[["prompt"], ["=1-1"]])
    assert "never calculated" in read.refusal("in.xlsx", rewritten(book, calculated))
    book.calculation.fullCalcOnLoad = None
    assert read.prompts("in.xlsx", rewritten(book, calculated)) == ["0"]


def test_a_row_past_a_limit_is_refused(read):
    assert "2,000 columns" in read.refusal("in.xlsx", with_rows('<c r="ZZZ2"><v>0</v></c>'))
    long_cell = f'<c t="str"><v>{"x" * 16_000_001}</v></c>'
    assert "Row 2 is longer" in read.refusal("in.xlsx", with_rows(long_cell))


def test_a_workbook_that_unpacks_hugely_is_refused(read):
    file = io.BytesIO(rewritten(workbook(Data=TABLE), lambda parts: parts.pop(SHEET)))
    with (
        zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as zip_,
        zip_.open(SHEET, "w") as part,
    ):
        part.writelines([b" " * MIB] * (MAX_UNPACKED_BYTES // MIB))
    assert "200 MiB" in read.refusal("in.xlsx", file.getvalue())


def test_xml_that_no_spreadsheet_writes_is_refused(read):
    assert "deeper" in read.refusal("in.xlsx", with_rows("<c>" * 100 + "</c>" * 100))
    assert "longer tag" in read.refusal("in.xlsx", with_rows(f'<c r="{"A" * 6 * MIB}"/>'))
    content = rewritten(
        workbook(Data=TABLE), lambda parts: parts.update({SHEET: "<!DOCTYPE a>" + parts[SHEET]})
    )
    assert "DOCTYPE" in read.refusal("in.xlsx", content)
