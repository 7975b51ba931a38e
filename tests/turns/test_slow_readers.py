"""A reader that stalls costs the server a bounded amount of memory, and misses nothing when it wakes."""

import asyncio
import socket as sockets
from pathlib import Path

import pytest
from websockets.exceptions import ConnectionClosed

from ai.testing import says
from ai.web.websocket.consumer import Inbox
from tests.support import Socket, text


def resident_mib(server):
    status = Path(f"/proc/{server.process.pid}/statm")
    if not status.exists():
        pytest.skip("Memory is read from /proc.")
    return int(status.read_text().split()[1]) / 256


def stalling_socket(person):
    """It stops reading after one frame, and its window is small."""
    raw = sockets.socket()
    raw.setsockopt(sockets.SOL_SOCKET, sockets.SO_RCVBUF, 16_384)
    raw.connect(("127.0.0.1", person.server.port))
    return Socket(person.server, person.bearer, sock=raw, max_queue=1, compression=None, close_timeout=0.1)


def test_stalled_readers_are_not_buffered_for_and_catch_up_later(server, viewer, provider):
    thread, script = viewer.thread(), provider.script(says(*["x" * 8000] * 100))
    answers = [viewer.ask(script.prompt, thread) for _ in range(12)]  # 19 MB of events.
    before = resident_mib(server)
    readers = [stalling_socket(viewer).__enter__() for _ in range(20)]
    try:
        for reader in readers:
            reader.say("watch", thread=thread, turn=answers[0][0]["turn"])
        assert [readers[0].events() for _ in answers] == answers
        assert resident_mib(server) - before < 190  # Half of what was asked for.
        assert [readers[1].events() for _ in answers] == answers
    finally:
        for reader in readers:
            reader.__exit__(None, None, None)


def test_a_flood_of_commands_is_refused_and_then_cut_off(viewer, provider):
    with viewer.socket() as socket:
        for _ in range(1000):
            socket.say("ping")
        assert socket.frame()["error"]["code"] == "over_limit"
        with pytest.raises(ConnectionClosed):
            flood(socket)
    assert text(viewer.ask(provider.script(says("Unharmed.")).prompt)) == "Unharmed."


def flood(socket):
    for _ in range(20_000):
        socket.say("ping")
        socket.ws.recv(10)


async def test_commands_that_pile_up_are_dropped_past_a_limit():
    frames, overflowed = asyncio.Queue(), asyncio.Event()
    inbox = Inbox(frames.get, overflowed.set)
    for _ in range(20):
        frames.put_nowait({"type": "websocket.receive", "text": "x" * 1_000_000})
    frames.put_nowait({"type": "websocket.disconnect"})
    await overflowed.wait()
    assert [(await inbox.receive())["type"] for _ in range(9)][-2:] == [
        "websocket.receive",
        "websocket.disconnect",
    ]
    inbox.close()
