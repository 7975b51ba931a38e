"""Stopping `serve`: SIGTERM gives running turns their grace, and Ctrl-C hands them over at once."""

import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from ai.testing import says
from tests.mcp import door
from tests.support import Server, text, types, until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
HANDED_OVER = ["start", "delta", "message", "resumed", "delta", "message", "done"]


def begin(socket, person, provider, then_wait):
    script = provider.script(says("So far", then_wait=then_wait), says("Anew."))
    socket.say("send", thread=person.thread(), message=script.prompt)
    return socket.events(to="delta")


def terminate(server):
    server.process.terminate()
    until(lambda: server.visitor().get("/healthz").status_code == 503)


def test_sigterm_lets_a_turn_finish_refuses_nothing_and_hands_the_rest_over(viewer, provider, another_server):
    doomed, finish = another_server(AI_SHUTDOWN_GRACE="4"), threading.Event()
    person = viewer.at(doomed)
    with person.socket() as quick, person.socket() as slow:
        seen = len(begin(quick, person, provider, finish))
        turn = {"id": begin(slow, person, provider, 120)[0]["turn"]}
        terminate(doomed)
        admitted = person.start(provider.script(says("One more.")).prompt)
        assert text(viewer.events(admitted)) == "One more."
        finish.set()
        assert quick.events(after=seen)[-1]["status"] == "completed"
        assert slow.events(after=seen, to="message")[-1]["content"] == "So far"
    assert doomed.process.wait(30) == 0
    assert types(viewer.events(turn)) == HANDED_OVER
    assert "Traceback" not in doomed.output()


@pytest.mark.parametrize("after_sigterm", [False, True], ids=["ctrl-c", "sigterm-then-ctrl-c"])
def test_ctrl_c_waits_for_no_grace_and_hands_over(viewer, provider, another_server, after_sigterm):
    doomed = another_server(AI_SHUTDOWN_GRACE="600")
    with viewer.at(doomed).socket() as socket:
        turn = {"id": begin(socket, viewer, provider, 600)[0]["turn"]}
        if after_sigterm:
            terminate(doomed)
        doomed.process.send_signal(signal.SIGINT)
        assert doomed.process.wait(60) == 0
    assert (types(viewer.events(turn)), viewer.turn(turn)["text"]) == (HANDED_OVER, "Anew.")
    assert "Traceback" not in doomed.output()


def test_a_request_that_still_waits_does_not_keep_the_process_alive(tmp_path):
    with Server(tmp_path) as alone, ThreadPoolExecutor(1) as pool:
        person = alone.new_user()
        terminate(alone)
        # A process that is stopping leaves this call to a successor, and there is none.
        waiting = pool.submit(door.post, person, "list_flows", {})
        assert alone.process.wait(30) == 0
        assert isinstance(waiting.exception(), httpx.TransportError) or waiting.result().is_server_error
    assert "Traceback" not in alone.output()
