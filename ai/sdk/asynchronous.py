"""The asyncio client, which mirrors `blocking`. The tasks of one event loop may share an instance."""

import ssl
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from typing import Any, Self

import httpx

from ai.core.events import Approval, Delta, Event, TurnStatus
from ai.sdk import operations, watching
from ai.sdk.actions import Procedure, T
from ai.sdk.api import Api
from ai.sdk.drivers import AsyncDriver
from ai.sdk.handles import ThreadHandle, TurnHandle
from ai.sdk.values import Models, TextInput, ThreadInfo, ThreadMessage, TurnInfo, TurnResult


class AsyncAssistant:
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
        self._api = Api(url, token, timeout, retry_for)
        self._http = httpx.AsyncClient(**self._api.client_options(verify))

    async def thread_start(self, title: str | None = None, *, context: str | None = None) -> "AsyncThread":
        """`context` tells the model which page or object the thread is about."""
        return AsyncThread(self, await self._finish(operations.start_thread(self._api, title, context)))

    async def thread_resume(self, thread_id: str) -> "AsyncThread":
        return AsyncThread(self, await self._finish(operations.get_thread(self._api, thread_id)))

    def thread_list(
        self, search: str | None = None, *, archived: bool = False
    ) -> AsyncGenerator["AsyncThread", None]:
        """The user's threads, newest first, fetched page by page. `search` looks in titles and messages."""
        return self._iterate(
            operations.list_threads(self._api, search, archived, lambda info: AsyncThread(self, info))
        )

    async def turn_resume(self, turn_id: str) -> "AsyncTurn":
        """Fetches any turn of this user, including one that was started in the browser."""
        return AsyncTurn(self, await self._finish(operations.get_turn(self._api, turn_id)))

    def stream_text(
        self,
        thread_id: str,
        input: TextInput | str,
        *,
        model: str | None = None,
        timeout: float | None = None,
    ) -> AsyncGenerator[Delta, None]:
        """Starts a turn when first iterated, and gives only its text. Calls that need approval are denied."""
        return self._iterate(watching.stream_text(self._api, thread_id, input, model, timeout))

    async def models(self) -> Models:
        """The models that this user may pick, the default first."""
        return await self._finish(operations.list_models(self._api))

    async def close(self) -> None:
        """Closes the connections. Running turns continue on the server."""
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.close()

    async def _finish(self, procedure: Procedure[T]) -> T:
        return await AsyncDriver(self._http).finish(procedure)

    def _iterate(self, procedure: Procedure[None]) -> AsyncGenerator[Any, None]:
        return AsyncDriver(self._http).iterate(procedure)


class AsyncThread(ThreadHandle):
    def __init__(self, assistant: AsyncAssistant, info: ThreadInfo) -> None:
        super().__init__(info)
        self._assistant, self._api, self._finish = assistant, assistant._api, assistant._finish

    async def turn(
        self,
        input: TextInput | str,
        *,
        model: str | None = None,
        output_schema: Mapping[str, Any] | None = None,
        replaces: str | None = None,
        key: str | None = None,
    ) -> "AsyncTurn":
        """Starts a turn and returns without waiting for the answer.

        `replaces` is the id of an earlier turn to branch from. If the thread already has a turn with this
        `key`, that turn is returned and no new one starts.
        """
        procedure = operations.start_turn(
            self._api, self.id, input, model=model, output_schema=output_schema, replaces=replaces, key=key
        )
        return AsyncTurn(self._assistant, await self._finish(procedure))

    async def read(self) -> list[ThreadMessage]:
        """All messages of the shown branch, oldest first."""
        return await self._finish(operations.read_messages(self._api, self.id))

    async def rename(self, title: str) -> None:
        self._update(await self._finish(operations.change_thread(self._api, self.id, title=title)))

    async def archive(self) -> None:
        self._update(await self._finish(operations.change_thread(self._api, self.id, archived=True)))

    async def unarchive(self) -> None:
        self._update(await self._finish(operations.change_thread(self._api, self.id, archived=False)))

    async def delete(self) -> None:
        await self._finish(operations.delete_thread(self._api, self.id))


class AsyncTurn(TurnHandle):
    def __init__(self, assistant: AsyncAssistant, info: TurnInfo) -> None:
        super().__init__(info)
        self._assistant, self._api, self._finish = assistant, assistant._api, assistant._finish

    def stream(self, *, timeout: float | None = None) -> AsyncGenerator[Event, None]:
        """Yields every event from the first to `Done`, and waits through approvals."""
        return self._assistant._iterate(watching.stream(self._api, self.id, timeout))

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
        return await self._finish(watching.run(self._api, self.id, on_approval, timeout))

    async def status(self) -> TurnStatus:
        return (await self._finish(operations.get_turn(self._api, self.id))).status

    async def stop(self) -> None:
        await self._finish(operations.stop_turn(self._api, self.id))

    async def approve(self, call_id: str) -> None:
        await self._finish(operations.decide(self._api, self.id, call_id, approve=True))

    async def deny(self, call_id: str) -> None:
        await self._finish(operations.decide(self._api, self.id, call_id, approve=False))

    async def retry(self) -> "AsyncTurn":
        """Starts a turn that continues this failed or stopped one without repeating its writes."""
        return AsyncTurn(self._assistant, await self._finish(operations.retry_turn(self._api, self.id)))
