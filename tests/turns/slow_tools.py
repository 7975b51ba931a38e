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


toolbox = Toolbox("list_flows", Function(append_line, safe=True), Function(append_if_approved))
