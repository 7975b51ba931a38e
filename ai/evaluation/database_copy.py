"""Points this process at a copy of the site's databases, so that tasks may change anything."""

import os
import sqlite3
import subprocess
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.conf import settings
from django.db import DatabaseError, connections
from django.test import override_settings
from django.utils import timezone

from ai.core.errors import Invalid
from ai.core.events import TurnStatus
from ai.models import Allowance, Provider, Turn, db
from ai.tools import threads

_LAYER = {"BACKEND": "channels.layers.InMemoryChannelLayer"}
_CACHE = {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}
_STORAGE = {"BACKEND": "django.core.files.storage.InMemoryStorage"}
_TOOL_WAIT_SECONDS = 60
_ONLY_THE_DATA = ("--no-owner", "--no-privileges", "--no-comments", "--no-publications", "--no-subscriptions")
_LOCALE_QUERY = """
SELECT format('ENCODING %L LC_COLLATE %L LC_CTYPE %L', pg_encoding_to_char(encoding), datcollate, datctype)
FROM pg_database WHERE datname = current_database()
"""

_Copier = Callable[[Any], AbstractContextManager[str]]


@contextmanager
def copy_of_the_site() -> Iterator[None]:
    """Copies the real data once, so that every task and model starts from the same state."""
    began = timezone.now()
    with _copied({"sqlite": _sqlite_copy, "postgresql": _postgresql_dump}):
        _prepare_copy(began)
        yield


@contextmanager
def copy_for_one_task() -> Iterator[None]:
    """Makes a further copy for a task to change. Use it only inside `copy_of_the_site`."""
    with _copied({"sqlite": _sqlite_copy, "postgresql": _postgresql_clone}):
        try:
            yield
        finally:
            _wait_for_tools()


def _wait_for_tools() -> None:
    """A call that timed out keeps running in its thread. It must end before the real database is back."""
    if not threads.end_all(_TOOL_WAIT_SECONDS):
        raise Invalid("A tool's call does not end, so no more tasks can be run. Mend that tool.")


@contextmanager
def _copied(copiers: Mapping[str, _Copier]) -> Iterator[None]:
    with ExitStack() as stack:
        stack.enter_context(_isolated_services())
        for connection in connections.all():
            if connection.vendor not in copiers:
                raise Invalid(f"Only SQLite and PostgreSQL can be copied, and not {connection.display_name}.")
            copy = stack.enter_context(copiers[connection.vendor](connection))
            stack.enter_context(_using(connection, copy))
        yield


def _isolated_services() -> override_settings:
    return override_settings(
        EMAIL_BACKEND="django.core.mail.backends.dummy.EmailBackend",
        CHANNEL_LAYERS=dict.fromkeys(getattr(settings, "CHANNEL_LAYERS", ()), _LAYER),
        CACHES={name: {**_CACHE, "LOCATION": uuid.uuid4().hex} for name in settings.CACHES},
        STORAGES={
            name: each if name == "staticfiles" else _STORAGE for name, each in settings.STORAGES.items()
        },
    )


def _prepare_copy(began: datetime) -> None:
    """Removes fallbacks and allowances, which would affect scores, and stops the users' open turns."""
    Provider.objects.seed()
    # Compare with `began`, because copying a large database can outlast the embedded model's lease.
    Provider.objects.filter(alive_until__lt=began).delete()
    Provider.objects.update(fallback=None, alive_until=None)
    Allowance.objects.all().delete()
    Turn.objects.filter(ended=None).update(ended=timezone.now(), status=TurnStatus.stopped.value)


@contextmanager
def _using(connection: Any, name: str) -> Iterator[None]:
    # The connections of all Python threads share `settings_dict`, so this switches every one of them.
    real = connection.settings_dict["NAME"]
    _disconnect(connection)
    connection.settings_dict["NAME"] = name
    try:
        yield
    finally:
        _disconnect(connection)
        connection.settings_dict["NAME"] = real


def _disconnect(connection: Any) -> None:
    db.close_connections()
    connection.close()
    if connection.vendor == "postgresql":
        connection.close_pool()


@contextmanager
def _sqlite_copy(connection: Any) -> Iterator[str]:
    if connection.is_in_memory_db():
        raise Invalid("A database in memory cannot be copied. Use one in a file.")
    with TemporaryDirectory(prefix="ai-eval-") as folder:
        path = str(Path(folder) / "copy.sqlite3")
        connection.ensure_connection()
        with closing(sqlite3.connect(path)) as copy:
            connection.connection.backup(copy)
        yield path


@contextmanager
def _postgresql_dump(connection: Any) -> Iterator[str]:
    """Copies through a dump, because CREATE DATABASE refuses a template that the site is connected to."""
    with connection.cursor() as cursor:
        cursor.execute(_LOCALE_QUERY)
        [locale] = cursor.fetchone()
    with _new_database(connection, f"TEMPLATE template0 {locale}") as name:
        with TemporaryDirectory(prefix="ai-eval-") as folder:
            dump = f"--file={Path(folder) / 'dump.sql'}"
            _run_client_program("pg_dump", connection, {}, [*_ONLY_THE_DATA, dump])
            _run_client_program(
                "psql", connection, {"NAME": name}, ["--no-psqlrc", "--set=ON_ERROR_STOP=1", dump]
            )
        yield name


def _postgresql_clone(connection: Any) -> AbstractContextManager[str]:
    """Copies with TEMPLATE, which is much faster than a dump but needs a database with no connections."""
    _disconnect(connection)
    return _new_database(connection, f"TEMPLATE {connection.settings_dict['NAME']}")


@contextmanager
def _new_database(connection: Any, options: str) -> Iterator[str]:
    name = f"ai_eval_{uuid.uuid4().hex[:12]}"
    try:
        _on_the_server(connection, f"CREATE DATABASE {name} {options}")
    except DatabaseError as error:
        raise Invalid(f"The database cannot be copied: {error}. Its user needs the right CREATEDB.") from None
    try:
        yield name
    finally:
        _on_the_server(connection, f"DROP DATABASE {name} WITH (FORCE)")


def _on_the_server(connection: Any, statement: str) -> None:
    with connection._nodb_cursor() as cursor:  # Django creates its test databases the same way.
        cursor.execute(statement)


def _run_client_program(program: str, connection: Any, changed: dict[str, str], options: list[str]) -> None:
    command, env = connection.client.settings_to_cmd_args_env(connection.settings_dict | changed, options)
    try:
        subprocess.run([program, *command[1:]], env=os.environ | (env or {}), capture_output=True, check=True)
    except FileNotFoundError:
        raise Invalid(
            f"Copying the database needs {program}. Install PostgreSQL's client programs."
        ) from None
    except subprocess.CalledProcessError as error:
        cause = error.stderr.decode(errors="replace").strip()[:300]
        raise Invalid(f"{program} could not copy the database: {cause}") from None
