"""Runs each tool call in a thread of its own, so that a slow one stalls nobody, and stops waiting in time."""

import asyncio
import contextvars
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar, cast
from weakref import WeakSet, WeakValueDictionary

from asgiref.sync import sync_to_async
from django.db import connections

from ai.tools.hooks import ToolError

T = TypeVar("T")

# A thread cannot be killed, so a call holds its thread and its database connection even past its deadline.
# Each tool has this limit for itself, so that a tool that hangs does not block the others.
MAX_AT_ONCE = 32
_IDLE_SECONDS = 10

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


class _Threads(Executor):
    """As many threads as there are calls. An idle one waits a little for the next call, and then ends."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self._idle = threading.Semaphore(0)
        self.alive: WeakSet[threading.Thread] = WeakSet()

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()
        self._jobs.put((future, partial(fn, *args, **kwargs)))
        if not self._idle.acquire(blocking=False):
            # It is a daemon, so that a hung tool cannot keep the process from ending.
            thread = threading.Thread(target=self._work, name="ai-tool", daemon=True)
            thread.start()
            self.alive.add(thread)
        return future

    def dismiss_idle(self) -> None:
        while self._idle.acquire(blocking=False):
            self._jobs.put(None)

    def _work(self) -> None:
        while job := self._next_job():
            future, work = job
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work())
                except BaseException as error:
                    future.set_exception(error)
            self._idle.release()
        connections.close_all()

    def _next_job(self) -> tuple[Future[Any], Callable[[], Any]] | None:
        while True:
            try:
                return self._jobs.get(timeout=_IDLE_SECONDS)
            except Empty:
                if self._idle.acquire(blocking=False):  # If not, a job is on its way to this thread.
                    return None


_threads = _Threads()


def end_all(seconds: float) -> bool:
    """Ends the threads and closes their connections. False if a call still runs after that time."""
    deadline = time.monotonic() + seconds
    while any(thread.is_alive() for thread in _threads.alive):
        if time.monotonic() > deadline:
            return False
        _threads.dismiss_idle()
        time.sleep(0.01)
    return True


def _release_connections() -> None:
    """SQLite's connection stays open for the next call, since opening one costs more than most queries."""
    for connection in connections.all(initialized_only=True):
        if connection.vendor != "sqlite" or not connection.autocommit:
            connection.close()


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
            _release_connections()

    # Through asgiref, so that async views and channel layers run on this loop, as they do under a server.
    run = sync_to_async(work_and_close, thread_sensitive=False, executor=cast(ThreadPoolExecutor, _threads))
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
