"""Points this process at a copy of the site's databases, so that tasks may change anything."""

import os
import sqlite3
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.conf import settings
from django.db import DatabaseError, connections
from django.test import override_settings
from django.utils import timezone

from ai import db
from ai.errors import Invalid
from ai.events import TurnStatus
from ai.models import Allowance, Provider, Turn

_LAYER = {"BACKEND": "channels.layers.InMemoryChannelLayer"}
_CACHE = {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}
_STORAGE = {"BACKEND": "django.core.files.storage.InMemoryStorage"}


@contextmanager
def copy_of_the_site() -> Iterator[None]:
    with ExitStack() as stack:
        stack.enter_context(_nothing_shared())
        for connection in connections.all():
            if connection.vendor not in _COPIERS:
                raise Invalid(f"Only SQLite and PostgreSQL can be copied, and not {connection.display_name}.")
            copy = stack.enter_context(_COPIERS[connection.vendor](connection))
            stack.enter_context(_using(connection, copy))
        _settle()
        yield


def _nothing_shared() -> override_settings:
    return override_settings(
        EMAIL_BACKEND="django.core.mail.backends.dummy.EmailBackend",
        CHANNEL_LAYERS=dict.fromkeys(getattr(settings, "CHANNEL_LAYERS", ()), _LAYER),
        CACHES={name: {**_CACHE, "LOCATION": uuid.uuid4().hex} for name in settings.CACHES},
        STORAGES={
            name: each if name == "staticfiles" else _STORAGE for name, each in settings.STORAGES.items()
        },
    )


def _settle() -> None:
    """Nothing but the model under test decides a score, and nobody's open turn is carried on."""
    Provider.objects.seed()
    Provider.objects.filter(alive_until__lt=timezone.now()).delete()
    Provider.objects.update(fallback=None, alive_until=None)
    Allowance.objects.all().delete()
    Turn.objects.filter(ended=None).update(ended=timezone.now(), status=TurnStatus.stopped.value)


@contextmanager
def _using(connection: Any, name: str) -> Iterator[None]:
    # Every thread's connection shares this dictionary.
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
def _postgresql_copy(connection: Any) -> Iterator[str]:
    """By a dump, since CREATE DATABASE takes no template that the running site is connected to."""
    name = f"ai_eval_{uuid.uuid4().hex[:12]}"
    try:
        connection.cursor().execute(f"CREATE DATABASE {name} TEMPLATE template0")
    except DatabaseError as error:
        raise Invalid(f"The database's user must be allowed to create a copy (CREATEDB): {error}") from None
    try:
        with TemporaryDirectory(prefix="ai-eval-") as folder:
            dump = f"--file={Path(folder) / 'dump.sql'}"
            _client("pg_dump", connection, {}, ["--no-owner", "--no-privileges", "--no-subscriptions", dump])
            _client("psql", connection, {"NAME": name}, ["--no-psqlrc", "--set=ON_ERROR_STOP=1", dump])
        yield name
    finally:
        connection.cursor().execute(f"DROP DATABASE {name} WITH (FORCE)")


def _client(program: str, connection: Any, changed: dict[str, str], options: list[str]) -> None:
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


_COPIERS = {"sqlite": _sqlite_copy, "postgresql": _postgresql_copy}
