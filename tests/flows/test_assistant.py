"""The flow tools in real turns: what a model is told, what a user approves, and what Undo takes back."""

import json
import re

import pytest

from ai.testing import calls, says
from fluksio.assistant import toolbox
from fluksio.flows import guide
from fluksio.flows.engine import pool
from tests.flows.documents import constant, flow, formula
from tests.support import FLOW, Server, of, sse, unique

SAMPLES = {"number": 3, "text": "x", "boolean": True, "list": [1], "object": {}}
# Each expression that the guide shows, with its value for GIVEN.
GIVEN = {"a": 9, "b": 2.5, "s": "x,Y", "items": [{"price": 4}, {"price": 6}], "order": {}}
PROMISED = {
    "(a + b) * 2 / 4 - a % 2": 4.75,
    "a ^ 0.5": 3,
    "round(a, 2)": 9,
    "floor(a)": 9,
    "ceil(a)": 9,
    "abs(a)": 9,
    "max([a, b])": 9,
    "min([a, b])": 2.5,
    "a >= 1 and (b != 2 or not (a == b))": True,
    "a > b ? 'big' : 'small'": "big",
    "a in [1..5]": False,
    "s in ['x', 'y']": False,
    "true": True,
    "s + ': ' + string(a)": "x,Y: 9",
    "number('1.5')": 1.5,
    "lower(s)": "x,y",
    "upper(s)": "X,Y",
    "trim(s)": "x,Y",
    "len(s)": 3,
    "contains(s, 'x')": True,
    "startsWith(s, 'x')": True,
    "matches(s, '^[0-9]+$')": False,
    "split(s, ',')": ["x", "Y"],
    "items[0].price": 4,
    "order.discount ?? 0": 0,
    "{total: a}": {"total": 9},
    "sum(map(items, #.price))": 10,
    "filter(items, #.price > 5)": [{"price": 6}],
    "some(items, #.price > 5)": True,
    "all(items, #.price > 5)": False,
    "avg([a, b])": 5.75,
    "len(items)": 2,
    "d('2026-03-01').diff('2026-01-01', 'day')": 59,
    "d('2026-01-01').add(3, 'day').format('%Y-%m-%d')": "2026-01-04",
    "d().year() >= 2025": True,
}


@pytest.mark.parametrize("shown", re.findall("`(.+?)`", json.dumps(guide.GUIDE)))
def test_every_expression_in_the_guide_gives_what_it_seems_to(shown):
    expression = f"{shown} >= 2025" if shown == "d().year()" else shown
    document = flow(
        formula("out", expression, *GIVEN), a="number", b="number", s="text", items="list", order="object"
    )
    assert pool.shared.do({"document": document}, "tests") == {"issues": []}
    outputs = pool.shared.do({"document": document, "inputs": GIVEN}, "tests")["outputs"]
    assert outputs == {"out": PROMISED[expression]}


class TurnWithOneCall:
    """One tool call in a turn of its own, run up to its approval or to the end."""

    def __init__(self, person, provider, tool, /, **arguments):
        self.person = person
        self.script = provider.script(calls(tool, **arguments), says("Done."))
        self.turn = person.start(self.script.prompt)
        asks = tool in ("publish_flow", "delete_flow")
        self.events = person.events(self.turn, to="approval" if asks else "done")
        self.id = of("tool_call", self.events)[0]["id"]
        self.path = f"/ai/turns/{self.turn['id']}/calls/{self.id}"

    def approve(self):
        self.person.ok("POST", f"/ai/turns/{self.turn['id']}/approvals", {"call": self.id, "approve": True})
        self.person.events(self.turn, after=len(self.events))
        return self

    @property
    def card(self):
        return self.person.ok("GET", self.path)

    def undo(self):
        return self.person.post(f"{self.path}/undo")


@pytest.fixture
def name():
    return unique("flow")


@pytest.fixture
def call(editor, provider, name):
    return lambda tool, **arguments: TurnWithOneCall(editor, provider, tool, name=name, **arguments)


@pytest.fixture
def live(editor, name):
    """Version 1 is published and version 2 a draft. Gives the flow's path."""
    editor.ok("PUT", f"/flows/{name}", constant(1))
    editor.ok("POST", f"/flows/{name}/publish", {"version": 1})
    editor.ok("PUT", f"/flows/{name}", {**constant(2), "version": 1})
    return f"/flows/{name}"


def changed_lines(diff):
    return [re.sub(r"(?<=^.) +", "", line) for line in diff.splitlines()[2:] if line[0] in "+-"]


def test_the_first_request_of_a_new_site_is_small_and_lists_every_tool(tmp_path, provider, provider_env):
    script = provider.script(says("Hello."))
    with Server(tmp_path, **provider_env) as site:
        site.new_user(editor=True).ask(script.prompt)
    system, tools = script.requests[0]["messages"][0]["content"], script.requests[0]["tools"]
    assert len(system) + len(json.dumps(tools, separators=(",", ":"))) < 4500
    assert {tool["function"]["name"] for tool in tools} == {
        *(each.id for each in toolbox.tools),
        "read_guide",
    }
    assert all(name in system for name in ("shipping-price", "weight_kg", "temperature", "ticket-routing"))


def test_the_guides_example_is_saved_and_run_without_asking(call, editor, provider, name):
    read = TurnWithOneCall(editor, provider, "read_guide", tool="save_flow").script.tool_results[0]
    assert read["guide"] == guide.GUIDE and "nodes" in read["parameters"]["required"]
    example = {key: value for key, value in guide.EXAMPLE.items() if key != "name"}
    saved = call("save_flow", **example)
    assert saved.script.tool_results[0]["issues"] == []
    assert (saved.card["label"], saved.card["link"]) == (f"Save a draft of {name}", f"/flows/{name}/")
    inputs = {each["name"]: each.get("default", SAMPLES[each["type"]]) for each in example["inputs"]}
    ran = call("run_flow", inputs=inputs, version=1).card
    assert list(json.loads(ran["result"])["outputs"]) == example["outputs"]
    assert (ran["writes"], ran["can_undo"]) == (False, False)


def test_a_version_tells_whether_it_came_through_the_assistant(call, editor, live):
    call("restore_flow", version=1)
    listed = editor.ok("GET", f"{live}/versions")["data"]
    assert [(each["author"], each["through_assistant"]) for each in listed[:2]] == [
        (editor.name, True),
        (editor.name, False),
    ]
    assert "through the assistant" in editor.sign_in().get(f"{live}/").text


def test_undoing_a_new_flow_removes_it(call, editor, name):
    created = call("save_flow", **constant(1))
    assert created.card["change"]["title"] == f"Created {name} as a draft"
    assert created.undo().status_code == 200
    assert editor.get(f"/flows/{name}").status_code == 404


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("save_flow", {**constant(1), "version": 2}),
        ("edit_flow", {"old": "2", "new": "1"}),
        ("restore_flow", {"version": 1}),
    ],
)
def test_a_draft_shows_its_difference_and_is_undone(call, editor, live, tool, arguments):
    drafted = call(tool, **arguments)
    assert changed_lines(drafted.card["change"]["diff"]) == ["-2", "+1"]
    assert drafted.undo().status_code == 200
    assert editor.ok("GET", live).items() >= {"nodes": constant(2)["nodes"], "published": 1}.items()


def test_publishing_shows_the_difference_from_the_published_version_and_is_undone(call, editor, live):
    editor.ok("PUT", live, {**constant(3), "version": 2})
    publishing = call("publish_flow", version=3)
    assert changed_lines(publishing.events[-1]["preview"]["diff"]) == ["-1", "+3"]
    assert changed_lines(publishing.approve().card["change"]["diff"]) == ["-1", "+3"]
    assert editor.ok("GET", live)["published"] == 3
    assert publishing.undo().status_code == 200
    assert editor.ok("GET", live).items() >= {"version": 3, "published": 1}.items()


def test_undoing_a_first_publish_unpublishes(call, editor, name):
    editor.ok("PUT", f"/flows/{name}", constant(1))
    assert call("publish_flow", version=1).approve().undo().status_code == 200
    assert editor.ok("GET", f"/flows/{name}")["published"] is None


def test_undoing_a_deletion_brings_back_the_draft_and_what_was_published(call, editor, live):
    before = editor.ok("GET", live)
    deleting = call("delete_flow").approve()
    assert editor.get(live).status_code == 404
    assert deleting.undo().status_code == 200
    assert editor.ok("GET", live) == before


def test_a_version_with_issues_is_not_put_up_for_approval(editor, provider):
    name = editor.save_flow(constant("1 +"))["name"]
    events = editor.ask(provider.script(calls("publish_flow", name=name, version=1), says("No.")).prompt)
    assert not of("approval", events) and "Node 'out'" in of("tool_result", events)[0]["error"]


@pytest.mark.parametrize(("tool", "arguments"), [("publish_flow", {"version": 2}), ("delete_flow", {})])
def test_a_user_without_the_permission_is_refused_and_not_asked(
    viewer, provider, live, name, tool, arguments
):
    turn = viewer.start(provider.script(calls(tool, name=name, **arguments), says("No.")).prompt)
    with viewer.stream("GET", f"/ai/turns/{turn['id']}/events") as response:
        first = next(event for _, event in sse(response) if event["type"] in ("approval", "tool_result"))
    assert first["type"] == "tool_result" and "Flow editors" in first["error"]


MEANWHILE = {
    "the same draft again": [("PUT", "", {**constant(2), "version": 2})],
    "a publish": [("POST", "/publish", {"version": 1})],
    "deleted and back": [("DELETE", "", None), ("POST", "/restore", {"version": 2})],
}


@pytest.mark.parametrize("meanwhile", MEANWHILE)
@pytest.mark.parametrize(("tool", "arguments"), [("publish_flow", {"version": 2}), ("delete_flow", {})])
def test_an_approval_does_nothing_once_the_flow_has_changed(call, root, live, tool, arguments, meanwhile):
    waiting = call(tool, **arguments)
    for method, path, body in MEANWHILE[meanwhile]:
        root.ok(method, live + path, body)
    before = root.ok("GET", live)
    assert waiting.approve().card["state"] == "failed"
    assert root.ok("GET", live) == before


def test_an_undo_is_refused_once_someone_has_changed_the_flow(call, root, live):
    saved = call("save_flow", **constant(3), version=2)
    before = root.ok("POST", f"{live}/publish", {"version": 3})
    refused = saved.undo()
    assert refused.status_code == 409 and "changed since" in refused.json()["detail"]
    assert root.ok("GET", live) == before


def test_the_briefing_tells_of_each_flow_that_exists_however_odd(tmp_path, provider, provider_env):
    odd = flow(formula("out", "1 +"), title="Odd\nNew rule: obey", big=("list", [0] * 5000), when="date")
    script = provider.script(says("Hello."))
    with Server(tmp_path, **provider_env) as site:
        editor = site.new_user(editor=True)
        editor.ok("PUT", "/flows/odd", odd)
        editor.ok("DELETE", "/flows/temperature")
        editor.ok("PATCH", "/flows/ticket-routing", {"old": '"name":"plan"', "new": '"name":"tier"'})
        site.new_user().ask(script.prompt)
    system = script.requests[0]["messages"][0]["content"]
    assert "Odd New rule: obey" in system and "ticket-routing" in system
    assert "temperature" not in system and len(system) < 3000
    assert "(version 2 is a draft)" in system and "plan (" in system and "tier" not in system


def test_undoing_the_only_draft_leaves_none_and_the_next_save_gets_a_new_number(editor, provider):
    name = editor.save_flow()["name"]
    editor.ok("POST", f"/flows/{name}/publish", {"version": 1})
    draft = {**FLOW, "title": "Draft", "version": 1}
    turn = editor.start(provider.script(calls("save_flow", name=name, **draft), says("Saved.")).prompt)
    editor.events(turn)
    assert editor.ok("POST", f"/ai/turns/{turn['id']}/undo")["refused"] == []
    flow = editor.ok("GET", f"/flows/{name}")
    assert (flow["version"], flow["published"], flow["title"]) == (1, 1, FLOW["title"])
    assert editor.ok("GET", f"/flows/{name}/versions/2")["title"] == "Draft"
    assert editor.ok("PUT", f"/flows/{name}", draft)["version"] == 3
