"""The client for ordinary code. One instance may be shared by many threads."""

import ssl
from collections.abc import Callable, Generator, Mapping
from typing import Any, Self

import httpx

from ai.core.events import Approval, Delta, Event, TurnStatus
from ai.sdk import operations, watching
from ai.sdk.drivers import Driver
from ai.sdk.handles import ThreadHandle, TurnHandle
from ai.sdk.link import Link
from ai.sdk.steps import Steps, T
from ai.sdk.values import Models, TextInput, ThreadInfo, ThreadMessage, TurnInfo, TurnResult


class Assistant:
    """The assistant of the site at `url`, as the user whose `token` it is.

    `timeout` is for each request, in seconds. When the server goes away, requests and streams are tried
    again for `retry_for` seconds. `verify` is as in httpx.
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
        self._link = Link(url, token, timeout, retry_for)
        self._http = httpx.Client(**self._link.client_options(verify))

    def thread_start(self, title: str | None = None, *, context: str | None = None) -> "Thread":
        """`context` tells the model which page or object the thread is about."""
        return Thread(self, self._finish(operations.start_thread(self._link, title, context)))

    def thread_resume(self, thread_id: str) -> "Thread":
        return Thread(self, self._finish(operations.get_thread(self._link, thread_id)))

    def thread_list(
        self, search: str | None = None, *, archived: bool = False
    ) -> Generator["Thread", None, None]:
        """The user's threads, newest first, fetched page by page. `search` looks in titles and messages."""
        return self._iterate(
            operations.list_threads(self._link, search, archived, lambda info: Thread(self, info))
        )

    def turn_resume(self, turn_id: str) -> "Turn":
        """Any turn of this user, wherever it was started."""
        return Turn(self, self._finish(operations.get_turn(self._link, turn_id)))

    def stream_text(
        self,
        thread_id: str,
        input: TextInput | str,
        *,
        model: str | None = None,
        timeout: float | None = None,
    ) -> Generator[Delta, None, None]:
        """Starts a turn when first iterated, and gives only its text. Calls that need approval are denied."""
        return self._iterate(watching.stream_text(self._link, thread_id, input, model, timeout))

    def models(self) -> Models:
        """The models that this user may pick, the default first."""
        return self._finish(operations.list_models(self._link))

    def close(self) -> None:
        """Closes the connections. Turns go on."""
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def _finish(self, steps: Steps[T]) -> T:
        return Driver(self._http).finish(steps)

    def _iterate(self, steps: Steps[None]) -> Generator[Any, None, None]:
        return Driver(self._http).iterate(steps)


class Thread(ThreadHandle):
    def __init__(self, assistant: Assistant, info: ThreadInfo) -> None:
        super().__init__(info)
        self._assistant, self._link, self._finish = assistant, assistant._link, assistant._finish

    def turn(
        self,
        input: TextInput | str,
        *,
        model: str | None = None,
        output_schema: Mapping[str, Any] | None = None,
        replaces: str | None = None,
        key: str | None = None,
    ) -> "Turn":
        """Starts a turn and returns at once.

        `replaces` is the id of an earlier turn to branch from. A `key` that this thread has seen gives that
        same turn again.
        """
        steps = operations.start_turn(
            self._link, self.id, input, model=model, output_schema=output_schema, replaces=replaces, key=key
        )
        return Turn(self._assistant, self._finish(steps))

    def read(self) -> list[ThreadMessage]:
        """All messages of the shown branch, oldest first."""
        return self._finish(operations.read_messages(self._link, self.id))

    def rename(self, title: str) -> None:
        self._update(self._finish(operations.change_thread(self._link, self.id, title=title)))

    def archive(self) -> None:
        self._update(self._finish(operations.change_thread(self._link, self.id, archived=True)))

    def unarchive(self) -> None:
        self._update(self._finish(operations.change_thread(self._link, self.id, archived=False)))

    def delete(self) -> None:
        self._finish(operations.delete_thread(self._link, self.id))


class Turn(TurnHandle):
    def __init__(self, assistant: Assistant, info: TurnInfo) -> None:
        super().__init__(info)
        self._assistant, self._link, self._finish = assistant, assistant._link, assistant._finish

    def stream(self, *, timeout: float | None = None) -> Generator[Event, None, None]:
        """Every event from the first to `Done`, however often it is called. It waits through approvals."""
        return self._assistant._iterate(watching.stream(self._link, self.id, timeout))

    def run(
        self, *, on_approval: Callable[[Approval], bool] | None = None, timeout: float | None = None
    ) -> TurnResult:
        """Waits for the end, and raises `TurnFailed` if the turn failed.

        `on_approval` decides each call that needs it. Without one, such a call gives a `waiting` result.
        """
        return self._finish(watching.run(self._link, self.id, on_approval, timeout))

    def status(self) -> TurnStatus:
        return self._finish(operations.get_turn(self._link, self.id)).status

    def stop(self) -> None:
        self._finish(operations.stop_turn(self._link, self.id))

    def approve(self, call_id: str) -> None:
        self._finish(operations.decide(self._link, self.id, call_id, approve=True))

    def deny(self, call_id: str) -> None:
        self._finish(operations.decide(self._link, self.id, call_id, approve=False))

    def retry(self) -> "Turn":
        """A new turn that goes on from this failed or stopped one, and repeats none of its writes."""
        return Turn(self._assistant, self._finish(operations.retry_turn(self._link, self.id)))
