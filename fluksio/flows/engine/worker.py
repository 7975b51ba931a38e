"""A flow worker: a process that reads each job as a line of JSON and answers in lines of JSON.

It reports each node as it reaches it, so that the server can name the node if the process dies there. It
exits when its standard input closes, so it cannot outlive the server. Its caps on memory and time
also work while native code is running.
"""

import faulthandler
import json
import os
import signal
import sys
import traceback
from contextlib import suppress
from typing import Any

from . import checking, limits, running

_OUT_OF_MEMORY = 2  # Any exit status will do but faulthandler's, which means out of time.

if sys.platform == "win32":
    import ctypes
    from ctypes import wintypes

    class _JobLimits(ctypes.Structure):
        """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, flattened."""

        _fields_ = (
            ("time_limits", ctypes.c_int64 * 2),
            ("flags", wintypes.DWORD),
            ("working_set", ctypes.c_size_t * 2),
            ("active_processes", wintypes.DWORD),
            ("affinity", ctypes.c_size_t),
            ("priorities", wintypes.DWORD * 2),
            ("io_counters", ctypes.c_uint64 * 6),
            ("process_memory", ctypes.c_size_t),
            ("job_memory_and_peaks", ctypes.c_size_t * 3),
        )

    def _cap_memory() -> None:
        extended_limits, limit_process_memory, die_without_dialog = 9, 0x100, 0x400
        kernel = ctypes.WinDLL("kernel32")
        kernel.CreateJobObjectW.restype = kernel.GetCurrentProcess.restype = wintypes.HANDLE
        job = wintypes.HANDLE(kernel.CreateJobObjectW(None, None))
        cap = _JobLimits(flags=limit_process_memory | die_without_dialog, process_memory=limits.MEMORY_BYTES)
        kernel.SetInformationJobObject(job, extended_limits, ctypes.byref(cap), ctypes.sizeof(cap))
        kernel.AssignProcessToJobObject(job, wintypes.HANDLE(kernel.GetCurrentProcess()))

else:
    import resource

    def _cap_memory() -> None:
        # Rust aborts when it runs out of memory, so turn core dumps off.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(ValueError):  # macOS refuses this limit, and a stricter one may be in force.
            resource.setrlimit(resource.RLIMIT_AS, (limits.MEMORY_BYTES, limits.MEMORY_BYTES))


def _cap_this_process() -> None:
    _cap_memory()
    if sys.platform != "win32":
        os.nice(5)  # The server's streams take priority over a runaway flow.
    # Ctrl-C and service managers signal the whole process group, but the server may still need this worker.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)


def _send(message: dict[str, Any]) -> None:
    sys.stdout.buffer.write(json.dumps(message).encode() + b"\n")
    sys.stdout.buffer.flush()


def _reached(node: str) -> None:
    _send({"reached": node})


def _work(job: dict[str, Any]) -> dict[str, Any]:
    if "inputs" in job:
        return running.run(job["document"], job["inputs"], _reached)
    return {"issues": checking.find_issues(job["document"], _reached)}


def main() -> None:
    _cap_this_process()
    _send({"ready": True})
    for line in sys.stdin.buffer:
        # This watchdog ends a job that takes too long, even if the server has died. Unlike a signal handler
        # or a Python thread it needs no GIL, and Windows has it too.
        faulthandler.dump_traceback_later(limits.SECONDS, exit=True)
        try:
            answer = _work(json.loads(line))
        except (MemoryError, RecursionError):
            sys.exit(_OUT_OF_MEMORY)
        except Exception:
            answer = {"bug": traceback.format_exc(limit=-5)}
        faulthandler.cancel_dump_traceback_later()
        _send(answer)


if __name__ == "__main__":
    main()
