"""Run a program for as long as standard input stays open: `python tether.py PROGRAM ARGUMENT...`.

The system closes that pipe when the site's process ends, however it ends, so the program cannot
outlive even `kill -9`. This file runs alone, with only the standard library.
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading

_PR_SET_PDEATHSIG = 1


def _die_with_parent() -> None:
    """Linux can also end the program when this process is the one that is killed."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _kill_when_input_closes(program: "subprocess.Popen[bytes]") -> None:
    while os.read(0, 1):
        pass
    program.kill()  # Neither a download nor the model server has anything to save.


def main(command: list[str]) -> int:
    before = _die_with_parent if sys.platform == "linux" else None
    try:
        program = subprocess.Popen(command, stdin=subprocess.DEVNULL, preexec_fn=before)
    except OSError as error:
        print(f"error: {command[0]} cannot be run: {error.strerror}", file=sys.stderr)
        return 127
    threading.Thread(target=_kill_when_input_closes, args=[program], daemon=True).start()
    return program.wait()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
