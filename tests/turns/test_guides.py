"""A tool with a guide is listed in outline, and the model reads the rest when it needs it."""

import json

from ai.testing import calls, says
from tests.support import of
from tests.turns.helpers import play, system_prompt, tool_names
from tests.turns.note_tools import GUIDE

TABLE = {"title": "Fruit", "cells": [{"row": 1, "text": "Pears"}]}


def test_the_request_has_the_outline_and_the_result_has_the_rest(writer, provider):
    reading = calls("read_guide", tool="draw_table")
    events, script = play(writer, provider, reading, calls("draw_table", **TABLE), says("Drawn."))
    first = script.requests[0]
    listed = first["tools"][tool_names(first).index("draw_table")]["function"]["parameters"]
    assert listed["properties"] == {
        "title": {"type": "string"},
        "cells": {"type": "array", "items": {"type": "object"}},
    }
    assert "read_guide" in listed["description"] and "read_guide" in tool_names(first)
    assert "ounted from" not in json.dumps(first)
    page, drawn = script.tool_results
    assert page["guide"] == GUIDE and "Counted from one" in json.dumps(page["parameters"])
    assert drawn == {"cells": 1} and not of("approval", events)
    assert all(request["tools"] == first["tools"] for request in script.requests)


def test_a_right_call_needs_no_reading_first(writer, provider):
    _, script = play(writer, provider, calls("draw_table", **TABLE), says("Drawn."))
    assert script.tool_results == [{"cells": 1}]


def test_a_wrong_call_is_checked_against_the_whole_schema_and_sent_to_the_guide(writer, provider):
    _, script = play(writer, provider, calls("draw_table", title="T", cells=[{"row": 1}]), says("No."))
    error = script.tool_results[0]["error"]
    assert "cells.0: 'text' is a required property" in error and "read_guide" in error


def test_asking_for_a_guide_that_is_not_there_names_those_that_are(writer, provider):
    _, script = play(writer, provider, calls("read_guide", tool="add_note"), says("None."))
    assert script.tool_results == [{"error": "Only these tools have a guide: draw_table."}]


def test_the_reader_is_not_offered_without_a_tool_that_has_a_guide(writer, provider, set_provider):
    set_provider(tool_access="reads")
    _, script = play(writer, provider, says("Hello."))
    assert tool_names(script.requests[0]) == ["list_notes", "read_note", "count_runs"]


def test_only_a_constrained_model_is_shown_the_examples(writer, provider, set_provider):
    assert "my first note" not in json.dumps(play(writer, provider, says("Hello."))[1].requests)
    set_provider(tool_calling="constrained")
    assert "my first note" in system_prompt(play(writer, provider, says("Hello."))[1].requests[0])
