"""Migrates the database, one process at a time, since several may start at the same moment."""

import contextlib
import gc
import time
from collections.abc import Iterator
from pathlib import Path

from django.core.management import CommandError, call_command
from django.db import OperationalError, connection

from fluksio.config.data import file_lock

ADVISORY_LOCK = int.from_bytes(b"fluksio", "big")


@contextlib.contextmanager
def migrated() -> Iterator[None]:
    """The body runs on an up-to-date database, while other starting processes still wait."""
    try:
        with _postgres_lock() if connection.vendor == "postgresql" else _sqlite_lock():
            call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
            gc.collect()  # Each step left copies of the models. What loads next can have their memory.
            yield
    except OperationalError as error:
        raise CommandError(f"The database cannot be used. Check DATABASE_URL or DATA_DIR.\n{error}") from None
    finally:
        connection.close()


def _sqlite_lock() -> contextlib.AbstractContextManager[None]:
    return file_lock(Path(f"{connection.settings_dict['NAME']}.lock"))


@contextlib.contextmanager
def _postgres_lock() -> Iterator[None]:
    import psycopg

    # Connect outside the pool, which would hide why connecting failed. Disconnecting releases the lock.
    with connection.wrap_database_errors:
        holder = psycopg.connect(**connection.get_connection_params())
    # The lock ends with the transaction. Through PgBouncer, one for the session would outlive this process.
    with holder:
        # Poll for the lock. A blocked statement would hold a snapshot, and deadlock with another process's
        # CREATE INDEX CONCURRENTLY.
        while holder.execute("SELECT pg_try_advisory_xact_lock(%s)", [ADVISORY_LOCK]).fetchone() != (True,):
            time.sleep(0.1)
        yield
