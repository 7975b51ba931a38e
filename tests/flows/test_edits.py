"""Small edits, and the `requires` that a save works out."""

import json

import pytest

from fluksio.flows import jobs
from fluksio.flows.engine import limits
from tests.flows.documents import constant, flow, formula, table, template
from tests.flows.test_api import refusal

ROWS = [{"when": "kg <= 2", "then": "4.90"}, {"when": "zone == 'EU'", "then": "48"}, {"then": "kg * 4"}]
PARCEL = flow(
    table("base", ROWS, "zone", "kg"),
    template("note", 'Pay "{{ base }}" now.\nDanke schön', "base"),
    kg="number",
    zone=("text", "DE"),
    tip=("number", 0),
)


@pytest.fixture
def edit(author):
    author.ok("PUT", "/f", PARCEL)
    return lambda old, new, **headers: author.api("PATCH", "/f", {"old": old, "new": new}, **headers)


def nodes_of(client):
    return client.ok("GET", "/f")["nodes"]


def changed_lines(answer):
    return [line for line in answer.json()["diff"].splitlines()[2:] if line[0] in "+-"]


def test_one_number_changes_in_a_new_draft_and_the_difference_is_only_that(author, edit):
    author.ok("POST", "/f/publish", {"version": 1})
    answer = edit("4.90", "5.20")
    assert answer.json().items() >= {"name": "f", "version": 2, "published": 1, "issues": []}.items()
    assert changed_lines(answer) == ["-    when kg <= 2 → 4.90", "+    when kg <= 2 → 5.20"]
    assert nodes_of(author) == json.loads(json.dumps(PARCEL["nodes"]).replace("4.90", "5.20"))
    ran = [author.ok("POST", "/f/run", {"inputs": {"kg": 1}, "version": number}) for number in (None, 2)]
    assert [each["trace"][0]["value"] for each in ran] == [4.9, 5.2]


@pytest.mark.parametrize(
    ("old", "new", "rows"),
    [
        ("4", "3", [*ROWS[:2], {"then": "kg * 3"}]),
        ("kg<=2", "kg < 3", [{"when": "kg < 3", "then": "4.90"}, *ROWS[1:]]),
        ('"then": "48"', '"then": 50', [ROWS[0], ROWS[1] | {"then": 50}, ROWS[2]]),
        ("'EU'", '"US"', [ROWS[0], ROWS[1] | {"when": 'zone == "US"'}, ROWS[2]]),
        (" * 4", "", [*ROWS[:2], {"then": "kg"}]),
        (4.9, 5, [ROWS[0] | {"then": "5"}, *ROWS[1:]]),
    ],
    ids=["whole numbers only", "other spaces", "as JSON", "quotes in text", "to nothing", "as numbers"],
)
def test_old_is_found_as_people_and_models_write_it(author, edit, old, new, rows):
    assert edit(old, new).json()["issues"] == []
    assert nodes_of(author)[0]["params"]["rows"] == rows


def test_a_piece_from_one_string_to_another_is_json(author, edit):
    assert edit('kg * 4"}]}},{"id":"note', 'kg * 5"}]}},{"id":"note').json()["issues"] == []
    assert nodes_of(author)[0]["params"]["rows"][2] == {"then": "kg * 5"}
    assert nodes_of(author)[1] == PARCEL["nodes"][1]


def test_a_node_is_added_and_requires_what_it_reads(author, edit):
    added = '{"id":"gross","type":"formula","params":{"expression":"base + tip"}},'
    assert edit('{"id":"note"', added + '{"id":"note"').json()["issues"] == []
    assert nodes_of(author)[1] == formula("gross", "base + tip", "base", "tip")


@pytest.mark.parametrize(
    ("old", "new", "text"),
    [
        ('"{{ base }}"', '"{{ base }} €"', 'Pay "{{ base }} €" now.\nDanke schön'),
        (r"\"{{ base }}\"", r"\"{{ base }} €\"", 'Pay "{{ base }} €" now.\nDanke schön'),
        ("now.\nDanke", "soon.\n\nDanke", 'Pay "{{ base }}" soon.\n\nDanke schön'),
        (r"now.\nDanke", r"soon.\n\nDanke", 'Pay "{{ base }}" soon.\n\nDanke schön'),
        ("schön", r"C:\new \1", 'Pay "{{ base }}" now.\nDanke C:\\new \\1'),
        ("Pay ", "Send ", 'Send "{{ base }}" now.\nDanke schön'),
        ("Pay", '","x":"', '","x":" "{{ base }}" now.\nDanke schön'),
        ("Pay", "P\0ay\ud800", 'Pay\ufffd "{{ base }}" now.\nDanke schön'),
    ],
)
def test_inside_a_string_new_is_text(author, edit, old, new, text):
    assert edit(old, new).status_code == 200
    assert nodes_of(author)[1]["params"] == {"template": text}


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("7.77", "1", "not in the flow"),
        ("90", "1", "not in the flow"),
        ("", "1", "not in the flow"),
        (" \n", "1", "not in the flow"),
        (".*", "1", "not in the flow"),
        ("kg", "weight", "more than once"),
        ("4.90", "4.90", "the flow is the same"),
        ('"title"', '"colour":"red","title"', "the flow is the same"),
        ('"then":"48"', '"then":', "no longer valid JSON"),
        ('"outputs":["note"]', '"outputs":"note"', "outputs: Input should be a valid list"),
        ("A test", "x" * 201, "title: String should have at most 200"),
        ('"default":0', '"default":NaN', "cannot be stored"),
        ('"default":0', '"default":1e999', "cannot be stored"),
        ('"default":0', r'"default":"\u0000"', "cannot be stored"),
        ('"default":0', r'"default":{"\ud800":1}', "cannot be stored"),
        ('"default":0', '"default":' + "[" * 100 + "]" * 100, "nested too deeply"),
        ('"default":0', '"default":' + "[" * 50_000 + "]" * 50_000, "broken"),
        ('"default":0', '"default":' + "9" * 5000, "broken"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_an_edit_that_cannot_be_made_says_why_and_saves_nothing(author, edit, old, new, words):
    refused = edit(old, new)
    assert refusal(refused) == (422, "invalid") and words in refused.json()["detail"]
    assert author.ok("GET", "/f")["version"] == 1


def test_an_ambiguous_edit_is_shown_the_places(edit):
    detail = edit("kg", "weight").json()["detail"]
    assert '"name":"kg"' in detail and '"when":"kg <=' in detail


@pytest.mark.parametrize(
    "body", [{}, {"old": "48"}, {"old": 48, "new": True}, {"old": "48", "new": None}, []]
)
def test_old_and_new_must_both_be_text_or_numbers(author, edit, body):
    assert refusal(author.api("PATCH", "/f", body)) == (422, "invalid")


def test_an_edit_is_held_to_the_size_of_a_flow(edit):
    too_much = "x " * limits.DOCUMENT_BYTES
    for old, new in [(too_much, "1"), ("Pay", too_much), ("Pay", "x" * (limits.DOCUMENT_BYTES - 10))]:
        assert refusal(edit(old, new)) == (413, "too_large")


def test_a_large_flow_that_repeats_itself_gets_a_short_answer(author):
    author.ok("PUT", "/f", flow(template("out", "a " * 95_000 + "end")))
    refused = author.api("PATCH", "/f", {"old": "a " * 45_000, "new": "b"})
    assert refused.status_code == 422 and len(refused.content) < 1000
    assert author.ok("PATCH", "/f", {"old": "end", "new": "stop"})["version"] == 2


def test_an_edit_that_spoils_the_logic_is_a_draft_with_issues_which_the_next_mends(author, edit):
    issues = edit("kg <= 2", "kg && 2").json()["issues"]
    assert [(each["at"], "Use and" in each["detail"]) for each in issues] == [("base", True)]
    assert edit("&&", "<").json()["issues"] == []


@pytest.mark.parametrize(("rights", "status"), [([], 403), (["add", "delete"], 403), (["change"], 200)])
def test_an_edit_needs_the_right_to_change(member, edit, rights, status):
    assert member(*rights).api("PATCH", "/f", {"old": "48", "new": "50"}).status_code == status


def test_an_edit_neither_creates_a_flow_nor_brings_one_back(author, edit):
    author.ok("DELETE", "/f")
    assert refusal(edit("48", "50")) == (404, "not_found")
    assert refusal(author.api("PATCH", "/nowhere", {"old": "48", "new": "50"})) == (404, "not_found")


def test_an_edit_of_a_stale_revision_is_a_conflict_whether_or_not_old_is_still_there(author, edit):
    read = {"If-Match": author.api("GET", "/f")["ETag"]}
    first = edit("48", "50", **read)
    assert refusal(edit("48", "51", **read)) == refusal(edit("4.90", "5", **read)) == (409, "conflict")
    assert edit("50", "51", **{"If-Match": first["ETag"]}).json()["version"] == 3


def test_an_edit_does_not_overwrite_a_save_that_comes_while_it_is_checked(author, edit, monkeypatch):
    def save_meanwhile(*arguments):
        monkeypatch.undo()
        author.ok("PUT", "/f", {**constant(1), "version": 1})
        return jobs.check(*arguments)

    monkeypatch.setattr(jobs, "check", save_meanwhile)
    assert refusal(edit("48", "50")) == (409, "conflict")
    assert nodes_of(author) == constant(1)["nodes"]


def test_an_edit_is_a_revision_that_can_be_undone(author, edit):
    answer = edit("48", "50")
    revision = int(answer["ETag"].strip('"'))
    assert author.ok("GET", f"/f/revisions/{revision}")["diff"] == answer.json()["diff"]
    author.ok("POST", "/f/undo", {"revision": revision})
    assert nodes_of(author) == PARCEL["nodes"]


def test_an_edited_node_requires_what_it_reads_now(author, edit):
    assert edit("zone == 'EU'", "tip > 1").json()["issues"] == []
    assert [node["requires"] for node in nodes_of(author)] == [["kg", "tip"], ["base"]]


@pytest.mark.parametrize(
    ("node", "requires"),
    [
        (formula("out", "b * a + b"), ["b", "a"]),
        (formula("out", "a", "c", "b"), ["c", "b", "a"]),
        (formula("out", "len('a') + ({b: c}).b"), ["c"]),
        (table("out", [{"when": "a > 1", "then": "b"}, {"then": "later"}]), ["a", "b", "later"]),
        (template("out", "a is {{ b }}"), ["b"]),
    ],
)
def test_a_save_adds_to_requires_what_the_expressions_read(author, node, requires):
    given = {key: value for key, value in node.items() if value}
    document = flow(given, formula("later", "1"), outputs=["out"], **dict.fromkeys("abc", ("number", 1)))
    saved = author.ok("PUT", "/f", document)
    assert (saved["nodes"][0]["requires"], saved["issues"]) == (requires, [])
    assert "out" in author.ok("POST", "/f/run", {"version": 1})["outputs"]


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ([formula("out", "prise * 2")], "no input or node is named 'prise'"),
        ([formula("a", "out"), formula("out", "a")], "cycle"),
        ([table("out", [{"when": "(1", "then": "1"}, {"then": "price"}])], "do not match"),
    ],
)
def test_what_cannot_be_worked_out_is_one_issue(author, nodes, words):
    [issue] = author.ok("PUT", "/f", flow(*nodes, price="number"))["issues"]
    assert words in issue["detail"]


def test_working_out_requires_never_makes_a_flow_that_cannot_be_read_or_saved_again(author):
    full = flow(formula("out", "a + b", *["a"] * limits.REQUIRES), a="number", b="number")
    assert "add 'b'" in author.ok("PUT", "/f", full)["issues"][0]["detail"]
    names = [f"{'n' * 60}{number}" for number in range(limits.INPUTS)]
    wide = [formula(f"sum{number}", "+".join(names)) for number in range(40)]
    assert author.api("PUT", "/g", flow(*wide, **dict.fromkeys(names, "number"))).status_code == 413
