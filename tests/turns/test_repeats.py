"""A call that a turn has made already is answered as a repeat, and the turn goes on."""

import pytest

from ai.testing import calls, calls_together, says
from tests.support import of, text
from tests.turns.helpers import add_notes, decide, play, query, runs

LIST = calls("list_notes")
PEARS, PLUMS = calls("add_note", text="Pears"), calls("add_note", text="Plums")
REFUSED = calls("add_note", text=" ")
MISSING = calls("read_note", number=9)


def repeats(script):
    return ["This is a repeat" in str(result) for result in script.tool_results]


@pytest.mark.parametrize(
    ("replies", "expected"),
    [
        pytest.param([LIST] * 5, [False, *[True] * 4], id="a read"),
        pytest.param([PEARS, PEARS], [False, True], id="a write"),
        pytest.param([PEARS, LIST, PEARS, LIST], [False, False, True, False], id="a write after a read"),
        pytest.param([LIST, MISSING, LIST], [False, False, True], id="a read after another"),
        pytest.param([LIST, PEARS, LIST], [False] * 3, id="a read after a write"),
        pytest.param([PEARS, PLUMS, PEARS], [False] * 3, id="a write after another"),
        pytest.param([LIST, REFUSED, LIST], [False] * 3, id="a read after a refused write"),
        pytest.param([PEARS, REFUSED, PEARS], [False, False, True], id="a write after a refused one"),
        pytest.param([MISSING] * 3, [False, False, True], id="a failure gets a second try"),
    ],
)
def test_only_a_call_that_nothing_has_overtaken_is_a_repeat(writer, provider, replies, expected):
    events, script = play(writer, provider, *replies, says("Done."))
    assert (repeats(script), text(events)) == (expected, "Done.")
    assert not any("tool_choice" in request for request in script.requests)
    ran = runs(writer, provider)
    assert sum(ran.values()) - ran["briefing"] == expected.count(False)


@pytest.mark.parametrize("call", [("list_notes", {}), ("add_note", {"text": "Pears"})], ids=["read", "write"])
def test_equal_calls_in_one_round_both_run(writer, provider, call):
    play(writer, provider, MISSING, calls_together(call, call), says("Done."))
    assert runs(writer, provider)[call[0]] == 2


def test_the_order_of_arguments_does_not_count_but_true_is_not_one(writer, provider):
    add_notes(writer, provider, "Pears")
    first, reordered = calls("read_note", number=0, hint=[1]), calls("read_note", hint=[1], number=0)
    _, script = play(
        writer, provider, first, reordered, calls("read_note", number=0, hint=[True]), says("So.")
    )
    assert repeats(script) == [False, True, False]


def test_the_next_turn_runs_the_call_again(writer, provider):
    events, _ = play(writer, provider, PEARS, says("Done."))
    _, script = play(writer, provider, PEARS, says("Done."), thread=events[0]["thread"])
    assert script.tool_results == [{"notes": 1}, {"notes": 2}]


def test_a_repeated_failure_keeps_its_cause_and_insisting_ends_in_an_answer(writer, provider):
    events, script = play(writer, provider, *[MISSING] * 5, says("There is none."))
    errors = [each["error"] for each in of("tool_result", events)]
    assert errors[2].startswith("There is no such note.") and errors[2] == errors[4]
    assert (script.requests[-1]["tool_choice"], events[-1]["status"]) == ("none", "completed")


@pytest.mark.parametrize("approve", [True, False])
def test_the_user_is_not_asked_twice_and_the_audit_trail_says_why(notes_site, writer, provider, approve):
    add_notes(writer, provider, "Pears", "Plums")
    removing = calls("remove_note", number=0)
    turn = writer.start(provider.script(removing, removing, says("Done.")).prompt)
    decide(writer, turn, writer.events(turn, to="approval")[-1], approve)
    events = writer.events(turn)
    assert len(of("approval", events)) == 1
    assert [each["ok"] for each in of("tool_result", events)] == [approve] * 2
    assert runs(writer, provider).get("remove_note", 0) == approve
    trail = f"AuditRecord.objects.filter(turn_id={turn['id']!r}).order_by('created')"
    decisions = query(notes_site, f"[each.decision for each in {trail}]")
    assert decisions == ["approved" if approve else "denied", "repeat"]
