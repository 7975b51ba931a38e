"""Settings for the database and for Redis."""

import importlib.util
from pathlib import Path
from typing import Any

import environ

from fluksio.config.environment import SettingError, integer, text


def database(data_dir: Path) -> dict[str, Any]:
    url = text("DATABASE_URL")
    if not url:
        return _sqlite(data_dir / "db.sqlite3")
    scheme = url.partition("://")[0]
    if scheme not in ("sqlite", "postgres", "postgresql", "psql", "pgsql"):
        raise SettingError("DATABASE_URL must start with postgres:// or sqlite://.")
    try:
        parsed: dict[str, Any] = dict(environ.Env.db_url_config(url))
    except ValueError:  # The error's message may quote part of the password.
        raise SettingError("DATABASE_URL is malformed. Percent-encode / ? # and @ in a password.") from None
    if parsed["NAME"] in ("", ":memory:"):
        raise SettingError("DATABASE_URL must end with the database's name, or the path of its file.")
    return _sqlite(Path(parsed["NAME"])) if scheme == "sqlite" else _postgres(parsed)


def _sqlite(path: Path) -> dict[str, Any]:
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": path,
        "OPTIONS": {
            # Take the write lock at BEGIN, because a transaction that has read cannot wait for it later.
            "transaction_mode": "IMMEDIATE",
            "timeout": 20,
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL",
        },
    }


def _postgres(parsed: dict[str, Any]) -> dict[str, Any]:
    _require("psycopg_pool", "DATABASE_URL")
    if (size := integer("DATABASE_POOL_SIZE", 20)) < 8:
        raise SettingError("DATABASE_POOL_SIZE must be 8 or more: tools, turns and pages each need a share.")
    given = parsed.get("OPTIONS", {})
    options = {
        "connect_timeout": 5,
        "application_name": "fluksio-assistant",
        **given,
        "pool": {
            "min_size": 1,
            "max_size": size,
            "timeout": 10,
            # The pool doubles its pause between attempts. This resets the pause, so recovery is quick.
            "reconnect_timeout": 3,
        },
    }
    ours = {"ENGINE": "fluksio.config.postgresql", "CONN_MAX_AGE": 0, "OPTIONS": options}
    return {**parsed, **ours, "DISABLE_SERVER_SIDE_CURSORS": True}  # They do not work through PgBouncer.


def channel_layers() -> dict[str, Any]:
    """Without Redis there is no layer. One process needs none, and several processes poll the database."""
    url = text("REDIS_URL")
    if not url:
        return {}
    if not url.startswith(("redis://", "rediss://", "unix://")):
        raise SettingError("REDIS_URL must start with redis://, rediss:// or unix://.")
    _require("channels_redis", "REDIS_URL")
    # The layer blocks for 5 s on each read, so redis-py 8's default socket timeout of 5 s is too short.
    host = {"address": url, "socket_timeout": 15, "socket_connect_timeout": 5}
    # The capacity is large because all of a process's channels share it, and any overflow is dropped.
    config = {"hosts": [host], "capacity": 10_000, "expiry": 10}
    return {"default": {"BACKEND": "channels_redis.core.RedisChannelLayer", "CONFIG": config}}


def _require(module: str, setting: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise SettingError(f'{setting} needs the "postgres" extra: pip install ".[postgres]" in a clone.')
