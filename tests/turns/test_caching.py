"""Each request begins with the one before it, so that a provider can reuse its work."""

import json
import threading
from itertools import pairwise

import pytest

from ai.core.parts import NotePart
from ai.engine.prompt import notes
from ai.testing import calls, refuses, says
from tests.support import text_in
from tests.turns.helpers import change, decide, retry, stop

COUNT = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}


@pytest.fixture
def use(notes_site):
    yield lambda **fields: change(notes_site, f"Provider.objects.update(**{fields!r})")
    change(notes_site, "Provider.objects.update(protocol='chat', context_tokens=None, learned={})")


def talk(person, provider, turns):
    """Plays each turn's replies and fields in one thread, and gives all the requests."""
    thread, requests = person.thread(), []
    for replies, fields in turns:
        script = provider.script(*replies)
        assert person.ask(script.prompt, thread, **fields)[-1]["status"] == "completed"
        requests += script.requests
    return requests


def unmarked(value):
    """A cache mark moves on with each request, and is no part of what is cached."""
    if isinstance(value, dict):
        return {name: unmarked(each) for name, each in value.items() if name != "cache_control"}
    return [unmarked(each) for each in value] if isinstance(value, list) else value


def as_read(request):
    said = request.get("messages") or request["input"]
    parts = [request["tools"], request.get("system"), request.get("instructions"), *said]
    return "".join(json.dumps(unmarked(part)) for part in parts)


def breaks(requests):
    return sum(not after.startswith(before) for before, after in pairwise(map(as_read, requests)))


@pytest.mark.parametrize("protocol", ["chat", "responses", "messages"])
def test_a_new_briefing_page_or_schema_keeps_the_beginning(writer, provider, use, protocol):
    use(protocol=protocol)
    turns = [
        ([calls("add_note", text="Buy pears."), says("Noted.")], {"context": "The list"}),
        ([calls("list_notes"), says("One note.")], {"context": "The first note"}),
        ([says("Not JSON."), says('{"count": 1}')], {"output_schema": COUNT}),
        ([says("Bye.")], {"context": ""}),
    ]
    requests = talk(writer, provider, turns)
    assert (len(requests), breaks(requests)) == (7, 0)


def test_news_travel_with_their_turn_and_a_turn_without_any_is_the_bare_message(writer, provider):
    turns = [
        ([calls("add_note", text="Buy pears."), says("Noted.")], {}),
        ([says("Yes.")], {"context": "The list"}),
        ([says("Bye.")], {}),
    ]
    first, _, second, third = (request["messages"][-1] for request in talk(writer, provider, turns))
    assert all(told in text_in(second) for told in ('"Buy pears."', '"The list"'))
    assert all(isinstance(bare["content"], str) and "\n" not in bare["content"] for bare in (first, third))


def test_a_new_date_is_told_once_at_the_start_of_a_turn():
    told = notes.for_system({"date": "Today is Monday."})
    now, new = {"date": "Today is Tuesday."}, NotePart("date", "Today is Tuesday.")
    assert notes.news(told, now, is_first_round=False) == []
    assert notes.news(told, now, is_first_round=True) == [new]
    assert notes.news([*told, new], now, is_first_round=True) == []


def test_a_long_thread_is_shortened_in_large_steps(writer, provider, use):
    use(context_tokens=6000)
    talk(writer, provider, [([calls("add_note", text="pear " * 300), says("Noted.")], {})])
    requests = talk(writer, provider, [([calls("list_notes"), says("Pears.")], {})] * 14)
    assert 1 <= breaks(requests) <= 3


def test_a_summary_does_not_leave_an_earlier_page_as_the_last_word(writer, provider, use):
    use(context_tokens=6000)
    turns = [([says("pear " * 600)], {"context": f"Page {number}."}) for number in range(10)]
    requests = [each for each in talk(writer, provider, turns) if each.get("tools")]
    assert "Summary of the earlier" in requests[-1]["messages"][0]["content"]
    for number, request in enumerate(requests):
        assert f"Page {number}." in text_in(request["messages"][-1])
        assert "has this open" not in request["messages"][0]["content"]


def test_a_retry_of_the_last_round_is_not_told_that_calls_are_over(writer, provider):
    reads = [calls("read_note", number=0, hint=hint) for hint in range(6)]
    script = provider.script(calls("add_note", text="Pears."), *reads, refuses(400, "No."), says("Done."))
    failed = writer.start(script.prompt)
    assert writer.events(failed)[-1]["status"] == "failed"
    writer.events(retry(writer, failed))
    last, retried = (text_in(request["messages"][-1]) for request in script.requests[-2:])
    assert "No more calls" in last and "No more calls" not in retried


@pytest.mark.parametrize("protocol", ["chat", "responses", "messages"])
def test_an_approval_a_steer_a_stop_and_a_retry_keep_the_beginning(writer, provider, use, protocol):
    use(protocol=protocol)
    go_on = threading.Event()
    changes = [calls("add_note", text="Pears."), calls("remove_note", number=0), says("Removed.")]
    script = provider.script(*changes, says("Half", go_on), says("Whole."))
    turn = writer.start(script.prompt, context="The list")
    call = writer.events(turn, to="approval")[-1]
    writer.ok("POST", f"/ai/turns/{turn['id']}/steer", {"message": f"Quickly, {script.prompt}"})
    decide(writer, turn, call)
    writer.events(turn)
    stopped = writer.start(script.prompt, turn["thread"], context="A note")
    writer.events(stopped, to="delta")
    stop(writer, stopped)
    writer.events(stopped)
    go_on.set()
    writer.events(retry(writer, stopped))
    writer.ask(script.prompt, turn["thread"])
    assert (len(script.requests), breaks(script.requests)) == (6, 0)


def test_a_thread_with_no_notes_gets_them_once_and_no_reader_sees_them(notes_site, writer, provider):
    script, thread = provider.script(says("Yes.")), writer.thread()
    writer.ask(script.prompt, thread)
    change(notes_site, f"Message.objects.filter(role='note', turn__thread={thread!r}).delete()")
    for _ in range(2):
        writer.ask(script.prompt, thread, context="Quinces")
    assert breaks(script.requests) == 0 and json.dumps(script.requests[-1]).count("Quinces") == 1
    for path in ("turns", "messages", "export"):
        shown = writer.get(f"/ai/threads/{thread}/{path}").text
        assert "Yes." in shown and "Today is" not in shown and "has this open" not in shown
