import csv
import hashlib
import json

import openpyxl
import pytest

from ai.batch.reading import rows as reading
from ai.batch.reading.common import Options
from ai.testing import says
from tests.batch.conftest import save
from tests.files.samples import pdf


def names(rows):
    return [[file.name for file in row.files] for row in rows]


def test_a_cell_names_no_file_or_several(read, tmp_path):
    (tmp_path / "in").mkdir()
    save(tmp_path / "a.txt", "A"), save(tmp_path / "in" / "b.txt", "B")
    table = 'prompt,Scan\nOne,a.txt\nTwo,"a.txt; in\\b.txt"\nNone,\n'
    assert names(read.rows("p.csv", table, files="scan")) == [["a.txt"], ["a.txt", "b.txt"], []]
    lines = '{"prompt": "None"}\n{"prompt": "Two", "scan": ["a.txt", "in/b.txt"]}'
    assert names(read.rows("p.jsonl", lines, files="scan")) == [[], ["a.txt", "b.txt"]]


def test_with_files_the_prompt_may_be_the_same_for_all_rows(read, tmp_path):
    save(tmp_path / "a.txt", "A")
    options = {"files": "scan", "template": "Sum it up."}
    assert read.prompts("p.csv", "scan\na.txt\n", **options) == ["Sum it up."]
    assert "names no file" in read.refusal("p.csv", "id,scan\n1,a.txt\n2,\n3,a.txt\n", **options)


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("gone.txt", "There is no file 'gone.txt'"),
        (".", "There is no file '.'"),
        ("../outside.txt", "is outside the input's folder"),
        ("link.txt", "is outside the input's folder"),
        ("locked.pdf", "locked.pdf: This PDF is encrypted"),
        (";".join("abcdefghijk"), "at most 10 files"),
    ],
)
def test_a_refusal_names_the_row_and_the_cause(read, tmp_path, cell, cause):
    (folder := tmp_path / "in").mkdir()
    (folder / "link.txt").symlink_to(save(tmp_path / "outside.txt", "Private."))
    save(folder / "locked.pdf", pdf("Text", password="secret"))
    said = read.refusal("in/p.csv", f'prompt,file\nOne,\nTwo,"{cell}"\n', files="file")
    assert said.startswith("Row 3, column 'file': ") and cause in said


def test_a_misspelt_column_is_refused(read):
    assert "no column 'scan' for --files" in read.refusal("p.csv", "prompt,file\nOne,a.txt\n", files="scan")


def test_batches_that_were_saved_without_files_keep_their_digest(tmp_path):
    with reading.read(str(save(tmp_path / "p.csv", "prompt,file\nOne,a.txt\n")), Options(), print) as rows:
        assert rows.digest == hashlib.sha256(b'"One"').hexdigest()


def test_files_reach_the_model_and_notices_every_output(batch, provider, tmp_path):
    save(tmp_path / "a.txt", "Nuts cost 3."), save(tmp_path / "scan.pdf", pdf(""))
    text, scan = provider.script(says("Three.")), provider.script(says("Blank."))
    batch.file(f"prompt,file\n{text.prompt},a.txt\n{scan.prompt},scan.pdf;a.txt\n", "in.csv")
    done = batch.run("--files", "file")
    none, notice = done.column("notices")
    assert done.status == 0 and none is None and "scan.pdf" in notice and f"Row 3: {notice}" in done.stderr
    assert all("Nuts cost 3." in json.dumps(script.requests) for script in (text, scan))

    for name in ("out.csv", "out.xlsx"):
        assert batch.run("--files", "file", "--resume", "--out", tmp_path / name).status == 0
    assert list(csv.reader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))[2][-1] == notice
    assert list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values)[2][-1] == notice

    assert "no batch to resume" in batch.run("--resume").stderr
    save(tmp_path / "a.txt", "Nuts cost 4.")
    assert "no batch to resume" in batch.run("--files", "file", "--resume").stderr
    assert len(text.requests) == 1


def test_nothing_is_asked_if_a_file_is_missing_or_would_be_overwritten(batch, provider, tmp_path):
    script, attached = provider.script(says("No.")), save(tmp_path / "a.csv", "Kept.")
    assert (
        batch.file(f"prompt,f\n{script.prompt},a.csv\nTwo,b.csv\n", "in.csv").run("--files", "f").status == 2
    )
    done = batch.file(f"prompt,f\n{script.prompt},a.csv\n", "in.csv").run("--files", "f", "--out", attached)
    assert (
        "would replace the input" in done.stderr and attached.read_text() == "Kept." and not script.requests
    )


def test_a_file_that_changes_during_the_batch_stops_it_until_it_is_back(batch, provider, tmp_path):
    path = save(tmp_path / "a.txt", "Old.")
    script = provider.script(lambda request: save(path, "New.") and says("Changed."), says("Seen."))
    batch.file(f"prompt,file\n{script.prompt},\n{script.prompt},a.txt\n", "in.csv")
    done = batch.run("--files", "file", "--concurrency", 1)
    assert done.column("status") == ["completed", "pending"] and "Row 3: a.txt has changed" in done.stderr
    save(path, "Old.")
    assert batch.run("--files", "file", "--resume").column("answer") == ["Changed.", "Seen."]
