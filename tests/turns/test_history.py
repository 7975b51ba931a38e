"""Whatever is stored, the request is valid and fits."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from ai.core.parts import CallPart, OpaquePart, ResultPart, TextPart, calls_in
from ai.engine.prompt import fitting, notes
from ai.engine.prompt.building import NO_ANSWER, Exchange, Material, valid_messages
from ai.providers.chat.request import messages_json
from ai.providers.interface import PromptMessage
from ai.testing import history_fault


def user(text="Why?"):
    return [PromptMessage("user", [TextPart(text)])]


def assistant(text="", calls=0, results=0, result="{}"):
    """One round. Results may be missing, as they are after a crash."""
    parts = [TextPart(text), OpaquePart("here", {"reasoning_content": "Hm."})]
    for number in range(calls):
        call = CallPart("f", "{}")
        parts += [call, OpaquePart("here", {"id": f"c{number}", "extra_content": {"a": 1}}, call.id)]
    answered = [PromptMessage("tool", [ResultPart(call.id, result)]) for call in calls_in(parts)[:results]]
    return [PromptMessage("assistant", parts), *answered]


def exchange(*rounds):
    return Exchange("turn", [message for each in rounds for message in each])


def sent(exchanges, maker="here", with_tools=True, misfit=""):
    material = Material([], exchanges=exchanges, news=[notes.of_misfit(misfit, "Why?")] if misfit else [])
    return list(messages_json(valid_messages(material, maker=maker, with_tools=with_tools, render=list)))


ROUNDS = st.builds(assistant, st.sampled_from(["", " \n", "So."]), st.integers(0, 3), st.integers(0, 3))
EXCHANGES = st.lists(
    st.lists(ROUNDS, max_size=4).map(lambda rest: exchange(user(), *rest)), min_size=1, max_size=5
)


@settings(derandomize=True, deadline=None, database=None)
@given(
    EXCHANGES, st.sampled_from(["here", "elsewhere"]), st.booleans(), st.sampled_from(["", "it is not JSON"])
)
def test_any_stored_messages_make_a_valid_history(exchanges, maker, with_tools, misfit):
    wire = sent(exchanges, maker, with_tools, misfit)
    assert history_fault(wire) is None
    assert any(mark in json.dumps(wire) for mark in ("extra_content", "Hm.", '"c0"')) <= (maker == "here")


def test_an_unanswered_question_stays_as_it_was_written():
    wire = sent([exchange(user("One")), exchange(user("Two"), assistant("Half an ans"))])
    assert [message["content"] for message in wire] == ["One", NO_ANSWER, "Two"]


def test_old_results_are_shortened_before_any_turn_is_summarised():
    result = json.dumps({"rows": ["x" * 50] * 200})
    exchanges = [exchange(user(), assistant("", 1, 1, result), assistant("So.")) for _ in range(3)]
    material = Material([], exchanges=exchanges)
    room = fitting.size(exchanges[0]) * 5 // 2
    fitting.shorten_old_results(material, room)
    results = [each.messages[2].parts[0].content for each in exchanges]
    assert [each == result for each in results] == [False, False, True]
    assert json.loads(results[0])
    assert fitting.exchanges_to_summarise(material, room, room) == 0


def test_a_summary_frees_half_the_room_but_keeps_the_last_answer():
    material = Material([], exchanges=[exchange(user("x" * 350)) for _ in range(10)])
    each = fitting.size(material.exchanges[0])
    counts = [fitting.exchanges_to_summarise(material, each * room, each * room) for room in (10, 8, 2, 1)]
    assert counts == [0, 6, 8, 9]


def test_an_excerpt_clips_long_messages_and_keeps_short_ones():
    exchanges = [exchange(user("x" * 100_000), assistant("The code is 4711.")), exchange(user())]
    excerpt = fitting.excerpt(Material([], summary="Before.", exchanges=exchanges), 1, 200)
    assert len(excerpt) < 800
    assert "Earlier: Before." in excerpt
    assert "The code is 4711." in excerpt


def test_an_id_that_a_provider_reuses_goes_back_only_once():
    wire = sent([exchange(user(), assistant("", 1, 1), assistant("", 1, 1))])
    first, second = (message["tool_call_id"] for message in wire if message["role"] == "tool")
    assert (first, len(second)) == ("c0", 9)
