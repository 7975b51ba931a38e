"""Each request begins with the one before it, so that a provider can reuse its work."""

import json
from itertools import pairwise

import pytest

from ai.core.parts import NotePart
from ai.engine.prompt import notes
from ai.testing import calls, says
from tests.support import text_in
from tests.turns.helpers import change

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
