import json

import pytest

from ai.batch.reading import json_rows

LINES = '{"id": 1, "prompt": "a\u2028é"}\n{"id": 2, "Prompt": " b "}\n'
ROWS = [{"id": 1, "prompt": "a\u2028é"}, {"id": 2, "prompt": "b"}]
SAME = {
    "lines.jsonl": LINES,
    "lines.json": LINES,
    "lines.txt": LINES,
    "lines.csv": LINES,
    "windows.jsonl": (LINES + '\n \n{}\n{"id": null}\n').replace("\n", "\r\n").encode("utf-16"),
    "commas.jsonl": LINES.replace("}\n", "},\n"),
    "fenced.jsonl": f"```json\n{LINES}```",
    "indented.jsonl": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "strings.jsonl": '"a\u2028é"\n""\n"b"',
    "array.json": json.dumps(ROWS, indent=2).encode("utf-8-sig"),
    "array.jsonl": json.dumps(ROWS),
    "array-no-ending": json.dumps(ROWS),
    "strings.json": json.dumps(["a\u2028é", "b"]),
    "strings-no-ending": json.dumps(["a\u2028é", "b"]),
    "wrapped.json": json.dumps({"count": 2, "rows": ROWS}),
    "wrapped-strings.json": json.dumps({"prompts": ["a\u2028é", "b"]}),
    "titled-strings.json": json.dumps({"title": "March", "prompts": ["a\u2028é", "b"]}),
    "pandas.json": json.dumps({"id": {"9": 1, "10": 2}, "prompt": {"10": "b", "9": "a\u2028é"}}),
    "columns.json": json.dumps({"id": [1, 2], "prompt": ["a\u2028é", "b"]}),
    "only-field.jsonl": '{"q": "a\u2028é"}\n{"q": "b"}',
}


@pytest.mark.parametrize("name", SAME)
def test_each_usual_shape_gives_the_same_prompts(read, name):
    assert read.prompts(name, SAME[name]) == ["a\u2028é", "b"]


def test_other_fields_keep_their_types_and_later_ones_become_columns(read):
    rows = read.rows("in.jsonl", '{"prompt": 7, "n": NaN}\n{"prompt": "a\\u0000\\ud83d", "tags": [1, true]}')
    assert [row.prompt for row in rows] == ["7", "a\ufffd"]
    assert rows[0].values["n"] is None and rows[1].values["tags"] == [1, True]
    assert read.columns == ["prompt", "n", "tags"]


def test_a_template_takes_any_value_as_json(read):
    content = '{"a": {"é": [1]}, "b": null, "c": false}'
    assert read.prompts("in.json", content, template="{a}|{b}|{c}") == ['{"é": [1]}||false']


def test_the_limit_on_length_holds_for_each_row_and_not_for_all_together(read, monkeypatch):
    monkeypatch.setattr(json_rows, "MAX_ROW_CHARACTERS", 50)
    prompts = ["x" * length for length in range(1, 49)]
    assert read.prompts("in.json", json.dumps(prompts)) == prompts
    for long_row in ("x" * 49, "x" * 500, {"prompt": [1] * 500}):
        assert "Line 3 begins a value of more" in read.refusal(
            "in.json", json.dumps(["a", long_row], indent=0)
        )


GOOD = '{"prompt": "a"}\n'


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (GOOD * 9000 + "{oops\n" + GOOD, "Line 9001 is not valid JSON"),
        (GOOD + '{"prompt": "a"\n' + GOOD, "Line 2 is not valid JSON"),
        (GOOD + '{"prompt": "cut', "Line 2 is not valid JSON"),
        (GOOD + '{"text": "b"}', "Line 2 has no 'prompt'"),
        (GOOD + '{"id": 1, "prompt": null}', "Line 2 has nothing"),
        (GOOD + '{"prompt": ["b"]}', "Line 2 has a list"),
        (GOOD + '{"prompt": "a", "prompt": "b"}', "twice"),
        ("// rows\n" + GOOD, "Line 1 is not valid JSON: it has a comment"),
        (GOOD + '{"prompt": "b",}', "comma"),
        (GOOD + "17", "Line 2 is not an object"),
        (GOOD + '{"prompt": "a", "n": ' + "9" * 5000 + "}", "Line 2 cannot be read"),
        ('{"prompt": "a", "x": ' + "[" * 65 + "]" * 65 + "}", "nested"),
        ("[" * 100_000, "nested"),
        ('[\n"a",\n["b"]]', "Item 2 (line 3)"),
        ('["a"\n"b"]', "Line 2 is not valid JSON"),
        ('["a", "b"', "not valid JSON"),
        ('["a"]\n["b"]', "Line 2 goes on"),
        ('{"a": 1, "b": 2}', "'a', 'b'"),
        ("What is this?", "Line 1 is not valid JSON"),
        ("[]", "no prompts"),
    ],
    ids=lambda value: value[-30:],
)
def test_broken_json_is_refused_with_its_line(read, content, words):
    assert words in read.refusal("in.jsonl", content)
