"""Runs a program until standard input closes: `python child_wrapper.py PROGRAM ARGUMENT...`.

The system closes that pipe when the site's process ends, so the program cannot outlive the site, even after
`kill -9`. This file is a script that uses only the standard library.
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading

_PR_SET_PDEATHSIG = 1
_NICENESS = 5
_CAUSES = {
    4: "the CPU lacks instructions that it needs, such as AVX2",
    9: "it was killed, perhaps for lack of memory",
}
_asked_to_end = threading.Event()


def _die_with_parent() -> None:
    """Asks Linux to kill the program if this wrapper is killed."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _kill_when_input_closes(program: "subprocess.Popen[bytes]") -> None:
    while os.read(0, 1):
        pass
    _asked_to_end.set()
    program.kill()  # Neither a download nor the model server has anything to save.


def main(command: list[str]) -> int:
    if sys.platform != "win32":
        os.nice(_NICENESS)
    before = _die_with_parent if sys.platform == "linux" else None
    try:
        program = subprocess.Popen(command, stdin=subprocess.DEVNULL, preexec_fn=before)
    except OSError as error:
        print(f"error: {command[0]} cannot be run: {error.strerror}", file=sys.stderr)
        return 127
    threading.Thread(target=_kill_when_input_closes, args=[program], daemon=True).start()
    if (status := program.wait()) < 0 and not _asked_to_end.is_set():
        # A program that was killed by a signal has logged no reason, so log one for it.
        print(f"error: {_CAUSES.get(-status) or signal.strsignal(-status)}", file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
