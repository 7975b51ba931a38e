"""Follows a turn: as events, as text, or to its result."""

import contextlib
from collections.abc import Callable

from ai.core.errors import Conflict
from ai.core.events import Approval, Delta, Done, Event, Message, ToolCall, ToolResult, TurnStatus, Usage
from ai.sdk import operations
from ai.sdk.errors import TurnFailed
from ai.sdk.feed import Feed
from ai.sdk.link import Deadline, Link
from ai.sdk.steps import Ask, Emit, Steps
from ai.sdk.values import Item, TextInput, TurnResult


def stream(link: Link, turn_id: str, timeout: float | None) -> Steps[None]:
    feed = Feed(link, turn_id, Deadline(timeout))
    while True:
        event = yield from feed.next()
        yield Emit(event)
        if isinstance(event, Done):
            return


def stream_text(
    link: Link, thread_id: str, input: TextInput | str, model: str | None, timeout: float | None
) -> Steps[None]:
    deadline = Deadline(timeout)
    turn = yield from operations.start_turn(
        link, thread_id, input, model=model, approvals="deny", deadline=deadline
    )
    watch = Watch(link, turn.id, deadline)
    while not isinstance(event := (yield from watch.next()), Done):
        if isinstance(event, Delta):
            yield Emit(event)
    if event.status is TurnStatus.failed:
        raise TurnFailed((yield from watch.result(event.status)))


def run(
    link: Link, turn_id: str, on_approval: Callable[[Approval], object] | None, timeout: float | None
) -> Steps[TurnResult]:
    deadline = Deadline(timeout)
    watch = Watch(link, turn_id, deadline)
    while not isinstance(event := (yield from watch.next()), Done):
        # Events are replayed from the start, so an approval may have been decided long ago.
        if not isinstance(event, Approval) or not (yield from watch.undecided(event.id)):
            continue
        if on_approval:
            approve = yield Ask(on_approval, event)
            # Someone may have decided the call, or stopped the turn, meanwhile.
            with contextlib.suppress(Conflict):
                yield from operations.decide(link, turn_id, event.id, approve, deadline)
        elif approvals := (yield from watch.all_undecided()):
            return (yield from watch.result(TurnStatus.waiting, approvals))
    result = yield from watch.result(event.status)
    if result.status is TurnStatus.failed:
        raise TurnFailed(result)
    return result


class Watch:
    """Reads a turn's events, and keeps those that belong in a `TurnResult`."""

    def __init__(self, link: Link, turn_id: str, deadline: Deadline) -> None:
        self._link = link
        self._turn_id = turn_id
        self._deadline = deadline
        self._feed = Feed(link, turn_id, deadline)
        self._items: list[Item] = []

    def next(self) -> Steps[Event]:
        event = yield from self._feed.next()
        if isinstance(event, Message | ToolCall | ToolResult):
            self._items.append(event)
        return event

    def undecided(self, call_id: str) -> Steps[Approval | None]:
        call = yield from operations.get_call(self._link, self._turn_id, call_id, self._deadline)
        if call["state"] != "waiting":
            return None
        return Approval(id=call_id, name=call["name"], arguments=call["arguments"], preview=call["preview"])

    def all_undecided(self) -> Steps[list[Approval]]:
        """Asks the server about each unfinished call, since no event marks a round's last approval."""
        settled = {item.id for item in self._items if isinstance(item, ToolResult)}
        approvals = []
        for item in self._items:
            if isinstance(item, ToolCall) and item.id not in settled:
                approvals.append((yield from self.undecided(item.id)))
        return [approval for approval in approvals if approval]

    def result(self, status: TurnStatus, approvals: list[Approval] | None = None) -> Steps[TurnResult]:
        turn = yield from self._link.call("GET", operations.turn_path(self._turn_id), deadline=self._deadline)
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
