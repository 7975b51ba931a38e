"""Broken connections and restarted servers lose nothing and repeat nothing."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from ai import sdk
from ai.sdk import watching
from ai.testing import calls, says
from tests.support import Server, until


def response(status, body=b"", *headers):
    lines = [b"HTTP/1.1 %d X" % status, b"Connection: close", b"Content-Length: %d" % len(body), *headers]
    return b"\r\n".join([*lines, b"", body])


def test_a_stream_that_is_cut_again_and_again_gives_each_event_once(connect, relay, editor, provider):
    pieces = [f"piece é{number} " for number in range(40)]
    turn = connect(editor, relay.url).thread_start().turn(provider.script(says(*pieces, gap=0.005)).prompt)
    relay.cut_streams_after = 1400
    events = list(turn.stream())
    assert [event.text for event in events if event.type == "delta"] == pieces
    assert relay.cuts and events == list(connect(editor).turn_resume(turn.id).stream())


def test_a_connection_that_falls_silent_is_replaced(connect, relay, editor, provider, monkeypatch):
    monkeypatch.setattr(watching, "SILENCE_SECONDS", 0.3)
    go = threading.Event()
    turn = connect(editor, relay.url).thread_start().turn(provider.script(says("a", go, "b")).prompt)
    with ThreadPoolExecutor() as pool:
        events = pool.submit(list, turn.stream())
        until(lambda: relay.streams > 1)
        go.set()
    assert [event.text for event in events.result() if event.type == "delta"] == ["a", "b"]


def test_a_send_whose_answer_is_lost_starts_one_turn(connect, relay, editor, provider):
    thread, script = connect(editor, relay.url).thread_start(), provider.script(says("Once."))
    relay.lose_answer_to = b"/turns"
    assert thread.turn(script.prompt).run().text == "Once."
    assert (relay.cuts, len(script.requests), len(thread.read())) == (1, 1, 2)


def test_a_start_whose_answer_is_lost_makes_one_thread(connect, relay, server):
    person = server.new_user()
    relay.lose_answer_to = b"/threads"
    thread = connect(person, relay.url).thread_start()
    assert relay.cuts == 1
    assert [each["id"] for each in person.ok("GET", "/ai/threads")["data"]] == [thread.id]


def test_a_decision_or_deletion_whose_answer_is_lost_is_no_error(connect, relay, editor, provider):
    thread, name = connect(editor, relay.url).thread_start(), editor.save_flow()["name"]
    turn = thread.turn(provider.script(calls("delete_flow", name=name), says("Gone.")).prompt)
    (approval,) = turn.run().approvals
    relay.lose_answer_to = b"/approvals"
    turn.approve(approval.id)
    assert turn.run().text == "Gone."
    relay.lose_answer_to = b"/approvals"
    with pytest.raises(sdk.Conflict):  # It had gone the other way.
        turn.deny(approval.id)
    relay.lose_answer_to = b"DELETE "
    thread.delete()
    assert relay.cuts == 3


def test_a_proxys_errors_are_waited_out_but_not_for_ever(connect, relay, editor, provider):
    turn = connect(editor, relay.url, retry_for=1).thread_start().turn(provider.script(says("Hi")).prompt)
    empty_stream = response(200, b"", b"Content-Type: text/event-stream")
    relay.answer_instead = [response(502, b"<html>"), empty_stream]
    assert turn.run().text == "Hi"
    relay.answer_instead = [empty_stream] * 100
    with pytest.raises(sdk.Unavailable, match="ending"):
        turn.run()


@pytest.mark.parametrize(
    ("answer", "kind", "words"),
    [
        (response(503, b'{"code": "no_provider", "detail": "Add one."}'), sdk.NoProvider, "Add one"),
        (response(429, b'{"code": "allowance_spent"}', b"Retry-After: 7"), sdk.AllowanceSpent, "429"),
        (response(301, b"", b"Location: https://127.0.0.1/"), sdk.AssistantError, "redirects"),
        (response(200, b"<html>"), sdk.AssistantError, "not the assistant's"),
    ],
    ids=["no provider", "allowance", "redirect", "web page"],
)
def test_what_waiting_would_not_mend_is_raised_at_once(connect, relay, editor, answer, kind, words):
    relay.answer_instead = [answer]
    with pytest.raises(kind, match=words) as caught:
        connect(editor, relay.url).models()
    assert getattr(caught.value, "retry_after", 7) == 7


def test_streams_and_sends_of_both_clients_outlast_a_killed_server(tmp_path, provider, provider_env):
    async def watch_async(turn_id):
        async with sdk.AsyncAssistant(server.url, token=person.token) as client:
            events = []
            async for event in (await client.turn_resume(turn_id)).stream():
                events.append(event)
                if event.type == "approval":
                    watching.set()
            return events

    with Server(tmp_path, **provider_env) as server, ThreadPoolExecutor() as pool:
        person, watching = server.new_user(editor=True), threading.Event()
        script = provider.script(calls("delete_flow", name=person.save_flow()["name"]), says("Go", "ne."))
        with sdk.Assistant(server.url, token=person.token) as assistant:
            turn = assistant.thread_start().turn(script.prompt)
            stream = turn.stream()
            before = [next(stream) for _ in range(3)]
            other = pool.submit(asyncio.run, watch_async(turn.id))
            assert watching.wait(30)

            server.kill()
            rest, decided = pool.submit(list, stream), pool.submit(turn.approve, before[-1].id)
            server.start()

            decided.result()
            events = before + rest.result()
        expected = ["start", "tool_call", "approval", "tool_result", "delta", "delta", "message", "done"]
        assert [event.type for event in events] == expected
        assert other.result() == events
