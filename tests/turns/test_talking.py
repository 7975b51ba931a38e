"""Steering a turn, and queueing questions behind it."""

import json
import threading

import pytest

from ai.testing import calls, refuses, says
from tests.support import of, text, types, until
from tests.turns.helpers import decide, retry, roles, stop, waiting_to_delete


def steer(person, turn, message, **fields):
    return person.post(f"/ai/turns/{turn['id']}/steer", json={"message": message, **fields})


def pending(person, turn):
    return person.ok("GET", f"/ai/threads/{turn['thread']}/pending")


@pytest.fixture
def busy(editor, provider):
    """A turn in mid-answer, the event that lets it go on, and its script."""
    go_on = threading.Event()
    script = provider.script(says("First.", go_on), says("Second."))
    turn = editor.start(script.prompt)
    editor.events(turn, to="delta")
    yield turn, go_on, script
    stop(editor, turn)


def test_a_quiet_turn_says_whether_it_waits_for_the_model_or_in_the_queue(editor, busy):
    turn, go_on, _ = busy
    turns = [turn, editor.start("And then?", turn["thread"], queue=True)]

    def causes():
        return [editor.ok("GET", f"/ai/turns/{each['id']}/wait")["cause"] for each in turns]

    assert causes() == ["model", "queue"]
    go_on.set()
    editor.events(turns[1])
    assert causes() == [None, None]


def test_a_turn_does_not_end_with_words_unheard_from_whichever_process(editor, second, busy):
    turn, go_on, script = busy
    words = f"Shorter, {script.prompt}"
    for person in (editor.at(second), editor):
        assert steer(person, turn, words, key="once").is_success
    assert [each["message"] for each in pending(editor, turn)["steers"]] == [words]
    go_on.set()
    assert types(editor.events(turn)) == ["start", "delta", "message", "steer", "delta", "message", "done"]
    assert [each["content"] for each in script.requests[1]["messages"][1:]] == [
        script.prompt,
        "First.",
        words,
    ]
    shown = editor.ok("GET", f"/ai/threads/{turn['thread']}/messages")["data"]
    assert [each["content"] for each in shown] == [script.prompt, "First.", words, "Second."]
    assert (pending(editor, turn)["steers"], steer(editor, turn, "Too late").status_code) == ([], 409)
    assert steer(editor, turn, words, key="once").is_success


def test_a_steer_decides_nothing_and_follows_the_waiting_calls_result(editor, provider):
    flow, turn, events, script = waiting_to_delete(editor, provider)
    with editor.socket() as socket:
        socket.say("steer", turn=turn["id"], message=f"Yes, go ahead with {script.prompt}")
        until(lambda: pending(editor, turn)["steers"])
    assert editor.turn(turn)["status"] == "waiting"
    decide(editor, turn, events[-1], approve=False)
    assert text(editor.events(turn)) == "Decided." and editor.get(flow).status_code == 200
    assert roles(script.requests[1])[-4:] == ["assistant", "tool", "assistant", "user"]


def test_after_a_steer_a_denied_call_is_asked_about_again(editor, provider):
    name, go_on = editor.save_flow()["name"], threading.Event()
    delete = calls("delete_flow", name=name)
    script = provider.script(delete, says("Kept.", go_on), delete, says("Gone."))
    turn = editor.start(script.prompt)
    decide(editor, turn, editor.events(turn, to="approval")[-1], approve=False)
    seen = len(editor.events(turn, to="delta"))
    steer(editor, turn, f"Do it after all, {script.prompt}")
    go_on.set()
    decide(editor, turn, editor.events(turn, after=seen, to="approval")[-1])
    assert (
        editor.events(turn)[-1]["status"] == "completed" and editor.get(f"/flows/{name}").status_code == 404
    )


def test_deleting_a_thread_starts_none_of_its_queue(editor, second, provider):
    never = provider.script(says("Never."))
    for person in (editor, editor.at(second)) * 2:
        turn = editor.start(provider.script(says("On", then_wait=60)).prompt)
        editor.start(never.prompt, turn["thread"], queue=True)
        person.ok("DELETE", f"/ai/threads/{turn['thread']}")
    assert never.requests == []


def test_a_steer_of_a_turn_that_is_stopped_stays_in_the_thread(editor, busy):
    turn, _, script = busy
    steer(editor, turn, f"Also {script.prompt}")
    stop(editor, turn)
    assert types(editor.events(turn))[-2:] == ["steer", "done"]
    editor.events(retry(editor, turn))
    assert script.requests[1]["messages"][-1]["content"] == f"Also {script.prompt}"


def test_only_the_owner_sees_or_changes_what_waits(editor, viewer, busy):
    turn, *_ = busy
    queued = editor.start("Mine", turn["thread"], queue=True)
    reads = [f"threads/{turn['thread']}/{part}" for part in ("pending", "events")]
    reads += [f"turns/{queued['id']}", f"turns/{queued['id']}/events"]
    answers = [viewer.get(f"/ai/{path}") for path in reads]
    answers += [steer(viewer, turn, "Mine now"), viewer.post(f"/ai/turns/{queued['id']}/stop")]
    assert [answer.status_code for answer in answers] == [404] * 6
    assert stop(editor, queued)["status"] == "stopped"


def test_steers_and_the_queue_have_limits(editor, busy):
    turn, *_ = busy
    assert [steer(editor, turn, words).status_code for words in (" ", "x" * 200_001)] == [422, 413]
    queued = [editor.start("More", turn["thread"], queue=True) for _ in range(10)]
    assert all(steer(editor, turn, "More").is_success for _ in range(10))
    one_more = editor.post(f"/ai/threads/{turn['thread']}/turns", json={"message": "More", "queue": True})
    for refused in (one_more, steer(editor, turn, "More")):
        assert refused.status_code == 429 and "10" in refused.json()["detail"]
    for each in queued:
        stop(editor, each)


def test_queued_questions_are_asked_in_order_unwatched_unless_withdrawn(editor, provider, busy):
    turn, go_on, _ = busy
    scripts = [provider.script(reply) for reply in (refuses(400, "No"), says("Withdrawn."), says("Last."))]
    failing, withdrawn, last = (
        editor.start(s.prompt, turn["thread"], queue=True, key=s.prompt) for s in scripts
    )
    assert editor.start("Again", turn["thread"], queue=True, key=scripts[0].prompt)["id"] == failing["id"]
    assert editor.post(f"/ai/threads/{turn['thread']}/turns", json={"message": "Now"}).status_code == 409
    assert (last["status"], stop(editor, withdrawn)["status"]) == ("queued", "stopped")
    assert [each["turn"] for each in pending(editor, turn)["queued"]] == [failing["id"], last["id"]]
    go_on.set()
    until(lambda: editor.turn(last)["text"] == "Last.")
    assert scripts[0].times < scripts[2].times and not scripts[1].requests
    assert "First." in str(scripts[2].requests[0]["messages"])
    assert editor.events(withdrawn)[-1]["status"] == "stopped"


def test_a_socket_queues_and_every_watcher_is_told(editor, second, provider, busy):
    turn, go_on, _ = busy

    def next_with(socket, field):
        while field not in (frame := json.loads(socket.ws.recv(timeout=30))):
            pass
        return frame

    with editor.socket() as socket, editor.at(second).socket() as elsewhere:
        elsewhere.say("watch", thread=turn["thread"])
        elsewhere.events(to="delta")
        script = provider.script(calls("list_flows"), says("Next."))
        socket.say("send", thread=turn["thread"], message=script.prompt, queue=True, key="k")
        told = next_with(socket, "queued")
        assert (told["key"], next_with(elsewhere, "pending")["pending"]) == ("k", 1)
        go_on.set()
        elsewhere.events(after=2)
        events = elsewhere.events()
    assert (of("start", events)[0]["turn"], text(events)) == (told["queued"], "Next.")
