"""The ORM for async code, on threads of our own.

asgiref would run the queries of all consumers on one thread, where one wait for a lock stalls every stream.
Our few threads keep their connections open, so a socket or a stream needs no connection of its own.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from typing import ParamSpec, TypeVar

from django.db import InterfaceError, OperationalError, connection, connections, transaction

logger = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

OUTAGE = (OperationalError, InterfaceError)
"""The database is away or locked: the same work may succeed later."""

_READERS = 2
_CHECK_AFTER_SECONDS = 0.5
_this_thread = threading.local()


async def read(work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    job = partial(work, *args, **kwargs)
    return await asyncio.get_running_loop().run_in_executor(_readers(), _on_live_connection, job)


async def write(work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Runs `work` in one transaction. Cancelling the caller does not stop it once it has begun."""
    job = partial(_in_transaction, partial(work, *args, **kwargs))
    return await asyncio.get_running_loop().run_in_executor(_writers(), _on_live_connection, job)


async def until_done(attempt: Callable[[], Awaitable[T]]) -> T:
    """Tries again for as long as the database is away."""
    pause = 0.1
    while True:
        try:
            return await attempt()
        except OUTAGE as error:
            logger.warning("Waiting for the database: %s", type(error).__name__)
        await asyncio.sleep(pause)
        pause = min(pause * 2, 2)


@contextmanager
def snapshot() -> Iterator[None]:
    """Several reads that all see the same moment, and hold up no writer."""
    if connection.in_atomic_block:
        yield
        return
    # atomic() will not do, since a site may have set it to take SQLite's write lock.
    begin = "BEGIN" if connection.vendor == "sqlite" else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
    with connection.cursor() as cursor:
        cursor.execute(begin)
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def close_connections() -> None:
    """Closes every thread's connection, as is needed before a database is dropped."""
    for pool, size in ((_readers(), _READERS), (_writers(), _writer_count())):
        together = threading.Barrier(size)  # Makes each thread take exactly one of the jobs.
        for job in [pool.submit(_close_with, together) for _ in range(size)]:
            job.result()


def _close_with(together: threading.Barrier) -> None:
    connections.close_all()
    together.wait(60)


def _in_transaction(job: Callable[[], T]) -> T:
    if connection.vendor == "sqlite":
        # Take the write lock at once, whatever the host has set. After a read, SQLite would not wait for it.
        connection.ensure_connection()
        connection.transaction_mode = "IMMEDIATE"  # type: ignore[attr-defined]
    with transaction.atomic():
        return job()


def _on_live_connection(job: Callable[[], T]) -> T:
    try:
        _drop_if_dead()
        return job()
    except OUTAGE:
        connections.close_all()  # The next job on this thread connects afresh.
        raise


def _drop_if_dead() -> None:
    """A connection that sat idle may have died in a restart of the database, unnoticed."""
    now = time.monotonic()
    idle, _this_thread.last_job = now - getattr(_this_thread, "last_job", now), now
    if idle > _CHECK_AFTER_SECONDS and connection.connection is not None and not connection.is_usable():
        connection.close()


@cache
def _readers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_READERS, "ai-read")


@cache
def _writers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_writer_count(), "ai-write")


def _writer_count() -> int:
    # SQLite allows one writer. Our queue passes the lock on sooner than its busy handler, which sleeps.
    return 1 if connection.vendor == "sqlite" else 3
