"""Starts child processes that run at a lower priority than the site and end when it does."""

import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

_WRAPPER = Path(__file__).with_name("child_wrapper.py")
_WINDOWS_FLAGS = ("CREATE_NEW_PROCESS_GROUP", "BELOW_NORMAL_PRIORITY_CLASS")


@contextmanager
def child_process(
    command: Sequence[str],
    *,
    stdout: int | IO[bytes],
    stderr: IO[bytes],
    cwd: Path,
    env: Mapping[str, str] | None = None,
) -> Iterator["subprocess.Popen[bytes]"]:
    # The child gets its own process group, so that Ctrl-C misses it and running turns can finish.
    child = subprocess.Popen(
        [sys.executable, "-I", "-S", str(_WRAPPER), *command],
        stdin=subprocess.PIPE,
        stdout=stdout,
        stderr=stderr,
        cwd=cwd,
        env=env,
        start_new_session=True,
        creationflags=sum(getattr(subprocess, flag, 0) for flag in _WINDOWS_FLAGS),
    )
    try:
        yield child
    finally:
        assert child.stdin is not None
        child.stdin.close()
        child.wait()


def exit_reason(log: Path) -> str:
    """The line of a child's log that best says why it ended."""
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - 16_384, 0))
        lines = [line for line in file.read().decode(errors="replace").splitlines() if line.strip()]
    errors = [line for line in lines if "error" in line.lower()]
    return next(iter(errors or lines[-1:]), "it gave no reason").strip().rstrip(".")[:300]
