"""The ORM for async code, on threads of our own.

asgiref would run the queries of all consumers on one thread, where one wait for a lock stalls every stream.
Our few threads do the queries of all sockets and streams, so those need no connection of their own.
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

# SQLite gives the second where there is no room for the index of its write-ahead log.
_DISK_FULL = ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE", "53100")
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
            logger.warning("Waiting for the database: %s", describe(error))
        await asyncio.sleep(pause)
        pause = min(pause * 2, 2)


def is_disk_full(error: BaseException) -> bool:
    """Each driver has its own name for the error's code."""
    return any(
        getattr(error.__cause__, name, None) in _DISK_FULL
        for name in ("sqlite_errorname", "sqlstate", "pgcode")
    )


def describe(outage: BaseException) -> str:
    """What is wrong, in words that are safe to show. The error's own text may name a host or a user."""
    if is_disk_full(outage):
        return "The database cannot write: its disk is full. An administrator must free some space."
    return "The database is not answering. Try again in a moment."


@cache  # On the event loop, Django would make a connection object for each task that asks.
def pool_size() -> int | None:
    """The most connections that Django's pool gives this process, or None without a pool."""
    size: int | None = getattr(getattr(connection, "pool", None), "max_size", None)
    return size


def release_pooled() -> None:
    """Gives this thread's connection back. Holding one while waiting for another can deadlock a pool."""
    if connection.connection is not None and pool_size() and not connection.in_atomic_block:
        connection.close()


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
    lock_early()
    with transaction.atomic():
        if connection.vendor == "postgresql":
            # A process that is paused here must not keep its locks from the others. This is set for each
            # transaction, since PgBouncer refuses it as a connection's option.
            with connection.cursor() as cursor:
                cursor.execute("SET LOCAL idle_in_transaction_session_timeout = '15s'")
        return job()


def _on_live_connection(job: Callable[[], T]) -> T:
    try:
        _drop_if_dead()
        return job()
    except OUTAGE:
        connections.close_all()  # The next job on this thread connects afresh.
        raise
    finally:
        release_pooled()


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


def lock_early() -> None:
    """Has SQLite take the write lock as a transaction begins. After a read, it would not wait for it."""
    if connection.vendor == "sqlite":
        connection.ensure_connection()
        connection.transaction_mode = "IMMEDIATE"  # type: ignore[attr-defined]
