"""One procedure for each request to the API. `watching` has those that follow a turn's events."""

import uuid
from collections.abc import Callable, Mapping
from typing import Any

from ai.core.errors import Conflict, NotFound
from ai.core.events import TurnStatus
from ai.sdk.actions import Emit, Procedure
from ai.sdk.api import NO_DEADLINE, Api, Backoff, Deadline, Json, path_segment
from ai.sdk.values import Model, Models, TextInput, ThreadInfo, ThreadMessage, TurnInfo


def thread_path(thread_id: str) -> str:
    return f"/threads/{path_segment(thread_id)}"


def turn_path(turn_id: str) -> str:
    return f"/turns/{path_segment(turn_id)}"


def list_models(api: Api) -> Procedure[Models]:
    rows = (yield from api.send("GET", "/models"))["data"]
    return Models(
        [
            Model(id=row["id"], provider=row.get("provider") or "", notice=row.get("notice") or "")
            for row in rows
        ]
    )


def start_thread(api: Api, title: str | None, context: str | None) -> Procedure[ThreadInfo]:
    return _thread((yield from api.send("POST", "/threads", {"title": title, "context": context})))


def get_thread(api: Api, thread_id: str) -> Procedure[ThreadInfo]:
    return _thread((yield from api.send("GET", thread_path(thread_id))))


def change_thread(api: Api, thread_id: str, **fields: object) -> Procedure[ThreadInfo]:
    return _thread((yield from api.send("PATCH", thread_path(thread_id), fields)))


def delete_thread(api: Api, thread_id: str) -> Procedure[None]:
    backoff = Backoff(api, NO_DEADLINE)
    try:
        yield from api.send("DELETE", thread_path(thread_id), backoff=backoff)
    except NotFound:
        if backoff.first_failure is None:  # After a retry, a 404 means that an earlier attempt deleted it.
            raise


def list_threads(
    api: Api, search: str | None, archived: bool, handle: Callable[[ThreadInfo], object]
) -> Procedure[None]:
    query = {"q": search, "archived": archived, "cursor": None}
    while True:
        page = yield from api.send("GET", "/threads", query=query)
        for row in page["data"]:
            yield Emit(handle(_thread(row)))
        if not page["next"]:
            return
        query["cursor"] = page["next"]


def read_messages(api: Api, thread_id: str) -> Procedure[list[ThreadMessage]]:
    newest_first: list[Json] = []
    cursor = None
    while True:
        page = yield from api.send("GET", f"{thread_path(thread_id)}/messages", query={"cursor": cursor})
        newest_first += reversed(page["data"])
        if not (cursor := page["next"]):
            break
    return [
        ThreadMessage(role=row["role"], content=row["content"], turn_id=row["turn"])
        for row in reversed(newest_first)
    ]


def start_turn(
    api: Api,
    thread_id: str,
    input: TextInput | str,
    *,
    key: str | None = None,
    output_schema: Mapping[str, Any] | None = None,
    deadline: Deadline = NO_DEADLINE,
    **fields: str | None,
) -> Procedure[TurnInfo]:
    body = {
        "message": input.text if isinstance(input, TextInput) else input,
        "key": key or uuid.uuid4().hex,  # The key keeps a retried request from starting a second turn.
        "output_schema": None if output_schema is None else dict(output_schema),
        **fields,
    }
    return _turn((yield from api.send("POST", f"{thread_path(thread_id)}/turns", body, deadline=deadline)))


def get_turn(api: Api, turn_id: str) -> Procedure[TurnInfo]:
    return _turn((yield from api.send("GET", turn_path(turn_id))))


def retry_turn(api: Api, turn_id: str) -> Procedure[TurnInfo]:
    return _turn((yield from api.send("POST", f"{turn_path(turn_id)}/retry", {"key": uuid.uuid4().hex})))


def stop_turn(api: Api, turn_id: str) -> Procedure[None]:
    yield from api.send("POST", f"{turn_path(turn_id)}/stop", {})


def get_call(api: Api, turn_id: str, call_id: str, deadline: Deadline = NO_DEADLINE) -> Procedure[Json]:
    path = f"{turn_path(turn_id)}/calls/{path_segment(call_id)}"
    return (yield from api.send("GET", path, deadline=deadline))


def decide(
    api: Api, turn_id: str, call_id: str, approve: bool, deadline: Deadline = NO_DEADLINE
) -> Procedure[None]:
    backoff, body = Backoff(api, deadline), {"call": call_id, "approve": approve}
    try:
        yield from api.send(
            "POST", f"{turn_path(turn_id)}/approvals", body, deadline=deadline, backoff=backoff
        )
    except Conflict:
        if backoff.first_failure is None:
            raise
        # An earlier attempt may have succeeded and lost its response. Check that the decision is ours.
        call = yield from get_call(api, turn_id, call_id, deadline)
        if call["decision"] != ("approved" if approve else "denied"):
            raise


def _thread(row: Json) -> ThreadInfo:
    return ThreadInfo(id=row["id"], title=row["title"], archived=row.get("archived", False))


def _turn(row: Json) -> TurnInfo:
    return TurnInfo(id=row["id"], thread_id=row["thread"], status=TurnStatus(row["status"]))
