"""Starts child processes that run at a lower priority than the site and end when it does.

Each runs under this file as a script, which therefore uses only the standard library. The script kills the
program when standard input closes. The system closes that pipe when the site ends, even after `kill -9`.
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

_WINDOWS_FLAGS = ("CREATE_NEW_PROCESS_GROUP", "BELOW_NORMAL_PRIORITY_CLASS")
_PR_SET_PDEATHSIG = 1
_NICENESS = 5
_CAUSES = {
    4: "the CPU lacks instructions that it needs, such as AVX2",
    9: "it was killed, perhaps for lack of memory",
}
_asked_to_end = threading.Event()


@contextmanager
def child_process(
    arguments: Sequence[str],
    *,
    stdout: int | IO[bytes],
    stderr: IO[bytes],
    cwd: Path,
    env: Mapping[str, str] | None = None,
) -> Iterator["subprocess.Popen[bytes]"]:
    """Runs Python with `arguments`."""
    # The child gets its own process group, so that Ctrl-C misses it and running turns can finish.
    child = subprocess.Popen(
        [sys.executable, "-I", "-S", __file__, sys.executable, *arguments],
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


def _die_with_parent() -> None:
    """Asks Linux to kill the program if this script is killed."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _kill_when_input_closes(program: "subprocess.Popen[bytes]") -> None:
    while os.read(0, 1):
        pass
    _asked_to_end.set()
    program.kill()  # Neither a download nor the model server has anything to save.


def _watch_over(command: list[str]) -> int:
    if sys.platform != "win32":
        os.nice(_NICENESS)
    before = _die_with_parent if sys.platform == "linux" else None
    program = subprocess.Popen(command, stdin=subprocess.DEVNULL, preexec_fn=before)
    threading.Thread(target=_kill_when_input_closes, args=[program], daemon=True).start()
    if (status := program.wait()) < 0 and not _asked_to_end.is_set():
        # A program that was killed by a signal has logged no reason, so log one for it.
        print(f"error: {_CAUSES.get(-status) or signal.strsignal(-status)}", file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(_watch_over(sys.argv[1:]))
