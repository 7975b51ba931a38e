"""One procedure for each request to the API. `watching` has those that follow a turn's events."""

import uuid
from collections.abc import Callable, Mapping
from typing import Any

from ai.core.errors import Conflict, NotFound
from ai.core.events import TurnStatus
from ai.sdk.link import NEVER, Deadline, Json, Link, Outage, segment
from ai.sdk.steps import Emit, Steps
from ai.sdk.values import Model, Models, TextInput, ThreadInfo, ThreadMessage, TurnInfo


def thread_path(thread_id: str) -> str:
    return f"/threads/{segment(thread_id)}"


def turn_path(turn_id: str) -> str:
    return f"/turns/{segment(turn_id)}"


def list_models(link: Link) -> Steps[Models]:
    rows = (yield from link.call("GET", "/models"))["data"]
    return Models(
        [
            Model(id=row["id"], provider=row.get("provider") or "", notice=row.get("notice") or "")
            for row in rows
        ]
    )


def start_thread(link: Link, title: str | None, context: str | None) -> Steps[ThreadInfo]:
    return _thread((yield from link.call("POST", "/threads", {"title": title, "context": context})))


def get_thread(link: Link, thread_id: str) -> Steps[ThreadInfo]:
    return _thread((yield from link.call("GET", thread_path(thread_id))))


def change_thread(link: Link, thread_id: str, **fields: object) -> Steps[ThreadInfo]:
    return _thread((yield from link.call("PATCH", thread_path(thread_id), fields)))


def delete_thread(link: Link, thread_id: str) -> Steps[None]:
    outage = Outage(link, NEVER)
    try:
        yield from link.call("DELETE", thread_path(thread_id), outage=outage)
    except NotFound:
        if outage.began is None:  # After a retry, a 404 means that an earlier attempt deleted it.
            raise


def list_threads(
    link: Link, search: str | None, archived: bool, handle: Callable[[ThreadInfo], object]
) -> Steps[None]:
    query = {"q": search, "archived": archived, "cursor": None}
    while True:
        page = yield from link.call("GET", "/threads", query=query)
        for row in page["data"]:
            yield Emit(handle(_thread(row)))
        if not page["next"]:
            return
        query["cursor"] = page["next"]


def read_messages(link: Link, thread_id: str) -> Steps[list[ThreadMessage]]:
    newest_first: list[Json] = []
    cursor = None
    while True:
        page = yield from link.call("GET", f"{thread_path(thread_id)}/messages", query={"cursor": cursor})
        newest_first += reversed(page["data"])
        if not (cursor := page["next"]):
            break
    return [
        ThreadMessage(role=row["role"], content=row["content"], turn_id=row["turn"])
        for row in reversed(newest_first)
    ]


def start_turn(
    link: Link,
    thread_id: str,
    input: TextInput | str,
    *,
    key: str | None = None,
    output_schema: Mapping[str, Any] | None = None,
    deadline: Deadline = NEVER,
    **fields: str | None,
) -> Steps[TurnInfo]:
    body = {
        "message": input.text if isinstance(input, TextInput) else input,
        "key": key or uuid.uuid4().hex,  # The key keeps a retried request from starting a second turn.
        "output_schema": None if output_schema is None else dict(output_schema),
        **fields,
    }
    return _turn((yield from link.call("POST", f"{thread_path(thread_id)}/turns", body, deadline=deadline)))


def get_turn(link: Link, turn_id: str) -> Steps[TurnInfo]:
    return _turn((yield from link.call("GET", turn_path(turn_id))))


def retry_turn(link: Link, turn_id: str) -> Steps[TurnInfo]:
    return _turn((yield from link.call("POST", f"{turn_path(turn_id)}/retry", {"key": uuid.uuid4().hex})))


def stop_turn(link: Link, turn_id: str) -> Steps[None]:
    yield from link.call("POST", f"{turn_path(turn_id)}/stop", {})


def get_call(link: Link, turn_id: str, call_id: str, deadline: Deadline = NEVER) -> Steps[Json]:
    return (yield from link.call("GET", f"{turn_path(turn_id)}/calls/{segment(call_id)}", deadline=deadline))


def decide(link: Link, turn_id: str, call_id: str, approve: bool, deadline: Deadline = NEVER) -> Steps[None]:
    outage, body = Outage(link, deadline), {"call": call_id, "approve": approve}
    try:
        yield from link.call(
            "POST", f"{turn_path(turn_id)}/approvals", body, deadline=deadline, outage=outage
        )
    except Conflict:
        if outage.began is None:
            raise
        # An earlier attempt may have succeeded and lost its response. Check that the decision is ours.
        call = yield from get_call(link, turn_id, call_id, deadline)
        if call["decision"] != ("approved" if approve else "denied"):
            raise


def _thread(row: Json) -> ThreadInfo:
    return ThreadInfo(id=row["id"], title=row["title"], archived=row.get("archived", False))


def _turn(row: Json) -> TurnInfo:
    return TurnInfo(id=row["id"], thread_id=row["thread"], status=TurnStatus(row["status"]))
