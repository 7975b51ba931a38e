"""The asyncio client, which holds the SDK's logic. The tasks of one event loop may share an instance."""

import ssl
import uuid
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any, Self

from ai.core.errors import Conflict, NotFound
from ai.core.events import Approval, Delta, Done, Event, TurnStatus, known_fields
from ai.sdk.api import NO_DEADLINE, Api, Backoff, Deadline, Json, path_to
from ai.sdk.errors import TurnFailed
from ai.sdk.files import Files, Upload, download, ids_of, upload
from ai.sdk.values import (
    CallRecord,
    File,
    Model,
    Models,
    SearchMatch,
    TextInput,
    ThreadMessage,
    TurnResult,
    UndoResult,
)
from ai.sdk.waiting import AsyncWaiting, Waiting
from ai.sdk.watching import TurnWatcher

_UNDO_SECONDS = 660  # The server takes each row back through the site, and allows a call ten minutes.
_CUT = (
    "The server stopped in the middle of this text, and the answer is being written anew. "
    "Get it with turn_resume(error.result.id).run()."
)


def _said(input: TextInput | str, key: str | None) -> Json:
    """The key keeps a request that is retried from saying the words twice."""
    return {"message": input.text if isinstance(input, TextInput) else input, "key": key or uuid.uuid4().hex}


def _ids(call_id: str | Sequence[str]) -> list[str]:
    return [call_id] if isinstance(call_id, str) else list(call_id)


def _match(row: Json) -> SearchMatch:
    snippet, marks = "", []
    for piece in row["snippet"]:
        if piece["marked"]:
            marks.append((len(snippet), len(snippet) + len(piece["text"])))
        snippet += piece["text"]
    return SearchMatch(turn_id=row["turn"], snippet=snippet, marks=tuple(marks))


def _message(row: Json) -> ThreadMessage:
    files = tuple(File(**known_fields(File, file)) for file in row.get("files", ()))
    return ThreadMessage(role=row["role"], content=row["content"], turn_id=row["turn"], files=files)


class AsyncAssistant:
    """A client for the site at `url`, which acts as the user who owns `token`.

    `timeout` limits each request, in seconds. While the server is unreachable, requests and streams are
    retried for `retry_for` seconds. `verify` is passed to httpx.
    """

    _waiting: type[Waiting] = AsyncWaiting

    def __init__(
        self,
        url: str,
        *,
        token: str,
        timeout: float = 30.0,
        retry_for: float = 60.0,
        verify: ssl.SSLContext | bool = True,
    ) -> None:
        self._api = Api(url, token, timeout, retry_for, verify, self._waiting)

    async def thread_start(self, title: str | None = None, *, context: str | None = None) -> "AsyncThread":
        """`context` tells the model which page or object the thread is about."""
        fields = {"title": title, "context": context, "key": uuid.uuid4().hex}
        return AsyncThread(self, await self._api.send("POST", "/threads", fields))

    async def thread_resume(self, thread_id: str) -> "AsyncThread":
        return AsyncThread(self, await self._api.send("GET", path_to("threads", thread_id)))

    async def thread_list(
        self, search: str | None = None, *, archived: bool | None = False
    ) -> AsyncGenerator["AsyncThread", None]:
        """The user's threads, newest first, fetched page by page.

        `search` gives those that have each of its words in their title or messages. With None for
        `archived`, both kinds are listed.
        """
        async for rows in self._pages("/threads", q=search, archived="any" if archived is None else archived):
            for row in rows:
                yield AsyncThread(self, row)

    async def turn_resume(self, turn_id: str) -> "AsyncTurn":
        """Fetches any turn of this user, including one that was started in the browser."""
        return AsyncTurn(self, await self._api.send("GET", path_to("turns", turn_id)))

    async def stream_text(
        self,
        thread_id: str,
        input: TextInput | str,
        *,
        files: Files | None = None,
        model: str | None = None,
        timeout: float | None = None,
    ) -> AsyncGenerator[Delta, None]:
        """Starts a turn when first iterated, and gives only its text. Calls that need approval are denied."""
        deadline = Deadline(timeout)
        turn = await self._start(thread_id, input, deadline, files=files, model=model, approvals="deny")
        watcher = TurnWatcher(self._api, turn.id, deadline)
        async with aclosing(watcher.events()) as events:
            async for event in events:
                if isinstance(event, Delta):
                    yield event
                elif isinstance(event, Done) and event.status is TurnStatus.failed:
                    await watcher.result()  # It raises `TurnFailed`.
                elif watcher.took_text_back:
                    raise TurnFailed(replace(await watcher.result(), status=TurnStatus.failed, error=_CUT))

    async def upload(self, file: Upload) -> File:
        """Stores a path or `(name, bytes)` for the `files` of any number of turns."""
        return await upload(self._api, file, NO_DEADLINE)

    async def download(self, file: File | str) -> bytes:
        """The bytes of one of this user's files, which may be given by its id."""
        return await download(self._api, file)

    async def models(self) -> Models:
        """The models that this user may pick, the default first."""
        rows = (await self._api.send("GET", "/models"))["data"]
        return Models([Model(**known_fields(Model, row)) for row in rows])

    async def close(self) -> None:
        """Closes the connections. Running turns continue on the server."""
        await self._api.waiting.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.close()

    async def _pages(self, path: str, **query: object) -> AsyncGenerator[list[Json], None]:
        while True:
            page = await self._api.send("GET", path, query=query)
            yield page["data"]
            if not page["next"]:
                return
            query["cursor"] = page["next"]

    async def _start(
        self,
        thread_id: str,
        input: TextInput | str,
        deadline: Deadline,
        key: str | None = None,
        files: Files | None = None,
        **fields: object,
    ) -> "AsyncTurn":
        path = f"{path_to('threads', thread_id)}/turns"
        fields["files"] = await ids_of(self._api, files, deadline)
        return AsyncTurn(
            self, await self._api.send("POST", path, _said(input, key) | fields, deadline=deadline)
        )


class AsyncThread:
    """`title` and `archived` are as they were when the thread was last fetched or changed."""

    def __init__(self, assistant: AsyncAssistant, info: Json) -> None:
        self.id: str = info["id"]
        self.title: str = info["title"]
        self.archived: bool = info.get("archived", False)
        self.match: SearchMatch | None = _match(info["match"]) if info.get("match") else None
        self._assistant, self._api, self._path = assistant, assistant._api, path_to("threads", self.id)

    def __repr__(self) -> str:
        return f"<AsyncThread {self.id} {self.title!r}>"

    async def turn(
        self,
        input: TextInput | str,
        *,
        files: Files | None = None,
        model: str | None = None,
        output_schema: Mapping[str, Any] | None = None,
        replaces: str | None = None,
        key: str | None = None,
        queue: bool = False,
    ) -> "AsyncTurn":
        """Starts a turn and returns without waiting for the answer.

        `files` has paths, `(name, bytes)` pairs, or `File`s that were uploaded before.
        `replaces` is the id of an earlier turn to branch from. If the thread already has a turn with this
        `key`, that turn is returned and no new one starts. With `queue`, a busy thread does not raise
        `Busy`: the turn is `queued`, and starts when those before it have ended.
        """
        schema = None if output_schema is None else dict(output_schema)
        return await self._assistant._start(
            self.id,
            input,
            NO_DEADLINE,
            key,
            files,
            model=model,
            output_schema=schema,
            replaces=replaces,
            queue=queue or None,
        )

    async def read(self) -> list[ThreadMessage]:
        """All messages of the shown branch, oldest first."""
        newest_first = [rows async for rows in self._assistant._pages(f"{self._path}/messages")]
        return [_message(row) for rows in reversed(newest_first) for row in rows]

    async def queued(self) -> list["AsyncTurn"]:
        """The turns in this thread's queue, in the order in which they will start. `stop` withdraws one."""
        rows = (await self._api.send("GET", f"{self._path}/pending"))["queued"]
        return [AsyncTurn(self._assistant, {"id": row["turn"], "thread": self.id}) for row in rows]

    async def rename(self, title: str) -> None:
        await self._change(title=title)

    async def archive(self) -> None:
        await self._change(archived=True)

    async def unarchive(self) -> None:
        await self._change(archived=False)

    async def delete(self) -> None:
        backoff = Backoff(self._api, NO_DEADLINE)
        try:
            await self._api.send("DELETE", self._path, backoff=backoff)
        except NotFound:
            if backoff.first_failure is None:  # After a retry, it means that an earlier attempt deleted it.
                raise

    async def _change(self, **fields: object) -> None:
        info = await self._api.send("PATCH", self._path, fields)
        self.title, self.archived = info["title"], info["archived"]


class AsyncTurn:
    def __init__(self, assistant: AsyncAssistant, info: Json) -> None:
        self.id: str = info["id"]
        self.thread_id: str = info["thread"]
        self._assistant, self._api, self._path = assistant, assistant._api, path_to("turns", self.id)
        self._revision = 0  # The newest that this object has shown its caller.

    def __repr__(self) -> str:
        return f"<AsyncTurn {self.id}>"

    async def stream(self, *, timeout: float | None = None) -> AsyncGenerator[Event, None]:
        """Yields every event from the first to `Done`, and waits through approvals."""
        async with aclosing(TurnWatcher(self._api, self.id, Deadline(timeout)).events()) as events:
            async for event in events:
                yield event

    async def run(
        self,
        *,
        on_approval: Callable[[Approval], bool | Awaitable[bool]] | None = None,
        timeout: float | None = None,
    ) -> TurnResult:
        """Waits for the turn to end, and raises `TurnFailed` if it failed.

        `on_approval` decides each call that needs approval. Without that callback, the first such call makes
        this method return a result with the status `waiting`.
        """
        deadline = Deadline(timeout)
        watcher = TurnWatcher(self._api, self.id, deadline)
        async with aclosing(watcher.events()) as events:
            async for event in events:
                # Events are replayed from the start, so an approval may have been decided long ago.
                while isinstance(event, Approval) and (asked := await watcher.undecided(event.id)):
                    self._revision = asked.revision
                    if on_approval is None:
                        if approvals := await watcher.all_undecided():
                            return await watcher.result(approvals)
                        break
                    approve = await self._api.waiting.decision(on_approval(asked))
                    # Someone else may have decided or corrected the call, or stopped the turn.
                    with suppress(Conflict):
                        await self._decide(event.id, approve, deadline)
                        break
        return await watcher.result()

    async def status(self) -> TurnStatus:
        return TurnStatus((await self._api.send("GET", self._path))["status"])

    async def steer(self, input: TextInput | str, *, key: str | None = None) -> None:
        """Adds words that the model gets before its next round. Raises `Conflict` if the turn is over."""
        await self._api.send("POST", f"{self._path}/steer", _said(input, key))

    async def stop(self) -> None:
        await self._api.send("POST", f"{self._path}/stop", {})

    async def approve(
        self,
        call_id: str | Sequence[str],
        *,
        skip_rows: Mapping[str, Sequence[int]] | None = None,
        revision: int | None = None,
    ) -> None:
        """Approves one call or several. `skip_rows` has, by call, the places of preview rows to leave out.

        A corrected call needs the newest `revision`. The default is the last that this object has seen.
        """
        skipped = {id: list(places) for id, places in skip_rows.items()} if skip_rows else None
        await self._decide(call_id, True, skip_rows=skipped, revision=revision)

    async def deny(self, call_id: str | Sequence[str], *, reason: str = "") -> None:
        """The model is told the reason."""
        await self._decide(call_id, False, reason=reason or None)

    async def correct(self, call_id: str, arguments: Mapping[str, Any]) -> Approval:
        """Replaces a waiting call's arguments, and gives its new preview. Raises `Invalid` for bad ones."""
        call = await self._api.send(
            "PATCH", self._path + path_to("calls", call_id), {"arguments": dict(arguments)}
        )
        self._revision = call["revision"]
        return Approval(**known_fields(Approval, call))

    async def calls(self) -> list[CallRecord]:
        """The turn's calls with their previews and changes, oldest first."""
        rows = (await self._api.send("GET", f"{self._path}/calls"))["data"]
        self._revision = rows[0]["revision"] if rows else self._revision
        return [CallRecord(**known_fields(CallRecord, row)) for row in rows]

    async def undo(self, call_id: str | Sequence[str] | None = None) -> UndoResult:
        """Takes back the turn's changes, or only those of these calls, newest first."""
        body = {"calls": None if call_id is None else _ids(call_id)}
        done = await self._api.send("POST", f"{self._path}/undo", body, patience=_UNDO_SECONDS)
        return UndoResult(
            undone=done["undone"], refused={each["id"]: each["detail"] for each in done["refused"]}
        )

    async def retry(self) -> "AsyncTurn":
        """Starts a turn that continues this failed or stopped one without repeating its writes."""
        info = await self._api.send("POST", f"{self._path}/retry", {"key": uuid.uuid4().hex})
        return AsyncTurn(self._assistant, info)

    async def _decide(
        self, call_id: str | Sequence[str], approve: bool, deadline: Deadline = NO_DEADLINE, **more: Any
    ) -> None:
        named: Json = {"call": call_id} if isinstance(call_id, str) else {"calls": list(call_id)}
        body = {
            **named,
            "approve": approve,
            **more,
            "revision": more.get("revision") or self._revision or None,
        }
        backoff = Backoff(self._api, deadline)
        try:
            await self._api.send("POST", f"{self._path}/approvals", body, deadline=deadline, backoff=backoff)
        except Conflict:
            if backoff.first_failure is None:
                raise
            # An earlier attempt may have succeeded and lost its response. Check that the decision is ours.
            call = await TurnWatcher(self._api, self.id, deadline).card(_ids(call_id)[0])
            if call["decision"] != ("approved" if approve else "denied"):
                raise
