"""Waiting, unique names, free ports, and programs that a machine may lack."""

import contextlib
import os
import secrets
import shutil
import socket
import time
import uuid
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
_DEBIANS_POSTGRES = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)


def unique(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:8]}"


def until(check, seconds=15, what="a condition"):
    """Returns the first true value that `check` gives."""
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.05)
    return found


def free_port():
    """From below the range that Linux gives to clients, which could take it before the server has started."""
    while True:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", 20_000 + secrets.randbelow(12_000)))
            return probe.getsockname()[1]


def _program(*names):
    path = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin", *_DEBIANS_POSTGRES])
    return next(filter(None, (shutil.which(name, path=path) for name in names)), None)


def _postgres_url():
    url = os.environ.get("DATABASE_URL", "")
    return url if url.startswith("postgres") else None


_NEEDS = {
    "chromium": (lambda: _program("chromium", "chromium-browser", "google-chrome"), "Chromium on PATH"),
    "nginx": (lambda: _program("nginx"), "nginx on PATH"),
    "pgbouncer": (lambda: _program("pgbouncer"), "pgbouncer on PATH"),
    "postgres": (
        lambda: os.environ.get("TEST_POSTGRES_URL") or _postgres_url(),
        "PostgreSQL: set TEST_POSTGRES_URL",
    ),
    "initdb": (lambda: _program("initdb"), "PostgreSQL's server programs on PATH"),
    "redis-server": (lambda: _program("redis-server"), "redis-server on PATH"),
    "pg_dump": (lambda: _program("pg_dump"), "pg_dump: install PostgreSQL's client programs"),
    "redis": (
        lambda: os.environ.get("TEST_REDIS_URL") or os.environ.get("REDIS_URL"),
        "Redis: set TEST_REDIS_URL",
    ),
    "model": (lambda: os.environ.get("TEST_MODEL") or os.environ.get("CI"), "the model: set TEST_MODEL=1"),
}


def needs(what):
    """Call it in a test or fixture. Gives the program's path or the service's URL, or else skips.

    Under CI, conftest.py turns every skip into a failure.
    """
    __tracebackhide__ = True  # So that the skip names the test.
    find, remedy = _NEEDS[what]
    return find() or pytest.skip(f"needs {remedy}")


def text_in(message):
    """A message with notes has its text in several parts."""
    content = message["content"]
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content)
