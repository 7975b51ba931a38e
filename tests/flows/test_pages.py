"""The flow pages as the server sends them."""

import json
import re
import shlex
from html import unescape
from itertools import combinations

import pytest
from django.utils.html import strip_tags
from hypothesis import given, settings
from hypothesis import strategies as st

from fluksio.flows import differences, graph
from tests.flows.documents import constant, flow, formula, node, table, template
from tests.support import FLOW

MARKUP = "</svg></textarea>\"'><script>alert(1)</script>"


def words(response):
    return " ".join(unescape(strip_tags(response.content.decode())).split())


def standing(client):
    found = client.ok("GET", "/f")
    return found["version"], found["published"]


@pytest.mark.parametrize("path", ["", "temperature/", "temperature/compare/", "temperature/publish/"])
def test_a_stranger_is_sent_to_sign_in(client, db, path):
    assert client.get(f"/flows/{path}")["Location"].startswith("/accounts/login/")


def test_the_list_is_searched_and_shows_deleted_flows_only_to_editors(author, member):
    assert "Ticket routing" not in words(author.get("/flows/?q=SHIP")) and "Shipping" in words(
        author.get("/flows/?q=SHIP")
    )
    assert "No flow matches" in words(author.get("/flows/?q=a%00%25b&page=x"))
    author.ok("DELETE", "/temperature")
    assert "Temperature" not in words(author.get("/flows/"))
    assert "Temperature" in words(author.get("/flows/?deleted"))
    assert member().get("/flows/?deleted").status_code == 403
    assert author.get("/flows/temperature/").status_code == 404


@pytest.mark.parametrize(
    ("method", "path", "queries"),
    [("get", "", 7), ("get", "f/", 9), ("post", "f/", 9), ("get", "f/compare/", 6)],
)
def test_a_pages_queries_do_not_grow_with_flows_or_versions(
    member, django_assert_num_queries, method, path, queries
):
    for version in range(5):
        author = member("add", "change")
        author.ok("PUT", "/f", {**constant(version), "version": version})
        author.ok("PUT", f"/other-{version}", FLOW)
    author.ok("POST", "/f/publish", {"version": 1})
    with django_assert_num_queries(queries):
        assert getattr(author, method)(f"/flows/{path}").status_code == 200


def test_the_form_runs_the_version_that_it_was_shown_for(author):
    inputs = {"n": "number", "t": "text", "b": ("boolean", True), "items": "list", "o": ("object", {"k": 1})}
    author.ok("PUT", "/f", flow(template("out", "{{ [n * 3, t, b, items, o] }}", *inputs), **inputs))
    author.ok("PUT", "/f", {**constant(2), "version": 1})
    entered = {"version": 1, "input-n": "0.1", "input-t": " x", "input-items": "[]", "input-o": ""}
    assert author.post("/flows/f/", entered).context["run"].outputs == {"out": '[0.3," x",false,[],{"k":1}]'}


@pytest.mark.parametrize(
    ("name", "entered"),
    [
        *[("n", each) for each in ("", "warm", "NaN", "1e999999999")],
        *[("items", each) for each in ("[1", "{}", "[NaN]", '["\\ud83d"]', "[" * 5000, "[" * 40 + "]" * 40)],
    ],
    ids=lambda value: value[:12],
)
def test_the_form_names_the_field_that_does_not_fit(author, name, entered):
    author.ok("PUT", "/f", flow(formula("out", "1"), n="number", items="list"))
    page = author.post("/flows/f/", {"input-n": "1", "input-items": "[]", f"input-{name}": entered})
    assert list(page.context["form"].errors) == [name] and not page.context["run"].outputs


def test_a_failed_run_shows_the_fault_and_the_values_before_it(author):
    author.ok("PUT", "/f", flow(formula("first", "41 + 1"), formula("out", "first / 0", "first")))
    shown = words(author.post("/flows/f/"))
    assert "Value 42" in shown and "division by zero" in shown


@pytest.mark.parametrize("sound", [True, False])
def test_what_a_flow_says_stays_text_on_every_page(author, sound):
    text = f"`{MARKUP}`"
    parts = [
        formula("a", text),
        table("b", [{"when": f"{text} != ''", "then": text}]),
        template("c", MARKUP + "{{ t }}", "t"),
    ]
    document = flow(*parts, title=MARKUP, t=("text", MARKUP), o=("object", {MARKUP: 1})) | {
        "description": MARKUP
    }
    if not sound:
        document["nodes"] += [node(MARKUP, MARKUP, {MARKUP: MARKUP}, MARKUP), formula("d", MARKUP, MARKUP)]
    assert bool(author.ok("PUT", "/f", document)["issues"]) is not sound
    pages = [author.get(f"/flows/{path}") for path in ("", "f/", "f/compare/")]
    for page in [*pages, author.post("/flows/f/", {"input-t": MARKUP})]:
        assert (
            page.status_code == 200
            and b"<script>alert" not in page.content
            and b"&lt;script&gt;" in page.content
        )


def test_the_curl_line_hands_any_input_over_unchanged(author):
    awkward = 'it\'s $(echo no) `echo no` \\ "q" \n \x1b[2J !! é'
    author.ok("PUT", "/f", flow(formula("out", "t", "t"), t=("text", awkward)))
    line = author.get("/flows/f/").context["curl"]
    arguments = shlex.split(line.replace(" \\\n", ""))
    assert line.isascii() and "\x1b" not in line
    assert arguments[:2] == ["curl", "http://testserver/api/v1/flows/f/run"]
    assert author.ok("POST", "/f/run", json.loads(arguments[-1]))["outputs"] == {"out": awkward}


def test_buttons_follow_permissions_and_so_do_their_addresses(author, member):
    author.ok("PUT", "/f", constant(1))
    author.ok("PUT", "/f", {**constant(2), "version": 1})
    viewer = member()
    for action in ("publish", "restore", "delete"):
        path = f"/flows/f/{action}/"
        assert path in author.get("/flows/f/").content.decode()
        assert path not in viewer.get("/flows/f/").content.decode()
        assert viewer.post(path, {"version": 1}).status_code == 403
        assert author.get(path).status_code == 405
        assert author.post(path, {"version": 1, "revision": 1}).status_code == 409
    assert standing(author) == (2, None)


@pytest.mark.parametrize(
    "path", ["nothing/", "temperature/?version=2", "temperature/?version=x", "temperature/compare/?from=9"]
)
def test_what_is_not_there_is_a_page_that_says_so(author, path):
    page = author.get(f"/flows/{path}")
    assert page.status_code == 404 and "Not found" in words(page)


def test_text_cannot_pose_as_another_line_of_a_difference():
    diff = differences.unified(constant(1), {**constant(1), "title": "A test\noutputs: \u202eother"})
    assert [line for line in diff.splitlines()[2:] if line[0] == "+"] == [
        r"+title: 'A test\noutputs: \u202eother'"
    ]


names = st.sampled_from("abcdefg")


@given(st.lists(st.tuples(names, st.lists(names, max_size=4)), max_size=9))
@settings(max_examples=200, derandomize=True, deadline=None)
def test_any_draft_is_drawn_with_every_box_apart_and_inside_the_picture(wiring):
    drawn = graph.lay_out(
        flow(*[formula(name, "1", *needs) for name, needs in wiring], outputs=[], a="number")
    )
    assert sorted(box.name for box in drawn.boxes) == sorted({"a", *dict(wiring)})
    assert all(
        box.x + graph.WIDTH <= drawn.width and box.y + graph.HEIGHT <= drawn.height for box in drawn.boxes
    )
    for one, other in combinations(drawn.boxes, 2):
        assert abs(one.x - other.x) >= graph.WIDTH or abs(one.y - other.y) >= graph.HEIGHT


def test_a_deleted_flows_page_offers_editors_its_last_version_back(author, member):
    author.ok("PUT", "/f", constant(1))
    author.ok("PUT", "/f", {**constant(2), "version": 1})
    author.ok("DELETE", "/f")
    assert "/flows/f/restore/" not in member().get("/flows/f/").content.decode()
    form = dict(
        re.findall(r'name="(version|revision)" value="(\d+)"', author.get("/flows/f/").content.decode())
    )
    assert author.post("/flows/f/restore/", form)["Location"] == "/flows/f/"
    assert author.ok("GET", "/f")["nodes"] == constant(2)["nodes"]


def test_each_part_of_a_difference_names_its_node():
    def flow(price):
        rows = [{"when": f"x == {n}", "then": price if n == 5 else "0"} for n in range(9)]
        tables = [{"id": id, "type": "table", "requires": ["x"], "params": {"rows": rows}} for id in "ab"]
        return {"title": "T", "inputs": [], "nodes": tables, "outputs": ["a"]}

    hunks = [line for line in differences.unified(flow("1"), flow("2")).split("\n") if line.startswith("@@")]
    assert [hunk.partition(" @@ ")[2] for hunk in hunks] == ["table a(x)", "table b(x)"]


@pytest.mark.parametrize(
    "query", ["überweisung", "UBERWEISUNG", "u\u0308berw", "GEBÜHR strasse", "lodz", "运费"]
)
def test_the_list_finds_words_in_any_case_or_accent(author, query):
    described = {"title": "Überweisung", "description": "Die Gebühr je Straße in Łódź, 含运费"}
    author.ok("PUT", "/f", constant(1) | described)
    assert [version.flow.name for version in author.get("/flows/", {"q": query}).context["page"]] == ["f"]
    assert not author.get("/flows/", {"q": f"{query} absent"}).context["page"]


@pytest.mark.parametrize("action", ["publish", "restore", "delete"])
def test_a_button_pressed_in_two_tabs_acts_once_and_both_say_so(author, action):
    author.ok("PUT", "/f", constant(1))
    author.ok("PUT", "/f", {**constant(2), "version": 1})
    path, pressed = f"/flows/f/{action}/", {"version": 1, "revision": 2}
    assert [author.post(path, pressed).status_code for _ in range(2)] == [302, 302]
    assert author.get("/flows/f/revision.txt").text == "3"
    another = path if action != "delete" else "/flows/f/restore/"
    assert author.post(another, {"version": 2, "revision": 2}).status_code == 409


@pytest.mark.parametrize("action", ["publish", "restore", "delete"])
def test_signing_in_after_a_press_leads_back_to_the_flow(client, db, action):
    page = client.post(f"/flows/temperature/{action}/", {"version": 1}, follow=True)
    assert page.context["next"] == "/flows/temperature/" and "nothing was changed" in words(page)


def test_a_reader_tries_what_callers_get_and_a_draft_says_that_it_is_one(author, member):
    author.ok("PUT", "/f", constant(1))
    author.ok("POST", "/f/publish", {"version": 1})
    author.ok("PUT", "/f", {**constant(2), "version": 1})
    reader = member()
    assert reader.post("/flows/f/").context["run"].outputs == {"out": 1}
    assert "Runs published version 1" in words(reader.get("/flows/f/"))
    for page in (author.get("/flows/f/"), reader.get("/flows/f/?version=2")):
        assert "Runs draft version 2. Callers get published version 1." in words(page)


@pytest.mark.parametrize(
    ("default", "entered", "value"),
    [
        ("EU", "", "EU"),
        ("a\nb", "a\r\nb", "a\nb"),
        ("a\r\nb", "a\r\nb", "a\r\nb"),
        ("a\nb", "c\r\nd", "c\nd"),
    ],
)
def test_a_text_input_gives_what_the_api_would(author, default, entered, value):
    author.ok("PUT", "/f", flow(formula("out", "t", "t"), t=("text", default)))
    assert ("<textarea" in author.get("/flows/f/").text) is ("\n" in default)
    assert author.post("/flows/f/", {"input-t": entered}).context["run"].outputs == {"out": value}
