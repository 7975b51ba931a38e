"""The cores, memory and disk that this process may use, with a container's limits taken into account."""

import ctypes
import math
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from fluksio.local_model.errors import LocalModelError

_MEMBERSHIP = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")
# llama.cpp needs this much for the context, its buffers and its prompt cache. A very small model needs less.
_WORKING_BYTES = 1_400_000_000
_SITE_BYTES = 300_000_000


def check_capacity(name: str, folder: Path, *, weights_bytes: int, disk_bytes: int) -> None:
    """Raises unless a model fits in memory and on disk. `disk_bytes` is the most that `folder` will hold."""
    needed = weights_bytes + min(_WORKING_BYTES, 3 * weights_bytes) + _SITE_BYTES
    if needed > (memory := memory_bytes()):
        raise LocalModelError(
            f"{name} needs about {megabytes(needed)} of memory, and this machine allows {megabytes(memory)}. "
            "Give it more, name a smaller model in AI_LOCAL_MODEL, or add a provider."
        )
    needed = disk_bytes - sum(path.stat().st_size for path in folder.iterdir())
    if needed > (free := shutil.disk_usage(folder).free):
        raise LocalModelError(
            f"{name} needs {megabytes(needed)} of disk, and {megabytes(free)} are free. "
            "Make room, or set DATA_DIR to a larger disk, and start the site again."
        )


def core_limit() -> int | None:
    """None when the process may use every core."""
    cores = os.cpu_count() or 1
    limits = [len(os.sched_getaffinity(0))] if sys.platform == "linux" else []
    for group in _control_groups("cpu"):
        match _numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period]:
                limits.append(math.ceil(quota / period))
    return min((limit for limit in limits if limit < cores), default=None)


def memory_bytes() -> int:
    groups = _control_groups("memory")
    limits = [limit for group in groups for limit in _numbers(group, "memory.max", "memory.limit_in_bytes")]
    return min([_installed_memory(), *limits])


def _installed_memory() -> int:
    if sys.platform == "win32":
        kibibytes = ctypes.c_ulonglong()
        known = ctypes.windll.kernel32.GetPhysicallyInstalledSystemMemory(ctypes.byref(kibibytes))
        return kibibytes.value * 1024 if known else sys.maxsize
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _control_groups(controller: str) -> Iterator[Path]:
    """Yields the folders of this process's cgroup and of its parents, whose limits also apply."""
    for line in _read(_MEMBERSHIP).splitlines():
        _, controllers, path = line.split(":", 2)
        # A cgroup v2 line names no controller. In v1, each controller has its own tree.
        if not controllers or controller in controllers.split(","):
            group = PurePosixPath(path.lstrip("/"))
            yield from (_GROUPS / controllers / each for each in (group, *group.parents))


def _numbers(group: Path, *names: str) -> list[int]:
    """Leaves out "max" and "-1", which mean that there is no limit."""
    return [int(word) for name in names for word in _read(group / name).split() if word.isdigit()]


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8")
    except OSError:
        return ""


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.0f} MB"
