import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ai.batch.reading import rows, source
from ai.core.errors import AssistantError

PROMPTS = ["Is 10 – 20 fine, café?", 'Say "hi"; twice']
FIRST, SECOND = '"Is 10 – 20 fine, café?"', '"Say ""hi""; twice"'
TABLE = f"id,prompt\n1,{FIRST}\n2,{SECOND}\n"
TABS = f"id\tprompt\r\n1\t{FIRST}\r\n2\t{SECOND}\r\n"
SAME = {
    "plain.csv": TABLE,
    "windows.CSV": TABLE.replace("\n", "\r\n") + "\x1a",
    "padded.csv": f"id,prompt,note\n1, {FIRST} ,a\n2,{SECOND}  ,b",
    "old-mac.csv": TABLE.replace("\n", "\r"),
    "decomposed.csv": TABLE.replace("é", "e\u0301"),
    "semicolons.csv": f"ID; PROMPT \n1;{PROMPTS[0]}\n;\n   \n2;{SECOND}\n;\n",
    "pipes.csv": f"id|prompt\n1|{PROMPTS[0]}\n2|{PROMPTS[1]}",
    "sep-line.csv": f"sep=;\nid;prompt\n1;{PROMPTS[0]}\n2;{SECOND}",
    "spaced.csv": f"id, prompt\n1, {FIRST} \n2, {SECOND}",
    "titled.csv": f"Questions for March,\n,\n{TABLE}",
    "title-with-commas.csv": f"Questions, all of them, for March\n\n{TABLE}",
    "title-is-prompt.csv": f"Prompt\n{TABLE}",
    "details.csv": f"Exported,2024-03-01\nBy:,Ann\n{TABLE}",
    "details-like-names.csv": f"Author,Ann\nTeam,Sales\n{TABLE}",
    "footer.csv": f"{TABLE}\nExported by Ann on 3 May",
    "bare-total.csv": f"{TABLE}Total,",
    "colons.csv": TABLE.replace("id,prompt", "ID:,Prompt:"),
    "one-column-two-titles.csv": f"Questions for March\nMade by Ann\nprompt\n{FIRST}\n{SECOND}",
    "one-column-title-like-a-name.csv": f"Questions\nprompt\n{FIRST}\n{SECOND}",
    "trailing-commas.csv": f"id,prompt\n1,{FIRST},\n2,{SECOND},,",
    "short-rows.csv": f"prompt,note\n{FIRST}\n{SECOND},x",
    "units-and-totals.csv": f"prompt,cost\n,EUR\n{FIRST},1\n{SECOND},2\nTotal,3",
    "two-files-joined.csv": f"id,prompt\n1,{FIRST}\n\ufeffid,prompt\n2,{SECOND}",
    "fenced.csv": f"```csv\n{TABLE}```\n",
    "one-column.csv": f"prompt\n{PROMPTS[0]}\n{PROMPTS[1]}",
    "one-column-quoted.csv": f"Prompt\n{FIRST}\n{SECOND}",
    "one-column-titled.csv": f"Questions for March\n\nprompt\n{PROMPTS[0]}\n{SECOND}",
    "one-column-named.csv": f"Question\n{PROMPTS[0]}\n{SECOND}",
    "one-column-named-titled.csv": f"Our survey\n\nQuestion\n{PROMPTS[0]}\n{SECOND}",
    "one-column-odd-name.csv": f"Anliegen\n{PROMPTS[0]}\n{SECOND}",
    "one-column-details.csv": f"# Exported: 2024\n# By: Ann\nAnliegen\n{FIRST}\n{SECOND}",
    "one-column-bare.csv": f"{PROMPTS[0]}\n{SECOND}",
    "one-column-of-three.csv": f",Question,\n,{FIRST},\n,{SECOND},",
    "tabs.tsv": TABS,
    "tabs.csv": TABS,
    "commas.tsv": TABLE,
    "unicode-text.txt": TABS.encode("utf-16"),
    "unicode-text-one-column.txt": f"prompt\r\n{FIRST}\r\n{SECOND}\r\n".encode("utf-16"),
    "unicode-text-bare.txt": f"{FIRST}\r\n{SECOND}\r\n".encode("utf-16"),
    "lines.txt": f"  {PROMPTS[0]} \n\n \n{PROMPTS[1]}",
    "from-a-web-page.txt": "\n".join(PROMPTS).replace(" ", "\u00a0"),
    "csv-named.txt": TABLE,
    "csv-named.xlsx": TABLE,
    "csv-named.json": TABLE,
    "no-ending": TABLE,
}


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_people_save_it_gives_the_clean_files_prompts(read, name):
    assert read.prompts(name, SAME[name]) == PROMPTS


@pytest.mark.parametrize(
    "lines",
    [
        ["Hello, world", "Bye, now"],
        ["red,green", "blue,pink"],
        ['"To be or not to be"', '"Hamlet" is by whom?', 'A 5" nail'],
        ['"An open quote', "and the next prompt"],
        ["a\tb", "no tab here"],
        ["Be quick, prompt, kind", "Be slow, late, rude"],
        ["one", "two", "three", "prompt", "five"],
        ["a\u2028b\x0cc", "d\x85e"],
        ['{"a": 1}', '{"a": 2}'],
        ["[urgent] Call me", "[1] Later"],
        ["Ça va\u00a0? Oui"],
        ["question", "answer"],
        ["What is a prompt?", "Prompt", "Another one"],
    ],
)
def test_each_line_of_plain_text_is_a_prompt_just_as_it_stands(read, lines):
    assert read.prompts("in.txt", "\n".join(lines)) == lines


@pytest.mark.parametrize(
    "lines",
    [
        ["Hello", "What is love?"],
        ["Tell a joke", "Write a long poem about the sea and the sky"],
        ["Hello, world", "What is love, really?"],
        ["Rhyme this: a, b", "Rhyme this: c, d"],
        ["What is 1,000 + 2,000?", "What is 3,5?"],
        ["Only one prompt, with comma"],
    ],
)
def test_a_column_with_no_header_loses_no_prompt(read, lines):
    assert read.prompts("in.csv", "\n".join(lines)) == lines


@pytest.mark.parametrize("lines", [["Country", "France", "Spain"], ["stadt", "Bonn"], ["Kunde", "Ann Lee"]])
def test_a_column_of_words_may_have_any_name_that_stands_out(read, lines):
    assert read.prompts("in.csv", "\n".join(lines)) == lines[1:]


@pytest.mark.parametrize(
    ("content", "prompts"),
    [
        ("id,prompt\n1,Mean\n2,Median\n3,Total", ["Mean", "Median", "Total"]),
        ("prompt,level\nMean,1\nSum,2", ["Mean", "Sum"]),
        ("prompt,expected\nHi,\n2+2,4", ["Hi", "2+2"]),
        ("prompt;cost\nRent;1.200,5\nFood;7\nTotal;1.207,50 €", ["Rent", "Food"]),
    ],
)
def test_a_row_with_a_prompt_is_left_out_only_if_it_adds_up_the_others(read, content, prompts):
    assert read.prompts("in.csv", content) == prompts


def test_a_quoted_cell_keeps_its_line_breaks(read):
    assert read.prompts("in.csv", 'id,prompt\r\n1,"one\r\n\r\ntwo"\r\n2,three') == ["one\n\ntwo", "three"]
    assert read.prompts("in.csv", 'prompt\n"one\ntwo"\nthree') == ["one\ntwo", "three"]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_sheets_one_column_saved_as_text_keeps_its_line_breaks(read, encoding):
    assert read.prompts("in.txt", '"one\ntwo"\r\nthree\r\n'.encode(encoding)) == ["one\ntwo", "three"]


def test_quotes_that_can_only_be_text_stay(read):
    assert read.prompts("in.csv", 'id,prompt\n1,A 5" nail\n2,"Hamlet" by whom?') == [
        'A 5" nail',
        '"Hamlet" by whom?',
    ]


def test_a_single_column_may_hold_the_word_prompt_between_commas(read):
    assert read.prompts("in.csv", "prompt\nBe quick, prompt, kind\na,b") == ["Be quick, prompt, kind", "a,b"]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("in.csv", "id,prompt\n1,Fine\n2,Hello, world", ["Row 3", "3 cells"]),
        ("in.csv", "id,prompt,note\n1,Hello, world,", ["Row 2", "4 cells"]),
        ("in.csv", 'id,prompt\n1,"a\nb"\n2,"Open\n3,Next', ["Row 3 (line 4)", "never closed"]),
        ("in.csv", 'id,prompt\n1,"Open\n2,"Next"', ["Row 2", "never closed"]),
        ("in.csv", 'id,prompt\n1,"He said "hi" to me"', ["Row 2", "twice"]),
        ("in.csv", 'id,"prompt\n1,x', ["Row 1", "never closed"]),
        ("in.csv", 'prompt\n"Open\nNext', ["Row 2", "never closed"]),
        ("in.csv", "city,topic\nBonn,rain", ["'city', 'topic'", "--column"]),
        ("in.csv", "city;topic\nBonn;rain;wind", ["Row 2", "3 cells"]),
        ("in.csv", "Report\ncity,topic\nBonn,rain", ["'city', 'topic'"]),
        ("in.csv", "city,speed\nBonn,slow\nKöln,prompt\nUlm,slow", ["'city', 'speed'"]),
        ("in.csv", "1,What is love?\n2,Who are you?", ["no column 'prompt'"]),
        ("in.txt", "city\ttopic\nBonn\train", ["'city', 'topic'"]),
        ("in.csv", "prompt,prompt\na,b", ["two columns"]),
        ("in.csv", "Prompt,prompt\na,b", ["Row 2", "different values"]),
        ("in.csv", "a,prompt,b;prompt\n1,2,3;4", ["--delimiter"]),
        ("in.csv", "apple\nbanana\ncherry", ["Row 1", "--header-row 0"]),
        ("in.csv", '"id,prompt"\n"1,Hello"', ["Row 1", "whole header in one cell"]),
        ("in.csv", "id,prompt\n1,a\n2,\n3,c", ["Row 3", "--skip-empty"]),
        ("in.csv", "id,prompt\n", ["no prompts"]),
        ("in.csv", "prompt\n", ["no prompts"]),
        ("in.csv", "", ["no prompts"]),
        ("in.txt", " \n\n", ["no prompts"]),
        ("in.txt", "a\n" + "x" * 200_001, ["Line 2", "200,000"]),
        ("in.csv", "prompt" + ",x" * 2000, ["Row 1", "2,000 columns"]),
        ("in.csv", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", [".xls"]),
        ("in.txt", b"%PDF-1.7\n", ["pdf"]),
        ("in.txt", "{\\rtf1 Hello}", ["rich text"]),
        ("in.txt", bytes(range(256)) * 4, ["not text"]),
        ("in.xlsx", "<html><table><tr><td>prompt", ["web page"]),
        ("in.xlsx", "Access denied. Sign in first.", ["not a workbook"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_is_broken_or_unclear_is_refused_with_its_place_and_cause(read, name, content, words):
    refusal = read.refusal(name, content)
    assert all(word in refusal for word in words), refusal


@pytest.mark.parametrize(
    ("name", "content", "options", "prompts"),
    [
        ("in.csv", "a,prompt,b;prompt\n1,2,3;4", {"delimiter": ";"}, ["4"]),
        ("in.csv", "x,y\nred,green", {"delimiter": ""}, ["red,green"]),
        ("in.txt", "a\tb\nc\td", {"delimiter": ""}, ["a\tb", "c\td"]),
        ("in.txt", "prompt\nb", {"format": "lines"}, ["prompt", "b"]),
        ("in.txt", "prompt\nb", {"header_row": 0}, ["prompt", "b"]),
        ("in.csv", "Say hi\nSay bye", {"header_row": 0}, ["Say hi", "Say bye"]),
        ("in.csv", "Say hi\nSay bye", {"header_row": 1}, ["Say bye"]),
        ("in.csv", "a,b\nc,prompt\n1,x", {"header_row": 2}, ["x"]),
        ("in.csv", "1,one\n2,two", {"header_row": 0, "column": "column_2"}, ["one", "two"]),
        ("in.csv", "id,prompt\n1,a\n2,\n3,c", {"skip_empty": True}, ["a", "c"]),
        ("in.csv", "Prompt,prompt\na,b", {"column": "Prompt"}, ["a"]),
        ("in.csv", "Title\nCity; Long  Topic\nBonn;rain, wind", {"column": "long topic"}, ["rain, wind"]),
        ("in.txt", "city\ttopic\nBonn\train", {"column": "topic"}, ["rain"]),
        ("in.csv", "a,a,b\n1,2,3", {"column": "a_2"}, ["2"]),
    ],
)
def test_an_option_settles_what_was_unclear(read, name, content, options, prompts):
    assert read.prompts(name, content, **options) == prompts


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("titled.csv", "header is row 3"),
        ("short-rows.csv", "Row 2 is the first with fewer cells"),
        ("units-and-totals.csv", "Row 2 holds units"),
        ("units-and-totals.csv", "Row 5 holds totals"),
        ("footer.csv", "read as a footer"),
        ("two-files-joined.csv", "Row 3 repeats the header"),
        ("one-column-odd-name.csv", "read as the column's name"),
        ("one-column-bare.csv", "read as a prompt"),
    ],
)
def test_no_row_is_left_out_or_guessed_at_silently(read, name, words):
    read.prompts(name, SAME[name])
    assert words in read.said


def test_columns_with_no_name_or_the_same_name_are_all_kept(read):
    found = read.rows("in.csv", ",note,prompt,note,\n,a,p,b,\n1,c,q,d,")
    assert read.columns == ["column_1", "note", "prompt", "note_2"]
    assert found[1].values == {"column_1": "1", "note": "c", "prompt": "q", "note_2": "d"}


def test_a_very_long_cell_is_read_whole(read):
    (row,) = read.rows("in.csv", "prompt,log\n" + "p" * 200_000 + ',"' + "line\n" * 100_000 + 'end"')
    assert (len(row.prompt), len(row.values["log"])) == (200_000, 500_003)


@pytest.mark.parametrize(
    ("template", "prompt"),
    [
        ("About { City }: {topic}", "About {topic}: rain"),
        ("{{topic}} is {{{topic}}}", "{topic} is {rain}"),
        ('{topic}: answer {"a": {"b": 1}}', 'rain: answer {"a": {"b": 1}}'),
        ("{topic}{note.x}!", "rain!"),
    ],
)
def test_a_template_fills_its_places_once_and_leaves_other_braces(read, template, prompt):
    assert read.prompts("in.csv", "city,topic,note.x\n{topic},rain,", template=template) == [prompt]


def test_a_template_wraps_plain_lines(read):
    assert read.prompts("in.txt", "a, b\nc", template="Translate: {prompt}") == [
        "Translate: a, b",
        "Translate: c",
    ]


def test_a_template_with_a_wrong_place_or_none_is_refused(read):
    assert "no column 'town'. Row 2 has 'city', 'topic'" in read.refusal(
        "in.csv", "city,topic\na,b", template="{town}"
    )
    assert "names no column" in read.refusal("in.csv", "city\na", template="Hello")


def test_input_past_a_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(rows, "MAX_ROWS", 3)
    assert "limit of 3 rows" in read.refusal("in.txt", "a\nb\nc\nd")
    assert "1,000,000 rows" in read.refusal("in.txt", "a\n" * 1_100_000)
    assert "5,000,000 lines" in read.refusal("in.txt", "\n" * 5_000_001)
    assert "800 KiB" in read.refusal("in.txt", "\x1b" * 150_000 + "x", encoding="utf-8")
    assert "16,000,000 characters" in read.refusal("in.csv", 'prompt\n"' + ("x" * 999 + "\n") * 16_001)
    with (read.folder / "huge.csv").open("wb") as huge:
        huge.truncate(source.MAX_FILE_BYTES + 1)
    with pytest.raises(AssistantError, match="100 MiB"):
        source.load(huge.name)


PROPERTY = settings(
    max_examples=150, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)


@PROPERTY
@given(
    cells=st.lists(st.text('ab ,;\t"\n|é', max_size=8).map("x{}y".format), min_size=1, max_size=4),
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    others=st.integers(0, 2),
)
def test_any_table_that_the_csv_module_writes_is_read_back(read, cells, delimiter, encoding, others):
    text = io.StringIO()
    table = [[*["id", "note"][:others], "prompt"], *([*[cell] * others, cell] for cell in cells)]
    csv.writer(text, delimiter=delimiter).writerows(table)
    assert read.prompts("in.csv", text.getvalue().encode(encoding)) == cells


PIECES = [b"prompt", b"a", b",", b";", b"\t", b'"', b"\n", b"\r", b" ", b"\0", b"\xe9", b"\xff\xfe", b"```"]
JSON_PIECES = [b"{", b"}", b"[", b"]", b":", b'"prompt"', b"1", b"null", b"sep=", b"PK\x03\x04"]


@PROPERTY
@given(
    content=st.lists(st.sampled_from(PIECES + JSON_PIECES), max_size=14).map(b"".join),
    ending=st.sampled_from(["txt", "csv", "json", "xlsx"]),
)
def test_any_bytes_give_prompts_or_a_refusal(read, content, ending):
    try:
        prompts = read.prompts(f"in.{ending}", content)
    except AssistantError:
        return
    assert all(prompt.strip() and "\0" not in prompt for prompt in prompts)
