"""Tools for a server whose tests must catch a call in the middle."""

import time
from pathlib import Path

from ai.tools import Function, Toolbox


def append_line(user, path: str, seconds: float = 0) -> dict:
    """Adds a line to a file, and then takes its time to say so."""
    with Path(path).open("a") as file:
        file.write("written\n")
    time.sleep(seconds)
    return {"written": True}


def append_if_approved(user, path: str, seconds: float = 0) -> dict:
    """The same, after asking."""
    return append_line(user, path, seconds)


def slow_first_read(user, path: str) -> dict:
    """Hangs the first time that it is asked about a path."""
    if Path(path).exists():
        return {"attempt": "second"}
    Path(path).touch()
    time.sleep(20)
    return {"attempt": "first"}


def hold_connection(user, until: str) -> dict:
    """Keeps its connection to the database until a file exists."""
    user.refresh_from_db()
    while not Path(until).exists():
        time.sleep(0.05)
    return {"held": True}


toolbox = Toolbox(
    "list_flows",
    Function(append_line, safe=True),
    Function(append_if_approved),
    Function(slow_first_read, reads=True),
    Function(hold_connection, reads=True),
)
