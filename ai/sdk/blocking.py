"""The blocking client. Several Python threads may share an instance."""

import ssl
import sys
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Mapping, Sequence
from typing import Any, Self, TypeVar

from ai.core.events import Approval, Delta, Event, TurnStatus
from ai.sdk.asynchronous import AsyncAssistant, AsyncThread, AsyncTurn
from ai.sdk.files import Files, Upload
from ai.sdk.values import CallRecord, File, Models, TextInput, ThreadMessage, TurnResult, UndoResult
from ai.sdk.waiting import BlockingWaiting

T = TypeVar("T")


class _Logic(AsyncAssistant):
    _waiting = BlockingWaiting


def _finish(work: Awaitable[T]) -> T:
    """With `BlockingWaiting` a coroutine never suspends, so its first step takes it to its end."""
    # A loop that runs in this thread must not adopt our generators, since it would close them at its end.
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, None)
    try:
        next(work.__await__())
    except StopIteration as end:
        result: T = end.value
        return result
    finally:
        sys.set_asyncgen_hooks(*hooks)
    raise AssertionError("The blocking client awaited something that needs an event loop.")


def _iterate(items: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    async def next_item() -> T | None:
        return await anext(items, None)

    try:
        while (item := _finish(next_item())) is not None:
            yield item
    finally:
        _finish(items.aclose())


class Assistant:
    """A client for the site at `url`, which acts as the user who owns `token`.

    `timeout` limits each request, in seconds. While the server is unreachable, requests and streams are
    retried for `retry_for` seconds. `verify` is passed to httpx.
    """

    def __init__(
        self,
        url: str,
        *,
        token: str,
        timeout: float = 30.0,
        retry_for: float = 60.0,
        verify: ssl.SSLContext | bool = True,
    ) -> None:
        self._logic = _Logic(url, token=token, timeout=timeout, retry_for=retry_for, verify=verify)

    def thread_start(self, title: str | None = None, *, context: str | None = None) -> "Thread":
        """`context` tells the model which page or object the thread is about."""
        return Thread(self, _finish(self._logic.thread_start(title, context=context)))

    def thread_resume(self, thread_id: str) -> "Thread":
        return Thread(self, _finish(self._logic.thread_resume(thread_id)))

    def thread_list(
        self, search: str | None = None, *, archived: bool | None = False
    ) -> Generator["Thread", None, None]:
        """The user's threads, newest first, fetched page by page.

        `search` gives those that have each of its words in their title or messages. With None for
        `archived`, both kinds are listed.
        """
        return (Thread(self, each) for each in _iterate(self._logic.thread_list(search, archived=archived)))

    def turn_resume(self, turn_id: str) -> "Turn":
        """Fetches any turn of this user, including one that was started in the browser."""
        return Turn(self, _finish(self._logic.turn_resume(turn_id)))

    def stream_text(
        self,
        thread_id: str,
        input: TextInput | str,
        *,
        files: Files | None = None,
        model: str | None = None,
        timeout: float | None = None,
    ) -> Generator[Delta, None, None]:
        """Starts a turn when first iterated, and gives only its text. Calls that need approval are denied."""
        return _iterate(self._logic.stream_text(thread_id, input, files=files, model=model, timeout=timeout))

    def upload(self, file: Upload) -> File:
        """Stores a path or `(name, bytes)` for the `files` of any number of turns."""
        return _finish(self._logic.upload(file))

    def download(self, file: File | str) -> bytes:
        """The bytes of one of this user's files, which may be given by its id."""
        return _finish(self._logic.download(file))

    def models(self) -> Models:
        """The models that this user may pick, the default first."""
        return _finish(self._logic.models())

    def close(self) -> None:
        """Closes the connections. Running turns continue on the server."""
        _finish(self._logic.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()


class Thread:
    """`title` and `archived` are as they were when the thread was last fetched or changed."""

    def __init__(self, assistant: Assistant, info: AsyncThread) -> None:
        self.id, self.title, self.archived = info.id, info.title, info.archived
        self.match = info.match
        self._assistant, self._logic = assistant, info

    def __repr__(self) -> str:
        return f"<Thread {self.id} {self.title!r}>"

    def turn(
        self,
        input: TextInput | str,
        *,
        files: Files | None = None,
        model: str | None = None,
        output_schema: Mapping[str, Any] | None = None,
        replaces: str | None = None,
        key: str | None = None,
        queue: bool = False,
    ) -> "Turn":
        """Starts a turn and returns without waiting for the answer.

        `files` has paths, `(name, bytes)` pairs, or `File`s that were uploaded before.
        `replaces` is the id of an earlier turn to branch from. If the thread already has a turn with this
        `key`, that turn is returned and no new one starts. With `queue`, a busy thread does not raise
        `Busy`: the turn is `queued`, and starts when those before it have ended.
        """
        turn = self._logic.turn(
            input,
            files=files,
            model=model,
            output_schema=output_schema,
            replaces=replaces,
            key=key,
            queue=queue,
        )
        return Turn(self._assistant, _finish(turn))

    def read(self) -> list[ThreadMessage]:
        """All messages of the shown branch, oldest first."""
        return _finish(self._logic.read())

    def queued(self) -> list["Turn"]:
        """The turns in this thread's queue, in the order in which they will start. `stop` withdraws one."""
        return [Turn(self._assistant, turn) for turn in _finish(self._logic.queued())]

    def rename(self, title: str) -> None:
        self._change(self._logic.rename(title))

    def archive(self) -> None:
        self._change(self._logic.archive())

    def unarchive(self) -> None:
        self._change(self._logic.unarchive())

    def delete(self) -> None:
        _finish(self._logic.delete())

    def _change(self, work: Awaitable[None]) -> None:
        _finish(work)
        self.title, self.archived = self._logic.title, self._logic.archived


class Turn:
    def __init__(self, assistant: Assistant, info: AsyncTurn) -> None:
        self.id, self.thread_id = info.id, info.thread_id
        self._assistant, self._logic = assistant, info

    def __repr__(self) -> str:
        return f"<Turn {self.id}>"

    def stream(self, *, timeout: float | None = None) -> Generator[Event, None, None]:
        """Yields every event from the first to `Done`, and waits through approvals."""
        return _iterate(self._logic.stream(timeout=timeout))

    def run(
        self, *, on_approval: Callable[[Approval], bool] | None = None, timeout: float | None = None
    ) -> TurnResult:
        """Waits for the turn to end, and raises `TurnFailed` if it failed.

        `on_approval` decides each call that needs approval. Without that callback, the first such call makes
        this method return a result with the status `waiting`.
        """
        return _finish(self._logic.run(on_approval=on_approval, timeout=timeout))

    def status(self) -> TurnStatus:
        return _finish(self._logic.status())

    def steer(self, input: TextInput | str, *, key: str | None = None) -> None:
        """Adds words that the model gets before its next round. Raises `Conflict` if the turn is over."""
        _finish(self._logic.steer(input, key=key))

    def stop(self) -> None:
        _finish(self._logic.stop())

    def approve(
        self,
        call_id: str | Sequence[str],
        *,
        skip_rows: Mapping[str, Sequence[int]] | None = None,
        revision: int | None = None,
    ) -> None:
        """Approves one call or several. `skip_rows` has, by call, the places of preview rows to leave out.

        A corrected call needs the newest `revision`. The default is the last that this object has seen.
        """
        _finish(self._logic.approve(call_id, skip_rows=skip_rows, revision=revision))

    def deny(self, call_id: str | Sequence[str], *, reason: str = "") -> None:
        """The model is told the reason."""
        _finish(self._logic.deny(call_id, reason=reason))

    def correct(self, call_id: str, arguments: Mapping[str, Any]) -> Approval:
        """Replaces a waiting call's arguments, and gives its new preview. Raises `Invalid` for bad ones."""
        return _finish(self._logic.correct(call_id, arguments))

    def calls(self) -> list[CallRecord]:
        """The turn's calls with their previews and changes, oldest first."""
        return _finish(self._logic.calls())

    def undo(self, call_id: str | Sequence[str] | None = None) -> UndoResult:
        """Takes back the turn's changes, or only those of these calls, newest first."""
        return _finish(self._logic.undo(call_id))

    def retry(self) -> "Turn":
        """Starts a turn that continues this failed or stopped one without repeating its writes."""
        return Turn(self._assistant, _finish(self._logic.retry()))
