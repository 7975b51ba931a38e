"""A host's own ASGI server runs turns, and hands them over when it is told to end."""

import threading

import pytest

from ai.testing import calls, says
from tests.support import text, types, until


@pytest.mark.parametrize("name", ["uvicorn", "daphne"])
def test_sigterm_gives_turns_their_grace_and_the_next_process_finishes_the_rest(site, start, provider, name):
    server, go_on = start(name), threading.Event()
    person = site.new_user().at(server)
    long = provider.script(calls("list_flows"), says("Half", then_wait=90), says("Whole."))
    short = person.start(provider.script(says("Soon.", go_on)).prompt)
    with person.socket() as socket, person.stream("GET", f"/ai/turns/{short['id']}/events"):
        socket.say("send", thread=person.thread(), message="x" * 2**21)
        assert "1 MiB" in socket.frame()["error"]["detail"]
        socket.say("send", thread=person.thread(), message=long.prompt)
        cut = {"id": socket.events(to="delta")[0]["turn"]}
        server.process.terminate()
        admitted = person.start(provider.script(says("Admitted.")).prompt)
        go_on.set()
        server.process.wait(30)
    assert len(long.requests) == 2

    person = person.at(start(name))
    until(lambda: len(long.requests) == 3, 10, "the next process to take the turn")
    assert types(person.events(short)) == ["start", "delta", "message", "done"]
    assert (text(person.events(cut)), person.turn(cut)["text"]) == ("HalfWhole.", "Whole.")
    assert text(person.events(admitted)) == "Admitted."
