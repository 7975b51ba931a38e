"""Clients that turn to any process, and hang up when they like."""

import time

import httpx
from websockets.exceptions import WebSocketException

from tests.support import sse

BROKEN = (httpx.TransportError, OSError, WebSocketException)
PATIENCE = 180  # Seconds.


def request(people, rng, method, path, body=None):
    """Tries until a process answers."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            response = rng.choice(people).request(method, path, json=body)
            if response.status_code != 503:
                return response
        except BROKEN:
            pass
        assert time.monotonic() < deadline, f"no process answered {method} {path}"
        time.sleep(0.1)


def watch(people, rng, turn, tally):
    """Yields (number, event) to the end, over many connections, keeping only the last number."""
    last, deadline = 0, time.monotonic() + PATIENCE
    while True:
        assert time.monotonic() < deadline, f"turn {turn['id']} did not end"
        connection = rng.choice([over_socket, over_stream])(rng.choice(people), turn, last)
        try:
            for last, event in connection:
                yield last, event
                if event["type"] == "done":
                    return
                if rng.random() < 0.05:
                    break
        except BROKEN:
            time.sleep(0.1)
        finally:
            connection.close()
        tally("reconnections")
        time.sleep(0.02)


def over_socket(person, turn, after):
    with person.socket() as socket:
        socket.say("watch", thread=turn["thread"], turn=turn["id"], after=after)
        while "events" in (frame := socket.frame()):
            assert frame["turn"] == turn["id"]
            yield from enumerate(frame["events"], frame["seq"])


def over_stream(person, turn, after):
    with person.stream("GET", f"/ai/turns/{turn['id']}/events?after={after}") as response:
        if response.status_code != 503:
            yield from sse(response)
