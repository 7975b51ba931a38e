"""Reads one turn's events, each once and in order, and reconnects when the connection breaks."""

import json
import time
from collections import deque

import httpx

from ai.core.errors import AssistantError, Unavailable
from ai.core.events import Event, from_wire
from ai.core.sse import EventReader
from ai.sdk.actions import Close, Open, Procedure, Read
from ai.sdk.api import SHORTEST_TIMEOUT, Api, Backoff, Deadline
from ai.sdk.errors import refusal, wrong_address
from ai.sdk.operations import turn_path

# The server sends heartbeats far more often, so a connection that is silent for this long is dead.
SILENCE_SECONDS = 45.0
# A connection that delivers heartbeats for this long counts as recovered, even if it brought no event.
STEADY_SECONDS = 1.0


class EventStream:
    def __init__(self, api: Api, turn_id: str, deadline: Deadline) -> None:
        self._api = api
        self._path = f"{turn_path(turn_id)}/events"
        self._deadline = deadline
        self._backoff = Backoff(api, deadline)
        self._ready: deque[Event] = deque()
        self._last_number = 0
        self._reader: EventReader | None = None
        self._opened_at = 0.0
        self._read_timeout = SILENCE_SECONDS

    def next(self) -> Procedure[Event]:
        while not self._ready:
            self._deadline.check()
            try:
                yield from self._read(self._reader) if self._reader else self._open()
            except (httpx.RequestError, AssistantError) as error:
                yield from self._close()
                timeout_was_shortened = (
                    isinstance(error, httpx.ReadTimeout) and self._read_timeout < SILENCE_SECONDS
                )
                if not timeout_was_shortened:
                    yield from self._backoff.pause_or_raise(error)
        return self._ready.popleft()

    def _open(self) -> Procedure[None]:
        # httpx cannot change a response's read timeout once it is open. To meet the deadline anyway, allow
        # half of the remaining time, and reconnect when that half is used up.
        self._read_timeout = max(min(SILENCE_SECONDS, self._deadline.left / 2), SHORTEST_TIMEOUT)
        query = {"after": self._last_number or None}
        response = yield Open(
            self._api.build_request("GET", self._path, query=query, timeout=self._read_timeout)
        )
        self._api.has_answered = True
        if not response.is_success:
            raise refusal(response)
        if not response.headers.get("Content-Type", "").startswith("text/event-stream"):
            raise wrong_address(response)
        self._reader, self._opened_at = EventReader(), time.monotonic()

    def _read(self, reader: EventReader) -> Procedure[None]:
        if self._read_timeout > max(self._deadline.left, SHORTEST_TIMEOUT):
            yield from self._close()
            return
        chunk = yield Read()
        if not chunk:
            raise Unavailable(
                "The server keeps ending the turn's stream early. Check the proxy in front of it."
            )
        before = self._last_number
        try:
            for sent in reader.feed(chunk):
                self._queue_event(int(sent.id), sent.data)
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise AssistantError(
                "The server sent an event that this SDK cannot read. Update the SDK."
            ) from error
        if self._last_number > before or time.monotonic() - self._opened_at > STEADY_SECONDS:
            self._backoff.reset()

    def _queue_event(self, number: int, data: str) -> None:
        if number > self._last_number:
            self._last_number = number
            if event := from_wire(json.loads(data)):
                self._ready.append(event)

    def _close(self) -> Procedure[None]:
        self._reader = None  # This drops any half-read event, which the next connection sends again.
        yield Close()
