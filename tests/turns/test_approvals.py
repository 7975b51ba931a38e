"""Nothing is changed unasked, and what runs is what was shown, once."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from ai.testing import calls, calls_together, says
from tests.support import FLOW, of, text_in, types, unique
from tests.turns.helpers import change, decide, goes_on, query, stop, waiting_to_delete


def audit_of(server, turn):
    fields = "'name', 'arguments', 'decision', 'outcome', 'user__username'"
    return query(server, f"list(AuditRecord.objects.filter(turn_id={turn['id']!r}).values_list({fields}))")


@pytest.mark.parametrize("approve", [True, False])
def test_a_deletion_waits_for_its_own_user_and_is_decided_once(editor, root, provider, approve):
    flow, turn, before, script = waiting_to_delete(editor, provider)
    assert decide(root, turn, before[-1], approve).status_code == 404
    assert (editor.turn(turn)["status"], editor.get(flow).status_code) == ("waiting", 200)
    with ThreadPoolExecutor(5) as pool:
        statuses = pool.map(lambda _: decide(editor, turn, before[-1], approve).status_code, range(5))
    assert sorted(statuses) == [200] + [409] * 4
    after = editor.events(turn, after=len(before))
    assert types(after) == ["tool_result", "delta", "message", "done"]
    assert (after[0]["ok"], editor.get(flow).status_code) == (approve, 404 if approve else 200)
    assert len(script.requests) == 2


def test_each_call_of_a_round_gets_its_own_decision_in_any_order(editor, provider, second):
    kept, deleted = editor.save_flow()["name"], editor.save_flow()["name"]
    round_ = calls_together(
        ("delete_flow", {"name": kept}), ("list_flows", {}), ("delete_flow", {"name": deleted})
    )
    turn = editor.start(provider.script(round_, says("Done.")).prompt)
    seen = editor.events(turn, to="approval")
    seen += editor.events(turn, after=len(seen), to="approval")
    first, last = of("approval", seen)
    assert decide(editor, turn, last).json()["status"] == "waiting"
    assert editor.get(f"/flows/{deleted}").status_code == 200
    decide(editor.at(second), turn, first, approve=False)
    assert [result["ok"] for result in of("tool_result", editor.events(turn))] == [False, True, True]
    assert [editor.get(f"/flows/{name}").status_code for name in (kept, deleted)] == [200, 404]


def test_a_preview_shows_what_an_earlier_call_of_its_round_made(editor, provider):
    name = unique("flow")
    round_ = calls_together(
        ("save_flow", {"name": name, **FLOW}), ("publish_flow", {"name": name, "version": 1})
    )
    events = editor.events(editor.start(provider.script(round_, says("Live.")).prompt), to="approval")
    assert "celsius * 1.8 + 32" in events[-1]["preview"]["diff"]


def test_nothing_runs_if_the_thing_changed_after_the_preview(editor, provider):
    flow, turn, before, _ = waiting_to_delete(editor, provider)
    editor.ok("PUT", flow, {**FLOW, "title": "Someone's new work", "version": 1})
    assert decide(editor, turn, before[-1]).status_code == 200
    assert "changed" in of("tool_result", editor.events(turn))[0]["error"]
    assert editor.get(flow).status_code == 200


def test_a_call_that_cannot_run_asks_nobody(editor, provider):
    events = editor.ask(provider.script(calls("delete_flow", name="no-such-flow"), says("None.")).prompt)
    assert types(events) == ["start", "tool_call", "tool_result", "delta", "message", "done"]


def test_stop_while_waiting_runs_nothing_and_leaves_the_thread_usable(editor, provider):
    flow, turn, before, _ = waiting_to_delete(editor, provider)
    assert stop(editor, turn)["status"] == "stopped"
    assert decide(editor, turn, before[-1]).status_code == 409
    assert (of("tool_result", editor.events(turn))[0]["ok"], editor.get(flow).status_code) == (False, 200)
    assert goes_on(editor, provider, turn)


def test_after_a_day_a_waiting_call_counts_as_denied(server, editor, provider):
    flow, turn, _, script = waiting_to_delete(editor, provider)
    change(
        server, f"Call.objects.filter(turn={turn['id']!r}).update(asked=timezone.now() - timedelta(hours=25))"
    )
    assert editor.events(turn)[-1]["status"] == "completed"
    assert "in time" in script.tool_results[0]["error"]
    assert editor.get(flow).status_code == 200
    assert audit_of(server, turn)[0][2:4] == ["expired", "denied"]


def test_a_program_can_have_every_call_denied(editor, provider):
    name = editor.save_flow()["name"]
    events = editor.ask(
        provider.script(calls("delete_flow", name=name), says("No.")).prompt, approvals="deny"
    )
    assert "approval" not in types(events)
    assert editor.get(f"/flows/{name}").status_code == 200


def test_the_audit_trail_outlives_the_thread_and_loses_its_arguments_with_the_user(server, provider):
    person = server.new_user(editor=True)
    flow, turn, before, _ = waiting_to_delete(person, provider)
    decide(person, turn, before[-1])
    person.events(turn)
    person.ok("DELETE", f"/ai/threads/{turn['thread']}")
    arguments = {"name": flow.removeprefix("/flows/")}
    assert audit_of(server, turn) == [["delete_flow", arguments, "approved", "ok", person.name]]
    other = person.start(provider.script(says("Kept?")).prompt)
    person.events(other)
    change(server, f"User.objects.get(username={person.name!r}).delete()")
    assert audit_of(server, turn) == [["delete_flow", None, "approved", "ok", None]]
    assert query(server, f"Message.objects.filter(turn={other['id']!r}).count()") == 0
    assert person.get("/ai/status").status_code == 401


def test_an_undo_runs_once_and_the_model_is_told(editor, viewer, provider):
    flow, turn, before, _ = waiting_to_delete(editor, provider)
    decide(editor, turn, before[-1])
    editor.events(turn)
    path = f"/ai/turns/{turn['id']}/calls/{before[-1]['id']}/undo"
    assert viewer.post(path).status_code == 404
    assert editor.ok("POST", path).items() >= {"undone": True, "can_undo": False}.items()
    assert (editor.post(path).status_code, editor.get(flow).status_code) == (409, 200)
    script = provider.script(says("I see."))
    editor.ask(script.prompt, turn["thread"])
    assert "undid this call of yours: delete_flow" in text_in(script.requests[0]["messages"][-1])
