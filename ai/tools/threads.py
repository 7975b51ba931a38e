"""Runs each tool call in a thread of its own, so that a slow one stalls nobody, and stops waiting in time."""

import asyncio
import contextvars
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar, cast
from weakref import WeakSet, WeakValueDictionary

from asgiref.sync import sync_to_async
from django.db import connections

from ai.models import db
from ai.tools.hooks import ToolError
from ai.tools.rows import Row

T = TypeVar("T")

# A thread cannot be killed, so a call holds its thread and its database connection even past its deadline.
# Each tool has this limit for itself, so that a tool that hangs does not block the others.
MAX_AT_ONCE = 32
MOST_RENEWED_SECONDS = 600
_IDLE_SECONDS = 10
_NAME = "ai-tool"

_Job = tuple[Future[Any], Callable[[], Any]]
_slots: WeakValueDictionary[tuple[asyncio.AbstractEventLoop, object], asyncio.Semaphore] = (
    WeakValueDictionary()
)
_running: set[asyncio.Task[Any]] = set()
_with_threads: WeakSet["Threads"] = WeakSet()
_this_thread = threading.local()


class Overdue(Exception):
    """The deadline passed."""


class Progress:
    """How far a call got. Its thread and its waiter agree here on whether a write may still begin."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.deadline = time.monotonic() + seconds
        self._latest = self.deadline + MOST_RENEWED_SECONDS
        self.lost_database = False
        self.abandoned = False
        self.writing = False
        self.result: Any = None
        """The outcome so far. It is reported if a later hook or the cleaning up fails or takes too long."""
        self.rows: list[Row] = []  # Those that a call is through with. They are reported however it ends.
        self._lock = threading.Lock()

    def go_on(self) -> None:
        if self.abandoned and not self.writing:
            raise ToolError("The call was given up.")

    def next_row(self) -> None:
        """A call has its whole time anew for each of its rows. Once it is given up, it begins no more."""
        if self.abandoned:
            raise ToolError("The call was given up.")
        self.deadline = max(self.deadline, min(time.monotonic() + self.seconds, self._latest))

    def begin_write(self) -> None:
        with self._lock:
            self.go_on()
            self.writing = True

    def abandon(self) -> None:
        with self._lock:
            self.abandoned = True


class Threads(Executor):
    """As many threads as there is work. They are daemons, so a hung one cannot keep the process alive."""

    def __init__(self, *, reuse: bool) -> None:
        """With `reuse`, a thread whose work succeeded waits a little for more, with its SQLite connection."""
        self._reuse = reuse
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._idle = threading.Semaphore(0)

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()
        job = (future, partial(fn, *args, **kwargs))
        if self._idle.acquire(blocking=False):
            self._jobs.put(job)
        else:
            _with_threads.add(self)
            threading.Thread(target=self._work, args=[job], name=_NAME, daemon=True).start()
        return future

    def dismiss_idle(self) -> None:
        while self._idle.acquire(blocking=False):
            self._jobs.put(None)

    def _work(self, job: _Job | None) -> None:
        _this_thread.kept = {} if self._reuse else None
        try:
            self._work_through(job)
            with suppress(*db.OUTAGE):
                for each in (_this_thread.kept or {}).values():
                    each.close()
        finally:
            connections.close_all()

    def _work_through(self, job: _Job | None) -> None:
        while job and job[0].set_running_or_notify_cancel():
            future, work = job
            try:
                try:
                    result = work()
                finally:
                    self._release_connections()
            except BaseException as error:
                future.set_exception(error)
                break
            if self._reuse:  # Before the result, so that the waiter's next job or dismissal finds it idle.
                self._idle.release()
            future.set_result(result)
            job = self._next_job() if self._reuse else None

    def _release_connections(self) -> None:
        for connection in connections.all(initialized_only=True):
            if not (self._reuse and connection.vendor == "sqlite"):
                connection.close()

    def _next_job(self) -> _Job | None:
        while True:
            try:
                return self._jobs.get(timeout=_IDLE_SECONDS)
            except Empty:
                if self._idle.acquire(blocking=False):  # If not, a job is on its way to this thread.
                    return None


# A thread serves one call, or the calls of one run, so that no thread-local value reaches another user.
FOR_CALLS = Threads(reuse=False)
# Every turn waits for its briefing, and opening an SQLite connection takes longer than the hook's query.
FOR_BRIEFINGS = Threads(reuse=True)
# These are counted apart, and give their pooled connection back while they wait for the other server.
FOR_OTHER_SERVERS = Threads(reuse=False)


def kept() -> dict[str, Any] | None:
    """What this thread keeps for its next job, and closes as it ends. None if it will have no next job."""
    return getattr(_this_thread, "kept", None)


def end_all(seconds: float) -> bool:
    """Ends the threads and closes their connections. False if one is still at work after `seconds`."""
    deadline = time.monotonic() + seconds
    while any(thread.name == _NAME for thread in threading.enumerate()):
        if time.monotonic() > deadline:
            return False
        for threads in list(_with_threads):
            threads.dismiss_idle()
        time.sleep(0.01)
    return True


def _most_at_once(threads: Threads) -> tuple[int, int]:
    """For one tool, and for all together. Pages and turns keep their share of a pool's connections."""
    if threads is FOR_OTHER_SERVERS or not (pool := db.pool_size()):
        return MAX_AT_ONCE, sys.maxsize
    if threads is FOR_BRIEFINGS:  # Counted by user, so that one whose briefings hang leaves room for others.
        return 1, max(1, pool // 5)
    in_all = max(1, pool // 2)
    return min(MAX_AT_ONCE, max(1, in_all - in_all // 4)), in_all


async def _take_slots(name: str, threads: Threads, progress: Progress) -> ExitStack:
    """Waits its turn for as long as a call may take, and then starts the call's own time anew."""
    loop, keys = asyncio.get_running_loop(), (name, threads)
    with ExitStack() as taken:
        try:
            async with asyncio.timeout(progress.seconds):
                for key, most in zip(keys, _most_at_once(threads), strict=True):
                    slots = _slots.setdefault((loop, key), asyncio.Semaphore(most))
                    await slots.acquire()
                    taken.callback(slots.release)
        except TimeoutError:
            raise Overdue from None
        progress.deadline = time.monotonic() + progress.seconds
        return taken.pop_all()


async def in_thread(
    name: str,
    work: Callable[[], T],
    progress: Progress,
    threads: Threads = FOR_CALLS,
    own: Threads | None = None,
) -> T:
    """Raises `Overdue` at the deadline. The thread then goes on alone and cleans up after itself.

    The work counts toward the limits of `threads`, even if it runs on the caller's `own`.
    """
    slots = await _take_slots(name, threads, progress)

    def guarded_work() -> T:
        try:
            return work()
        except (SystemExit, StopIteration) as error:
            # SystemExit in a task would end the server's loop, and a future cannot hold StopIteration.
            raise RuntimeError().with_traceback(error.__traceback__) from None

    # Through asgiref, so that async views and channel layers run on this loop, as they do under a server.
    run = sync_to_async(
        guarded_work, thread_sensitive=False, executor=cast(ThreadPoolExecutor, own or threads)
    )
    # In a fresh context, so that the request's language, time zone and the like stay out of the turn.
    task = asyncio.create_task(run(), context=contextvars.Context())
    _running.add(task)
    task.add_done_callback(lambda _: slots.close())
    task.add_done_callback(_forget)
    try:
        while not task.done() and (left := progress.deadline - time.monotonic()) > 0:
            await asyncio.wait([task], timeout=left)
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
