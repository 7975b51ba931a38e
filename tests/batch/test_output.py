import csv
import json
import zipfile

import openpyxl
import pytest
from openpyxl.utils.escape import unescape

from ai.batch import target
from ai.core.errors import Invalid

FORMULAS = ["=1+1", "+SUM(A1)", "-1+2", "@cmd", "\t=1", " =1", "\n=1"]


def write(path, *records):
    notes = []
    target.write_file(str(path), list(records[0]), records, notes.append)
    return notes


def csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def sheet_rows(path):
    return [list(row) for row in openpyxl.load_workbook(path).active.values]


def test_csv_opens_in_excel_and_holds_no_formula_even_in_its_header(tmp_path):
    plain = ["10 – 20", "-5", "+1.5", "a\nb", 'say "=1"']
    write(tmp_path / "out.csv", *({"=name": text} for text in FORMULAS + plain))
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    assert [row[0] for row in csv_rows(tmp_path / "out.csv")] == [
        "'=name",
        *(f"'{f}" for f in FORMULAS),
        *plain,
    ]


def test_a_workbook_holds_text_as_text_and_numbers_as_numbers(tmp_path):
    values = [*FORMULAS, "#N/A", "007", 7, 1.5, True]
    write(tmp_path / "out.xlsx", *({"=name": value} for value in [*values, 10**17, {"a": ["é"]}]))
    assert [row[0] for row in sheet_rows(tmp_path / "out.xlsx")] == [
        "=name",
        *values,
        str(10**17),
        '{"a": ["é"]}',
    ]
    with zipfile.ZipFile(tmp_path / "out.xlsx") as archive:
        xml = archive.read("xl/worksheets/sheet1.xml")
    assert b"<f" not in xml and b't="e"' not in xml


def test_control_characters_survive_in_a_workbook(tmp_path, read):
    text = "a\x1b[1m \ufffe _x000D_ b"
    write(tmp_path / "out.xlsx", {"prompt": text})
    assert unescape(sheet_rows(tmp_path / "out.xlsx")[1][0]) == text
    assert read.prompts("again.xlsx", (tmp_path / "out.xlsx").read_bytes()) == [text]


def test_a_cell_past_excels_limit_is_cut_visibly_in_a_workbook_and_whole_in_csv(tmp_path):
    record = {"answer": "😀" * 20_000, "fits": "x" * 32_767}
    assert "--resume" in write(tmp_path / "out.xlsx", record)[0]
    cut, fits = sheet_rows(tmp_path / "out.xlsx")[1]
    assert cut.endswith("too long for a cell]") and len(cut.encode("utf-16-le")) <= 2 * 32_767
    assert fits == record["fits"]
    assert "Excel cannot show" in write(tmp_path / "out.csv", record)[0]
    assert csv_rows(tmp_path / "out.csv")[1] == list(record.values())


def test_json_lines_has_one_line_a_row_for_any_reader(tmp_path):
    record = {"answer": "a\u2028b\x85c\né"}
    write(tmp_path / "out.jsonl", record)
    assert [json.loads(line) for line in (tmp_path / "out.jsonl").read_text("utf-8").splitlines()] == [record]


def test_a_write_that_breaks_off_leaves_the_old_file_and_no_other(tmp_path):
    def records():
        yield {"a": 1}
        raise OSError("disk full")

    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(OSError, match="disk full"):
        target.write_file(str(tmp_path / "out.csv"), ["a"], records(), print)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.csv", "old")]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("in.csv", "replace the input"),
        ("folder.csv/../in.csv", "replace the input"),
        ("linked.csv", "replace the input"),
        ("folder.csv", "not an ordinary file"),
        ("missing/out.csv", "Cannot write"),
        ("in.csv/out.csv", "Cannot write"),
        ("x" * 300 + ".csv", "Cannot write"),
        ("out.pdf", ".jsonl, .csv or .xlsx"),
    ],
    ids=lambda value: value[-20:],
)
def test_an_output_that_cannot_or_must_not_be_written_is_refused(tmp_path, name, cause):
    (tmp_path / "in.csv").write_text("prompt\na")
    (tmp_path / "linked.csv").hardlink_to(tmp_path / "in.csv")
    (tmp_path / "folder.csv").mkdir()
    with pytest.raises(Invalid, match=cause):
        target.check_target(str(tmp_path / name), [str(tmp_path / "in.csv")])
