"""Whatever is stored, the request is valid and fits."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from ai.prompt import fitting
from ai.prompt.history import NO_ANSWER, History, Stored, to_wire
from ai.testing import history_fault

CALL = {
    "id": "c",
    "type": "function",
    "function": {"name": "f", "arguments": "{}"},
    "extra_content": {"a": 1},
}


def user(content="Why?"):
    return Stored(1, "t", "user", content)


def assistant(content="", calls=0):
    made = [{**CALL, "id": f"c{n}"} for n in range(calls)]
    return Stored(2, "t", "assistant", content, made or None, {"reasoning_content": "Hm."}, "here")


def tool(content="{}"):
    return Stored(3, "t", "tool", content)


MESSAGES = st.just(tool()) | st.builds(assistant, st.sampled_from(["", " \n", "So."]), st.integers(0, 3))
EXCHANGES = st.lists(st.lists(MESSAGES, max_size=6).map(lambda rest: [user(), *rest]), min_size=1, max_size=5)


@settings(derandomize=True, deadline=None, database=None)
@given(
    EXCHANGES, st.sampled_from(["here", "elsewhere"]), st.booleans(), st.sampled_from(["", "it is not JSON"])
)
def test_any_stored_messages_make_a_valid_history(exchanges, origin, with_tools, correction):
    wire = to_wire(exchanges, origin=origin, with_tools=with_tools, correction=correction)
    assert history_fault(wire) is None
    assert ("extra_content" in json.dumps(wire) or "Hm." in json.dumps(wire)) <= (origin == "here")


def test_an_unanswered_question_stays_as_it_was_written():
    wire = to_wire([[user("One")], [user("Two"), assistant("Half an ans")]], origin="", with_tools=True)
    assert [message["content"] for message in wire] == ["One", NO_ANSWER, "Two"]


def test_old_results_are_shortened_before_any_turn_is_summarised():
    result = tool(json.dumps({"rows": ["x" * 50] * 200}))
    history = History("", [[user(), assistant(calls=1), result, assistant("So.")] for _ in range(3)])
    room = fitting.size(history.exchanges[0]) * 5 // 2
    fitting.shorten_old_results(history, room)
    assert [exchange[2] == result for exchange in history.exchanges] == [False, True, True]
    assert json.loads(history.exchanges[0][2].content)
    assert fitting.exchanges_to_summarise(history, room) == 0


def test_a_summary_frees_half_the_room_but_keeps_the_last_answer():
    history = History("", [[user("x" * 350)] for _ in range(10)])
    each = fitting.size(history.exchanges[0])
    counts = [fitting.exchanges_to_summarise(history, each * room) for room in (10, 8, 2, 1)]
    assert counts == [0, 6, 8, 9]


def test_an_excerpt_clips_long_messages_and_keeps_short_ones():
    history = History("Before.", [[user("x" * 100_000), assistant("The code is 4711.")], [user()]])
    excerpt = fitting.excerpt(history, 1, 200)
    assert len(excerpt) < 800
    assert "Earlier: Before." in excerpt
    assert "The code is 4711." in excerpt


def test_an_id_that_a_provider_reuses_goes_back_only_once():
    wire = to_wire(
        [[user(), assistant(calls=1), tool(), assistant(calls=1), tool()]], origin="here", with_tools=True
    )
    first, second = (message["tool_call_id"] for message in wire if message["role"] == "tool")
    assert (first, len(second)) == ("c0", 9)
