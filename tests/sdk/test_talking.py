"""Steering, the queue, and turns that change workers."""

import signal
import threading

import pytest

from ai import sdk
from ai.testing import says
from tests.support import until


def test_a_turn_is_steered_and_others_wait_behind_it(assistant, provider):
    thread, go_on = assistant.thread_start(), threading.Event()
    script = provider.script(says("First.", go_on), says("Steered."))
    turn = thread.turn(script.prompt)
    until(lambda: script.requests)
    withdrawn, queued = (
        thread.turn(provider.script(says(word)).prompt, queue=True) for word in ("No.", "Next.")
    )
    with pytest.raises(sdk.Busy):
        thread.turn("Not queued")
    turn.steer(f"More, {script.prompt}")
    withdrawn.stop()
    assert ([each.id for each in thread.queued()], queued.status()) == ([queued.id], sdk.TurnStatus.queued)
    go_on.set()
    assert (queued.run().text, turn.run().text, withdrawn.run().status) == ("Next.", "Steered.", "stopped")
    assert [event.message for event in turn.stream() if isinstance(event, sdk.Steer)] == [
        f"More, {script.prompt}"
    ]
    with pytest.raises(sdk.Conflict):
        turn.steer("Too late")


def test_a_result_has_the_finished_text_once_and_stream_text_takes_none_back(
    connect, editor, provider, another_server
):
    doomed = another_server()
    there = connect(editor, doomed.url)
    cut, streamed = (provider.script(says("Half", then_wait=90), says("Whole.")) for _ in range(2))
    silent = provider.script(says(then_wait=90), says("Only this."))
    turn = there.thread_start().turn(cut.prompt)
    pieces = there.stream_text(there.thread_start().id, streamed.prompt)
    assert next(pieces).text == "Half"
    quiet = there.thread_start().turn(silent.prompt)
    until(lambda: silent.requests and editor.turn({"id": turn.id})["text"])
    doomed.process.send_signal(signal.SIGINT)
    doomed.process.wait(30)
    doomed.start()

    result = turn.run()
    assert (result.text, [item.content for item in result.items]) == ("Whole.", ["Whole."])
    assert [item.content for item in quiet.run().items] == ["Only this."]
    with pytest.raises(sdk.TurnFailed, match="written anew") as failed:
        next(pieces)
    assert there.turn_resume(failed.value.result.id).run().text == "Whole."
