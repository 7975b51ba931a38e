"""The blocking client. Several Python threads may share an instance."""

import ssl
from collections.abc import Callable, Generator, Mapping
from typing import Any, Self

import httpx

from ai.core.events import Approval, Delta, Event, TurnStatus
from ai.sdk import operations, watching
from ai.sdk.actions import Procedure, T
from ai.sdk.api import Api
from ai.sdk.drivers import Driver
from ai.sdk.handles import ThreadHandle, TurnHandle
from ai.sdk.values import Models, TextInput, ThreadInfo, ThreadMessage, TurnInfo, TurnResult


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
        self._api = Api(url, token, timeout, retry_for)
        self._http = httpx.Client(**self._api.client_options(verify))

    def thread_start(self, title: str | None = None, *, context: str | None = None) -> "Thread":
        """`context` tells the model which page or object the thread is about."""
        return Thread(self, self._finish(operations.start_thread(self._api, title, context)))

    def thread_resume(self, thread_id: str) -> "Thread":
        return Thread(self, self._finish(operations.get_thread(self._api, thread_id)))

    def thread_list(
        self, search: str | None = None, *, archived: bool = False
    ) -> Generator["Thread", None, None]:
        """The user's threads, newest first, fetched page by page. `search` looks in titles and messages."""
        return self._iterate(
            operations.list_threads(self._api, search, archived, lambda info: Thread(self, info))
        )

    def turn_resume(self, turn_id: str) -> "Turn":
        """Fetches any turn of this user, including one that was started in the browser."""
        return Turn(self, self._finish(operations.get_turn(self._api, turn_id)))

    def stream_text(
        self,
        thread_id: str,
        input: TextInput | str,
        *,
        model: str | None = None,
        timeout: float | None = None,
    ) -> Generator[Delta, None, None]:
        """Starts a turn when first iterated, and gives only its text. Calls that need approval are denied."""
        return self._iterate(watching.stream_text(self._api, thread_id, input, model, timeout))

    def models(self) -> Models:
        """The models that this user may pick, the default first."""
        return self._finish(operations.list_models(self._api))

    def close(self) -> None:
        """Closes the connections. Running turns continue on the server."""
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def _finish(self, procedure: Procedure[T]) -> T:
        return Driver(self._http).finish(procedure)

    def _iterate(self, procedure: Procedure[None]) -> Generator[Any, None, None]:
        return Driver(self._http).iterate(procedure)


class Thread(ThreadHandle):
    def __init__(self, assistant: Assistant, info: ThreadInfo) -> None:
        super().__init__(info)
        self._assistant, self._api, self._finish = assistant, assistant._api, assistant._finish

    def turn(
        self,
        input: TextInput | str,
        *,
        model: str | None = None,
        output_schema: Mapping[str, Any] | None = None,
        replaces: str | None = None,
        key: str | None = None,
    ) -> "Turn":
        """Starts a turn and returns without waiting for the answer.

        `replaces` is the id of an earlier turn to branch from. If the thread already has a turn with this
        `key`, that turn is returned and no new one starts.
        """
        procedure = operations.start_turn(
            self._api, self.id, input, model=model, output_schema=output_schema, replaces=replaces, key=key
        )
        return Turn(self._assistant, self._finish(procedure))

    def read(self) -> list[ThreadMessage]:
        """All messages of the shown branch, oldest first."""
        return self._finish(operations.read_messages(self._api, self.id))

    def rename(self, title: str) -> None:
        self._update(self._finish(operations.change_thread(self._api, self.id, title=title)))

    def archive(self) -> None:
        self._update(self._finish(operations.change_thread(self._api, self.id, archived=True)))

    def unarchive(self) -> None:
        self._update(self._finish(operations.change_thread(self._api, self.id, archived=False)))

    def delete(self) -> None:
        self._finish(operations.delete_thread(self._api, self.id))


class Turn(TurnHandle):
    def __init__(self, assistant: Assistant, info: TurnInfo) -> None:
        super().__init__(info)
        self._assistant, self._api, self._finish = assistant, assistant._api, assistant._finish

    def stream(self, *, timeout: float | None = None) -> Generator[Event, None, None]:
        """Yields every event from the first to `Done`, and waits through approvals."""
        return self._assistant._iterate(watching.stream(self._api, self.id, timeout))

    def run(
        self, *, on_approval: Callable[[Approval], bool] | None = None, timeout: float | None = None
    ) -> TurnResult:
        """Waits for the turn to end, and raises `TurnFailed` if it failed.

        `on_approval` decides each call that needs approval. Without that callback, the first such call makes
        this method return a result with the status `waiting`.
        """
        return self._finish(watching.run(self._api, self.id, on_approval, timeout))

    def status(self) -> TurnStatus:
        return self._finish(operations.get_turn(self._api, self.id)).status

    def stop(self) -> None:
        self._finish(operations.stop_turn(self._api, self.id))

    def approve(self, call_id: str) -> None:
        self._finish(operations.decide(self._api, self.id, call_id, approve=True))

    def deny(self, call_id: str) -> None:
        self._finish(operations.decide(self._api, self.id, call_id, approve=False))

    def retry(self) -> "Turn":
        """Starts a turn that continues this failed or stopped one without repeating its writes."""
        return Turn(self._assistant, self._finish(operations.retry_turn(self._api, self.id)))
