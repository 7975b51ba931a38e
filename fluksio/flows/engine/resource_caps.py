"""Caps a flow worker's memory and time, in ways that also work while native code is running."""

import faulthandler
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from . import limits

OUT_OF_TIME = 1  # The exit status that faulthandler gives.
OUT_OF_MEMORY = 2


@contextmanager
def deadline() -> Iterator[None]:
    """Ends the process if the block takes too long, even if the server has died."""
    # Unlike a signal handler or a Python thread, this watchdog needs no GIL, and Windows has it too.
    faulthandler.dump_traceback_later(limits.SECONDS, exit=True)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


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


def cap_this_process() -> None:
    _cap_memory()
    if sys.platform != "win32":
        os.nice(5)  # The server's streams take priority over a runaway flow.
    # Ctrl-C and service managers signal the whole process group, but the server may still need this worker.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
