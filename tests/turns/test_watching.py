"""Every watcher gets every event once and in order."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from websockets.exceptions import ConnectionClosed

from ai.testing import says
from tests.support import Socket, of, sse, text, types, until
from tests.turns.helpers import WORDS, change, goes_on, stop


def test_an_answer_goes_on_without_its_socket_and_resumes_exactly(viewer, provider):
    end, thread = threading.Event(), viewer.thread()
    script = provider.script(says(*WORDS, gap=0.02, then_wait=end))
    with viewer.socket() as socket:
        socket.say("send", thread=thread, message=script.prompt)
        before = socket.events(to="delta")
    with viewer.socket() as socket, viewer.socket() as second_tab:
        socket.say("watch", thread=thread, turn=before[0]["turn"], after=len(before))
        second_tab.say("watch", thread=thread)
        assert second_tab.events(to="delta") == before
        end.set()
        whole = before + socket.events(after=len(before))
        assert before + second_tab.events(after=len(before)) == whole
    assert [event["text"] for event in of("delta", whole)] == WORDS
    assert viewer.events({"id": before[0]["turn"]}, after=10) == whole[10:]
    assert len(script.requests) == 1


def test_a_burst_loses_no_piece(viewer, provider):
    pieces = [f"{n} " for n in range(20_000)]
    with viewer.socket() as socket:
        socket.say("send", thread=viewer.thread(), message=provider.script(says(*pieces)).prompt)
        assert [event["text"] for event in of("delta", socket.events())] == pieces


def test_a_watch_from_an_old_turn_gives_every_later_one(viewer, provider):
    thread = viewer.thread()
    script = provider.script(says("Again."))
    turns = [viewer.ask(script.prompt, thread) for _ in range(40)]
    with viewer.socket() as socket:
        socket.say("watch", thread=thread, turn=turns[0][0]["turn"], after=len(turns[0]))
        assert [socket.events() for _ in turns[1:]] == turns[1:]


def test_a_stream_from_past_the_end_ends(viewer, provider):
    turn = viewer.start(provider.script(says("Short.")).prompt)
    for after in (len(viewer.events(turn)), 500):
        with viewer.stream("GET", f"/ai/turns/{turn['id']}/events?after={after}") as response:
            assert list(sse(response)) == []


def test_a_refused_send_leaves_the_watch_as_it_was(viewer, provider):
    end, thread = threading.Event(), viewer.thread()
    with viewer.socket() as socket:
        socket.say("send", thread=thread, message=provider.script(says("One", then_wait=end)).prompt)
        socket.events(to="delta")
        socket.say("send", thread=thread, message="Too soon", key="second")
        refusal = socket.frame()
        end.set()
        assert types(socket.events(after=2)) == ["message", "done"]
    assert (refusal["error"]["code"], refusal["key"]) == ("busy", "second")


def test_of_ten_sends_at_once_one_starts_and_a_repeated_key_starts_nothing(viewer, provider):
    end = threading.Event()
    script = provider.script(says("Once.", then_wait=end))
    path = f"/ai/threads/{viewer.thread()}/turns"

    def send(key):
        return viewer.post(path, json={"message": script.prompt, "key": str(key)})

    with ThreadPoolExecutor(10) as pool:
        answers = list(pool.map(send, range(10)))
    statuses = [answer.status_code for answer in answers]
    assert sorted(statuses) == [201] + [409] * 9
    turn = answers[statuses.index(201)].json()
    end.set()
    viewer.events(turn)
    assert send(statuses.index(201)).json()["id"] == turn["id"]
    assert len(script.requests) == 1


@pytest.mark.parametrize("pieces", [["So far"], []], ids=["mid-answer", "before-any-text"])
def test_stop_hangs_up_on_the_provider_and_keeps_the_text(viewer, provider, pieces):
    script = provider.script(says(*pieces, then_wait=60))
    turn = viewer.start(script.prompt)
    until(lambda: script.requests, 10, "the request")
    viewer.events(turn, to="delta" if pieces else "start")
    stop(viewer, turn)
    assert script.hung_up.wait(10)
    assert viewer.events(turn)[-1]["status"] == stop(viewer, turn)["status"] == "stopped"
    assert viewer.turn(turn)["text"] == "".join(pieces)
    assert goes_on(viewer, provider, turn)


def test_another_process_can_watch_and_stop_a_turn(viewer, provider, second):
    script, thread = provider.script(says(*WORDS, gap=0.02, then_wait=60)), viewer.thread()
    first = viewer.ask(provider.script(says("Before.")).prompt, thread)
    with viewer.at(second).socket() as socket:
        socket.say("watch", thread=thread, turn=first[0]["turn"])
        assert socket.events() == first
        turn, events = viewer.start(script.prompt, thread), []
        while text(events) != "".join(WORDS):
            events += socket.events(after=len(events), to="delta")
        socket.say("stop", turn=turn["id"])
        assert script.hung_up.wait(10)
        events += socket.events(after=len(events))
    assert events == viewer.events(turn)
    assert events[-1]["status"] == "stopped"


def test_deleting_a_thread_stops_its_turn_and_tells_its_watchers(viewer, provider):
    script, thread = provider.script(says("Going", then_wait=60)), viewer.thread()
    with viewer.socket() as socket:
        socket.say("send", thread=thread, message=script.prompt)
        socket.events(to="delta")
        viewer.ok("DELETE", f"/ai/threads/{thread}")
        assert socket.events(after=2)[-1]["status"] == "stopped"
        assert socket.frame()["error"]["code"] == "not_found"
    assert script.hung_up.wait(10)


def test_open_sockets_and_streams_end_with_their_rights(server, provider):
    revoked, deactivated, signed_out = (server.new_user() for _ in range(3))
    browser = signed_out.sign_in()
    cookie = {"Cookie": f"sessionid={browser.cookies['sessionid']}"}
    turn = revoked.start(provider.script(says("Private", then_wait=40)).prompt)
    with (
        revoked.stream("GET", f"/ai/turns/{turn['id']}/events") as stream,
        deactivated.socket() as by_token,
        Socket(server, cookie, server.url) as by_cookie,
    ):
        for socket in (by_token, by_cookie):
            socket.say("ping")
            assert json.loads(socket.ws.recv(10)) == {"pong": True}
        change(server, f"Token.objects.filter(user__username={revoked.name!r}).delete()")
        change(server, f"User.objects.filter(username={deactivated.name!r}).update(is_active=False)")
        browser.submit("/accounts/logout/")
        for socket in (by_token, by_cookie):
            assert socket.frame()["error"]["code"] == "not_signed_in"
            with pytest.raises(ConnectionClosed) as closed:
                socket.frame()
            assert closed.value.rcvd.code == 4401
        assert "done" not in [event["type"] for _, event in sse(stream)]


def test_a_busy_process_shares_frames_and_merges_no_piece(viewer, provider):
    pieces = [f"{n} " for n in range(400)]
    script, threads = provider.script(says(*pieces, gap=0.002)), [viewer.thread() for _ in range(16)]
    seen, frames, ended = {thread: [] for thread in threads}, 0, 0
    with viewer.socket() as socket:
        for thread in threads:
            socket.say("send", thread=thread, message=script.prompt)
        while ended < len(threads):
            frame, frames = socket.frame(), frames + 1
            assert frame["seq"] == len(seen[frame["thread"]]) + 1
            seen[frame["thread"]] += frame["events"]
            ended += len(of("done", frame["events"]))
    assert all([event["text"] for event in of("delta", events)] == pieces for events in seen.values())
    assert frames < len(threads) * len(pieces)


def test_frames_of_every_length_arrive_whole(viewer, provider):
    """A websocket frame writes its length in one of three ways."""
    pieces = ["é" * length for length in (1, 2, 3, 4, 5, 6, 7, 8, 100, 32_000, 33_000)]
    with viewer.socket() as socket:
        socket.say("send", thread=viewer.thread(), message=provider.script(says(*pieces, gap=0.02)).prompt)
        assert [event["text"] for event in of("delta", socket.events())] == pieces
