"""Turns with constrained calls, and how the engine leads such a model."""

import json

import pytest

from ai.testing import says
from tests.support import Server, of, text
from tests.turns.helpers import change, play, runs

TABLE = {"title": "Fruit", "cells": [{"row": 1, "text": "Pears"}]}


@pytest.fixture
def led(writer, set_provider):
    set_provider(tool_calling="constrained")
    return writer


def writes(tool, /, **arguments):
    return says(json.dumps({"tool": tool, "arguments": arguments}))


def replies(words):
    return says('{"tool": "reply", "text": "', words[:3], words[3:], '"}')


def may_call(request):
    """The arguments that the schema lets each tool have."""
    steps = [step["properties"] for step in request["response_format"]["json_schema"]["schema"]["anyOf"]]
    calls = [step for step in steps if "arguments" in step]
    return {step["tool"]["const"]: list(step["arguments"].get("properties", ())) for step in calls}


def advice(request):
    return request["messages"][-1]["content"].splitlines()[-1]


def test_a_call_runs_and_the_reply_streams(led, provider):
    events, script = play(led, provider, writes("add_note", text="Pears"), replies("Noted."))
    assert [event["ok"] for event in of("tool_result", events)] == [True]
    assert text(events) == "Noted." and events[-1]["status"] == "completed"
    first, second = script.requests
    assert "tools" not in first and second["messages"][:2] == first["messages"]
    assert advice(second).startswith("Answer me now")


def test_a_constrained_call_asks_like_any_other(led, provider):
    script = provider.script(writes("remove_note", number=0), replies("Gone."))
    turn = led.start(script.prompt)
    assert led.events(turn, to="approval")[-1]["name"] == "remove_note"


def test_a_tool_with_a_guide_is_named_then_read_about_then_written(led, provider):
    events, script = play(
        led, provider, writes("draw_table"), writes("draw_table", **TABLE), replies("Drawn.")
    )
    named, written, _ = script.requests
    assert [event["name"] for event in of("tool_call", events)] == ["read_guide", "draw_table"]
    assert may_call(named)["draw_table"] == [] and "read_guide" not in json.dumps(named)
    assert may_call(written) == {"draw_table": ["title", "cells"]} and "draw_table" in advice(written)


def test_a_repeated_tool_is_taken_away_and_a_second_one_ends_the_calling(led, provider):
    looping = [writes("list_notes")] * 2 + [writes("count_runs")] * 2
    _, script = play(led, provider, *looping, replies("None."))
    assert ["list_notes" in may_call(each) for each in script.requests] == [True, True, False, False, False]
    assert may_call(script.requests[-1]) == {}


def test_a_failed_change_is_recalled_even_after_a_read(led, provider):
    steps = [writes("add_note", text=" "), writes("list_notes"), writes("add_note", text="A")]
    _, script = play(led, provider, *steps, replies("Noted."))
    assert ["add_note gave an error" in advice(each) for each in script.requests[1:]] == [True, True, False]


def test_a_thread_goes_on_when_the_way_of_calling_changes(writer, provider, set_provider):
    set_provider(tool_calling="constrained")
    thread = writer.thread()
    play(writer, provider, writes("add_note", text="Pears"), replies("Noted."), thread=thread)
    set_provider(tool_calling="native")
    _, script = play(writer, provider, says("Yes."), thread=thread)
    roles = [message["role"] for message in script.requests[0]["messages"]]
    assert roles == ["system", "user", "assistant", "tool", "assistant", "user"]
    assert runs(writer, provider)["add_note"] == 1


def test_a_small_edit_is_written_only_after_its_flow_is_read(tmp_path, provider, provider_env):
    steps = [writes("edit_flow", name="temperature", old=old, new=33) for old in (1.8, 32)]
    with Server(tmp_path, **provider_env) as site:
        change(site, "Provider.objects.update(tool_calling='constrained')")
        editor = site.new_user(editor=True)
        events, script = play(editor, provider, *steps, replies("Changed."))
        assert "1.8 + 33" in json.dumps(editor.ok("GET", "/flows/temperature"))
    assert [event["name"] for event in of("tool_call", events)] == ["get_flow", "edit_flow"]
    assert may_call(script.requests[1]) == {"edit_flow": ["name", "old", "new"]}
