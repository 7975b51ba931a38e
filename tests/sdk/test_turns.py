"""Turns: streaming, results, approvals, stop, timeouts and schemas."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from ai import sdk
from ai.sdk import (
    Assistant,
    AsyncAssistant,
    Busy,
    Conflict,
    Delta,
    Done,
    Message,
    TextInput,
    ToolCall,
    ToolResult,
    TurnFailed,
    TurnStatus,
    TurnTimeout,
    Usage,
)
from ai.testing import calls, calls_together, refuses, says

SCHEMA = {"type": "object", "properties": {"team": {"type": "string"}}, "required": ["team"]}


@pytest.fixture
def start(assistant, provider):
    return lambda *replies, **options: assistant.thread_start().turn(
        provider.script(*replies).prompt, **options
    )


def deletes(*names):
    return calls_together(*[("delete_flow", {"name": name}) for name in names])


def exists(person, name):
    return person.get(f"/flows/{name}").status_code == 200


def test_a_stream_has_typed_events_and_can_be_read_again(assistant, provider):
    script = provider.script(says("hel", "l\u2028o", usage=(9, 2)))
    turn = assistant.thread_start().turn(TextInput(script.prompt))
    first, *rest = turn.stream()
    assert (first.type, first.turn, first.message) == ("start", turn.id, script.prompt)
    assert rest == [
        Delta(text="hel"),
        Delta(text="l\u2028o"),
        Message(content="hell\u2028o"),
        Done(status=TurnStatus.completed, finish="stop", usage=Usage(prompt_tokens=9, completion_tokens=2)),
    ]
    assert list(assistant.turn_resume(turn.id).stream()) == [first, *rest]


def test_a_result_is_whole_even_after_half_a_stream(start):
    turn = start(
        calls_together(("list_flows", {}), text="Looking.", usage=(5, 1)), says("Three.", usage=(9, 2))
    )
    next(turn.stream())
    result = turn.run()
    assert (result.id, result.thread_id, result.status) == (turn.id, turn.thread_id, "completed")
    assert (result.text, result.usage) == ("Three.", Usage(prompt_tokens=14, completion_tokens=3))
    assert [type(item) for item in result.items] == [Message, ToolCall, ToolResult, Message]


def test_a_failed_turn_raises_with_its_result_and_can_be_retried(start):
    turn = start(refuses(404, "no such model"), says("Now."))
    with pytest.raises(TurnFailed, match="no such model") as caught:
        turn.run()
    assert (caught.value.result.id, caught.value.result.status) == (turn.id, "failed")
    assert turn.retry().run().text == "Now."


def test_stream_text_denies_what_needs_approval_and_raises_on_failure(assistant, provider, editor):
    name, thread = editor.save_flow()["name"], assistant.thread_start()
    script = provider.script(deletes(name), says("Not ", "done."), refuses(404, "no such model"))
    assert [delta.text for delta in assistant.stream_text(thread.id, script.prompt)] == ["Not ", "done."]
    assert exists(editor, name)
    with pytest.raises(TurnFailed, match="no such model"):
        list(assistant.stream_text(thread.id, script.prompt))


def test_a_timeout_leaves_the_turn_running_and_stop_keeps_its_text(start, assistant):
    turn = start(says("So far", then_wait=50))
    assert next(event for event in turn.stream() if event.type == "delta").text == "So far"
    with pytest.raises(TurnTimeout):
        turn.run(timeout=0.3)
    with pytest.raises(TimeoutError):
        list(turn.stream(timeout=0.1))
    with pytest.raises(Busy):
        assistant.thread_resume(turn.thread_id).turn("Another")
    assert turn.status() == TurnStatus.running
    turn.stop()
    result = turn.run()
    assert (result.status, result.text) == ("stopped", "So far")


def test_without_a_callback_run_returns_all_that_waits(start, editor):
    kept, gone = editor.save_flow()["name"], editor.save_flow()["name"]
    turn = start(deletes(kept, gone), says("One is gone."))
    waiting = turn.run()
    assert waiting.status == "waiting"
    assert [approval.arguments["name"] for approval in waiting.approvals] == [kept, gone]
    turn.deny(waiting.approvals[0].id)
    assert turn.run().approvals == waiting.approvals[1:]
    turn.approve(waiting.approvals[1].id)
    assert turn.run().text == "One is gone."
    assert exists(editor, kept) and not exists(editor, gone)
    with pytest.raises(Conflict):
        turn.approve(waiting.approvals[0].id)


def test_the_callback_is_asked_once_for_each_undecided_call(start, editor):
    names, asked = [editor.save_flow()["name"] for _ in range(2)], []
    turn = start(deletes(*names), says("Done."))

    def first_only(approval):
        asked.append(approval.arguments["name"])
        return len(asked) == 1

    assert turn.run(on_approval=first_only) == turn.run(on_approval=first_only)
    assert asked == names and [exists(editor, name) for name in names] == [False, True]


def test_a_decision_made_elsewhere_meanwhile_stands(start, editor):
    name = editor.save_flow()["name"]
    turn = start(deletes(name), says("Kept."))

    def too_late(approval):
        editor.ok("POST", f"/ai/turns/{turn.id}/approvals", {"call": approval.id, "approve": False})
        return True

    assert turn.run(on_approval=too_late).text == "Kept." and exists(editor, name)


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
async def test_an_async_callback_is_awaited_and_never_taken_for_a_yes(editor, provider):
    async def no(approval):
        return False

    name = editor.save_flow()["name"]
    with Assistant(editor.server.url, token=editor.token) as blocking:
        turn = blocking.thread_start().turn(provider.script(deletes(name), says("Kept.")).prompt)
        with pytest.raises(TypeError, match="AsyncAssistant"):
            turn.run(on_approval=no)
    async with AsyncAssistant(editor.server.url, token=editor.token) as assistant:
        assert (await (await assistant.turn_resume(turn.id)).run(on_approval=no)).text == "Kept."
    assert exists(editor, name)


def test_an_output_schema_gives_a_validated_value(start):
    assert start(says("billing"), says('{"team": "billing"}'), output_schema=SCHEMA).run().output == {
        "team": "billing"
    }
    with pytest.raises(TurnFailed):
        start(says("billing"), output_schema=SCHEMA).run()


def test_interleaved_streams_keep_to_their_turns_and_block_no_request(start, assistant):
    go = threading.Event()
    turns = [start(says(f"{name}1", go, f"{name}2")) for name in "ab"]
    streams = [(event.text for event in turn.stream() if event.type == "delta") for turn in turns]
    assert [next(stream) for stream in streams] == ["a1", "b1"]
    assert [model.id for model in assistant.models().data] == ["m"]
    go.set()
    assert [list(stream) for stream in streams] == [["a2"], ["b2"]]


def test_many_threads_share_one_client(start):
    def answer(number):
        return start(calls("list_flows"), says("n", str(number), gap=0.02)).run().text

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(answer, range(8))) == [f"n{number}" for number in range(8)]


def test_a_blocking_stream_outlives_an_event_loop_in_which_it_was_begun(server, viewer, provider):
    async def first(stream):
        return next(stream)

    with sdk.Assistant(server.url, token=viewer.token) as assistant:
        stream = assistant.thread_start().turn(provider.script(says("One", "Two")).prompt).stream()
        assert [event.type for event in [asyncio.run(first(stream)), *stream]][-2:] == ["message", "done"]
