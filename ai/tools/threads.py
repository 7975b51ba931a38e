"""Runs each tool call in a thread of its own, so that a slow one stalls nobody, and stops waiting in time."""

import asyncio
import contextvars
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

from asgiref.sync import sync_to_async
from django.db import connections

from ai.tools.hooks import ToolError

T = TypeVar("T")

# A thread cannot be killed, so a call holds its thread and its database connection even past its deadline.
# Each tool has this limit for itself, so that a tool that hangs does not block the others.
MAX_AT_ONCE = 32

_slots: WeakValueDictionary[tuple[asyncio.AbstractEventLoop, str], asyncio.Semaphore] = WeakValueDictionary()
_running: set[asyncio.Task[Any]] = set()


class Overdue(Exception):
    """The deadline passed."""


class Progress:
    """How far a call got. Its thread and its waiter agree here on whether a write may still begin."""

    def __init__(self, seconds: float) -> None:
        self.deadline = time.monotonic() + seconds
        self.abandoned = False
        self.writing = False
        self.result: Any = None
        """The outcome so far. It is reported if a later hook or the cleaning up fails or takes too long."""
        self._lock = threading.Lock()

    def go_on(self) -> None:
        if self.abandoned and not self.writing:
            raise ToolError("The call was given up.")

    def begin_write(self) -> None:
        with self._lock:
            self.go_on()
            self.writing = True

    def abandon(self) -> None:
        with self._lock:
            self.abandoned = True


class _NewThread(Executor):
    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()

        def run() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(fn(*args, **kwargs))
                except BaseException as error:
                    future.set_exception(error)

        # A daemon, so that a hung tool cannot keep the process from ending.
        threading.Thread(target=run, name="ai-tool", daemon=True).start()
        return future


async def in_thread(name: str, work: Callable[[], T], progress: Progress) -> T:
    """Raises `Overdue` at the deadline. The thread then goes on alone and cleans up after itself."""
    slots = _slots.setdefault((asyncio.get_running_loop(), name), asyncio.Semaphore(MAX_AT_ONCE))
    try:
        async with asyncio.timeout(progress.deadline - time.monotonic()):
            await slots.acquire()
    except TimeoutError:
        raise Overdue from None

    def work_and_close() -> T:
        try:
            return work()
        except (SystemExit, StopIteration) as error:
            # SystemExit in a task would end the server's loop, and a future cannot hold StopIteration.
            raise RuntimeError().with_traceback(error.__traceback__) from None
        finally:
            connections.close_all()

    # Through asgiref, so that async views and channel layers run on this loop, as they do under a server.
    run = sync_to_async(
        work_and_close, thread_sensitive=False, executor=cast(ThreadPoolExecutor, _NewThread())
    )
    # In a fresh context, so that the request's language, time zone and the like stay out of the turn.
    task = asyncio.create_task(run(), context=contextvars.Context())
    _running.add(task)
    task.add_done_callback(lambda _: slots.release())
    task.add_done_callback(_forget)
    try:
        await asyncio.wait([task], timeout=progress.deadline - time.monotonic())
    finally:
        if not task.done():
            progress.abandon()
    if not task.done():
        raise Overdue
    return task.result()


def _forget(task: asyncio.Task[Any]) -> None:
    _running.discard(task)
    if not task.cancelled():
        task.exception()  # Nobody waits for an abandoned call, and asyncio would log its error's text.
