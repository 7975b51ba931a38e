"""Calls that a model botches, the last round that it is allowed, and the cap on what it writes."""

import json

import pytest

from ai.testing import Reply, calls, calls_together, refuses, says
from ai.testing.replies import DONE, chunk
from tests.support import of, text, types
from tests.turns.helpers import change, goes_on, play, query, runs

ROUNDS = 8  # Of the notes' site.
UNREADABLE = {
    "broken JSON": calls_together(("add_note", '{"text": <Pears>'), usage=(7, 3)),
    "refused by the provider": refuses(400, "Failed to call a function.", code="tool_use_failed"),
    "announced and not sent": Reply([chunk({}, "tool_calls"), DONE]),
}
BOTCHED = {
    "wrong arguments": lambda n: calls("read_note", number=f"the {n}th"),
    "the same wrong arguments": lambda n: calls("read_note", number="first"),
    "wrong arguments for a tool that asks": lambda n: calls("remove_note", number=f"the {n}th"),
    "an unknown tool": lambda n: calls("shred_everything"),
}


def must_answer(request):
    told = "No more calls are possible" in request["messages"][-1]["content"]
    assert told == (request.get("tool_choice") == "none")
    return told


def adding(count):
    return [calls("add_note", text=f"Note {n}") for n in range(count)]


def test_a_botched_call_is_told_how_to_mend_it(writer, provider):
    events, script = play(
        writer, provider, calls("add_note", txt="A"), calls("add_note", text="A"), says("Ok.")
    )
    refused, added = script.tool_results
    assert 'unknown argument "txt" (did you mean text? this tool takes text)' in refused["error"]
    assert "call it again" in refused["error"]
    assert (added, events[-1]["status"]) == ({"notes": 1}, "completed")


@pytest.mark.parametrize(
    ("name", "advice"),
    [("list_note", "Did you mean 'list_notes'?"), ("rename_note", "Use only the tools that you were given.")],
)
def test_an_unknown_tool_gets_the_name_that_was_plainly_meant(writer, provider, name, advice):
    _, script = play(writer, provider, calls(name), says("Ok."))
    assert script.tool_results == [{"error": f"There is no tool called {name!r}. {advice}"}]


def test_a_tool_that_is_withheld_is_not_suggested(writer, provider, set_provider):
    set_provider(tool_access="reads")
    _, script = play(writer, provider, calls("remove_notes", number=0), says("Ok."))
    assert "Did you mean" not in script.tool_results[0]["error"]


@pytest.mark.parametrize("how", BOTCHED)
def test_a_botched_call_is_asked_for_twice_more_and_then_an_answer_is(writer, provider, how):
    events, script = play(writer, provider, *map(BOTCHED[how], range(3)), says("I could not."))
    assert list(map(must_answer, script.requests)) == [False, False, False, True]
    assert (events[-1]["status"], text(events)) == ("completed", "I could not.")


def test_a_model_that_calls_even_then_fails_the_turn_and_nothing_runs(writer, provider):
    botched = map(BOTCHED["wrong arguments"], range(3))
    events, _ = play(writer, provider, *botched, calls("add_note", text="Late"))
    assert "kept calling tools wrongly" in of("error", events)[0]["detail"]
    assert len(of("tool_call", events)) == len(of("tool_result", events)) == 3
    assert "add_note" not in runs(writer, provider)
    assert goes_on(writer, provider, events[0])


def test_a_sound_call_starts_the_count_anew(writer, provider):
    wrong = [BOTCHED["wrong arguments"](n) for n in range(4)]
    mixed = calls_together(("list_notes", {}), ("shred_everything", {}))
    events, script = play(writer, provider, *wrong[:2], mixed, *wrong[2:], *adding(1), says("Done."))
    assert not any(map(must_answer, script.requests)) and text(events) == "Done."


@pytest.mark.parametrize("tool", ["read_note", "remove_note"], ids=["by the site", "for want of approval"])
def test_a_call_that_is_refused_is_not_botched(writer, provider, tool):
    refused = [calls(tool, number=n) for n in range(4)]
    events, script = play(writer, provider, *refused, says("None."), approvals="deny")
    assert [each["ok"] for each in of("tool_result", events)] == [False] * 4
    assert not any(map(must_answer, script.requests))


@pytest.mark.parametrize("how", UNREADABLE)
def test_an_unreadable_call_is_asked_for_again_and_the_user_sees_no_trace(writer, provider, how):
    events, script = play(writer, provider, UNREADABLE[how], *adding(1), says("Added."))
    again = script.requests[1]["messages"]
    assert "could not be read" in again[-1]["content"] and "<Pears>" not in json.dumps(again)
    assert script.requests[2]["messages"][: len(again)] == again
    assert types(events) == ["start", "tool_call", "tool_result", "delta", "message", "done"]


def test_an_unreadable_call_after_a_result_keeps_the_result_and_counts_its_tokens(writer, provider):
    replies = [*adding(1), UNREADABLE["broken JSON"], says("One.", usage=(10, 1))]
    events, script = play(writer, provider, *replies)
    assert script.tool_results == [{"notes": 1}]
    assert events[-1]["usage"] == {"prompt_tokens": 17, "completion_tokens": 4}


@pytest.mark.parametrize("how", UNREADABLE)
def test_the_third_unreadable_call_in_a_row_fails_the_turn(notes_site, writer, provider, how):
    events, script = play(writer, provider, UNREADABLE[how])
    assert (events[-1]["status"], len(script.requests)) == ("failed", 3)
    assert query(notes_site, f"Turn.objects.get(pk={events[0]['turn']!r}).cause") == "bad_arguments"
    assert goes_on(writer, provider, events[0])


def test_the_last_round_asks_for_an_answer_and_results_stay_json(writer, provider):
    events, script = play(writer, provider, *adding(ROUNDS - 2), calls("list_notes"), says("So far."))
    assert list(map(must_answer, script.requests)) == [False] * (ROUNDS - 1) + [True]
    assert script.requests[-1]["tools"] == script.requests[0]["tools"]
    assert len(script.tool_results[-1]["data"]) == ROUNDS - 2
    assert events[-1]["status"] == "completed"
    later = provider.script(says("Yes."))
    writer.ask(later.prompt, events[0]["thread"])
    assert not must_answer(later.requests[0])


def test_a_model_that_calls_in_the_last_round_fails_the_turn(writer, provider):
    events, script = play(writer, provider, *adding(ROUNDS + 1))
    assert f"no answer in {ROUNDS} rounds" in of("error", events)[0]["detail"]
    assert len(script.requests) == len(of("tool_result", events)) == ROUNDS


def test_an_unreadable_call_is_not_asked_for_again_in_the_last_round(writer, provider):
    events, script = play(writer, provider, *adding(ROUNDS - 2), UNREADABLE["broken JSON"], says("So far."))
    last = script.requests[-1]
    assert must_answer(last) and "Call the tool again" not in last["messages"][-1]["content"]
    assert text(events) == "So far."


def test_a_provider_that_refuses_tool_choice_is_asked_without_it(writer, provider, set_provider):
    refusal = refuses(400, "Unsupported parameter: 'tool_choice'.")
    events, script = play(writer, provider, *adding(ROUNDS - 1), refusal, says("So far."))
    assert "tool_choice" not in script.requests[-1] and text(events) == "So far."


def test_a_provider_gets_an_output_cap_only_if_one_is_set(writer, provider, set_provider):
    first = play(writer, provider, says("Hello."))[1].requests[0]
    assert not first.keys() & {"max_tokens", "max_completion_tokens"}
    set_provider(max_output_tokens=50)
    events, script = play(writer, provider, says("Cut sh", finish="length"))
    assert (script.requests[0]["max_tokens"], events[-1]["finish"]) == (50, "length")


def test_the_embedded_model_gets_an_output_cap(notes_site, writer, provider):
    running = f"SimpleNamespace(api_base={provider.url!r}, key='k', context_tokens=8192)"
    offer = f"""from types import SimpleNamespace
from fluksio.local_model import catalog, supervisor
supervisor._offer(catalog.HubModel('maker/embedded'), {running}, '')
Provider.objects.filter(embedded=True).update(alive_until=timezone.now() + timedelta(hours=1))
Provider.objects.filter(embedded=False).update(enabled=False)"""
    change(notes_site, offer)
    try:
        _, script = play(writer, provider, says("Hello."))
    finally:
        change(
            notes_site,
            "Provider.objects.filter(embedded=True).delete()\nProvider.objects.update(enabled=True)",
        )
    assert script.requests[0]["model"] == "embedded" and 0 < script.requests[0]["max_tokens"] < 8192
