"""Follows a turn: as events, as text, or to its result."""

import contextlib
from collections.abc import Callable

from ai.core.errors import Conflict
from ai.core.events import Approval, Delta, Done, Event, Message, ToolCall, ToolResult, TurnStatus, Usage
from ai.sdk import operations
from ai.sdk.actions import AskApproval, Emit, Procedure
from ai.sdk.api import Api, Deadline
from ai.sdk.errors import TurnFailed
from ai.sdk.event_stream import EventStream
from ai.sdk.values import Item, TextInput, TurnResult


def stream(api: Api, turn_id: str, timeout: float | None) -> Procedure[None]:
    events = EventStream(api, turn_id, Deadline(timeout))
    while True:
        event = yield from events.next()
        yield Emit(event)
        if isinstance(event, Done):
            return


def stream_text(
    api: Api, thread_id: str, input: TextInput | str, model: str | None, timeout: float | None
) -> Procedure[None]:
    deadline = Deadline(timeout)
    turn = yield from operations.start_turn(
        api, thread_id, input, model=model, approvals="deny", deadline=deadline
    )
    watcher = TurnWatcher(api, turn.id, deadline)
    while not isinstance(event := (yield from watcher.next()), Done):
        if isinstance(event, Delta):
            yield Emit(event)
    if event.status is TurnStatus.failed:
        raise TurnFailed((yield from watcher.result(event.status)))


def run(
    api: Api, turn_id: str, on_approval: Callable[[Approval], object] | None, timeout: float | None
) -> Procedure[TurnResult]:
    deadline = Deadline(timeout)
    watcher = TurnWatcher(api, turn_id, deadline)
    while not isinstance(event := (yield from watcher.next()), Done):
        # Events are replayed from the start, so an approval may have been decided long ago.
        if not isinstance(event, Approval) or not (yield from watcher.undecided(event.id)):
            continue
        if on_approval:
            approve = yield AskApproval(on_approval, event)
            # Someone may have decided the call, or stopped the turn, meanwhile.
            with contextlib.suppress(Conflict):
                yield from operations.decide(api, turn_id, event.id, approve, deadline)
        elif approvals := (yield from watcher.all_undecided()):
            return (yield from watcher.result(TurnStatus.waiting, approvals))
    result = yield from watcher.result(event.status)
    if result.status is TurnStatus.failed:
        raise TurnFailed(result)
    return result


class TurnWatcher:
    """Reads a turn's events, and keeps those that belong in a `TurnResult`."""

    def __init__(self, api: Api, turn_id: str, deadline: Deadline) -> None:
        self._api = api
        self._turn_id = turn_id
        self._deadline = deadline
        self._events = EventStream(api, turn_id, deadline)
        self._items: list[Item] = []

    def next(self) -> Procedure[Event]:
        event = yield from self._events.next()
        if isinstance(event, Message | ToolCall | ToolResult):
            self._items.append(event)
        return event

    def undecided(self, call_id: str) -> Procedure[Approval | None]:
        call = yield from operations.get_call(self._api, self._turn_id, call_id, self._deadline)
        if call["state"] != "waiting":
            return None
        return Approval(id=call_id, name=call["name"], arguments=call["arguments"], preview=call["preview"])

    def all_undecided(self) -> Procedure[list[Approval]]:
        """Asks the server about each unfinished call, since no event marks a round's last approval."""
        settled = {item.id for item in self._items if isinstance(item, ToolResult)}
        approvals = []
        for item in self._items:
            if isinstance(item, ToolCall) and item.id not in settled:
                approvals.append((yield from self.undecided(item.id)))
        return [approval for approval in approvals if approval]

    def result(self, status: TurnStatus, approvals: list[Approval] | None = None) -> Procedure[TurnResult]:
        turn = yield from self._api.send("GET", operations.turn_path(self._turn_id), deadline=self._deadline)
        usage = turn["usage"]
        return TurnResult(
            id=turn["id"],
            thread_id=turn["thread"],
            status=status,
            text=turn["text"] or "",
            items=self._items,
            usage=usage
            and Usage(prompt_tokens=usage["prompt_tokens"], completion_tokens=usage["completion_tokens"]),
            finish=turn.get("finish"),
            error=turn["error"] or None,
            output=turn.get("output"),
            approvals=approvals or [],
        )
