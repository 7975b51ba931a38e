"""Follows one turn. It reads each event once and in order, and reconnects when the connection breaks."""

import json
import time
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing

import httpx

from ai.core.errors import AssistantError, Unavailable
from ai.core.events import (
    Approval,
    Delta,
    Done,
    Event,
    Message,
    Reasoning,
    Resumed,
    ToolCall,
    ToolResult,
    TurnStatus,
    Usage,
    from_wire,
    known_fields,
)
from ai.core.sse import EventReader
from ai.sdk.api import SHORTEST_TIMEOUT, Api, Backoff, Deadline, Json, path_to
from ai.sdk.errors import TurnFailed, refusal, wrong_address
from ai.sdk.values import Item, TurnResult

# The server sends heartbeats far more often, so a connection that is silent for this long is dead.
SILENCE_SECONDS = 45.0
# A connection that delivers heartbeats for this long counts as recovered, even if it brought no event.
STEADY_SECONDS = 1.0


class TurnWatcher:
    def __init__(self, api: Api, turn_id: str, deadline: Deadline) -> None:
        self._api, self._path, self._deadline = api, path_to("turns", turn_id), deadline
        self._backoff = Backoff(api, deadline)
        self._last_number = 0
        self._items: list[Item] = []
        self._done: Done | None = None
        self._streaming = self._streamed_last_message = False
        # Whether a worker that took the turn over has dropped text that came as deltas.
        self.took_text_back = False

    async def events(self) -> AsyncGenerator[Event, None]:
        """Every event from the first to `Done`."""
        while not self._done:
            self._deadline.check()
            # httpx cannot change a response's read timeout once it is open. To meet the deadline anyway,
            # allow half of the remaining time, and reconnect when that half is used up.
            timeout = max(min(SILENCE_SECONDS, self._deadline.left / 2), SHORTEST_TIMEOUT)
            try:
                async with aclosing(self._read_connection(timeout)) as events:
                    async for event in events:
                        yield event
            except (httpx.RequestError, AssistantError) as error:
                if not (isinstance(error, httpx.ReadTimeout) and timeout < SILENCE_SECONDS):
                    await self._backoff.pause_or_raise(error)

    async def _read_connection(self, timeout: float) -> AsyncGenerator[Event, None]:
        query = {"after": self._last_number or None}
        request = self._api.build_request("GET", f"{self._path}/events", query=query, timeout=timeout)
        async with self._api.waiting.stream(request) as (response, chunks):
            self._api.has_answered = True
            if not response.is_success:
                raise refusal(response)
            if not response.headers.get("Content-Type", "").startswith("text/event-stream"):
                raise wrong_address(response)
            reader, opened = EventReader(), time.monotonic()
            async for chunk in chunks:
                for event in self._new_events(reader, chunk):
                    yield event
                if time.monotonic() - opened > STEADY_SECONDS:
                    self._backoff.reset()
                if self._done or timeout > max(self._deadline.left, SHORTEST_TIMEOUT):
                    return
                self._deadline.check()
        raise Unavailable("The server keeps ending the turn's stream early. Check the proxy in front of it.")

    def _new_events(self, reader: EventReader, chunk: bytes) -> Iterator[Event]:
        try:
            numbered = [(int(sent.id), from_wire(json.loads(sent.data))) for sent in reader.feed(chunk)]
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise AssistantError(
                "The server sent an event that this SDK cannot read. Update the SDK."
            ) from error
        for number, event in numbered:
            if number > self._last_number:
                self._last_number = number
                self._backoff.reset()
                if event:
                    self._note(event)
                    yield event

    def _note(self, event: Event) -> None:
        if isinstance(event, Resumed):
            if event.cut:
                self._items.pop()
            self.took_text_back |= self._streaming or (event.cut and self._streamed_last_message)
        elif isinstance(event, Item):
            self._items.append(event)
        elif isinstance(event, Done):
            self._done = event
        if isinstance(event, Message):
            self._streamed_last_message = self._streaming
        if not isinstance(event, Reasoning):
            self._streaming = isinstance(event, Delta)

    async def card(self, call_id: str) -> Json:
        return await self._api.send("GET", self._path + path_to("calls", call_id), deadline=self._deadline)

    async def undecided(self, call_id: str) -> Approval | None:
        call = await self.card(call_id)
        if call["state"] != "waiting":
            return None
        return Approval(**known_fields(Approval, call))

    async def all_undecided(self) -> list[Approval]:
        """Asks the server about each unfinished call, since no event marks a round's last approval."""
        settled = {item.id for item in self._items if isinstance(item, ToolResult)}
        approvals = []
        for item in self._items:
            if isinstance(item, ToolCall) and item.id not in settled:
                approvals.append(await self.undecided(item.id))
        return [approval for approval in approvals if approval]

    async def result(self, approvals: list[Approval] | None = None) -> TurnResult:
        """The result after `Done`, or while `approvals` wait. Raises `TurnFailed` if the turn has failed."""
        turn = await self._api.send("GET", self._path, deadline=self._deadline)
        usage = turn["usage"]
        result = TurnResult(
            id=turn["id"],
            thread_id=turn["thread"],
            status=self._done.status if self._done else TurnStatus.waiting,
            text=turn["text"] or "",
            items=self._items,
            usage=usage and Usage(**known_fields(Usage, usage)),
            finish=turn.get("finish"),
            error=turn["error"] or None,
            output=turn.get("output"),
            approvals=approvals or [],
            changes=self._done.changes if self._done else (),
            notices=tuple(turn.get("notices", ())),
        )
        if result.status is TurnStatus.failed:
            raise TurnFailed(result)
        return result
