"""Whether this machine has the memory and the disk for a model, asked before it is downloaded."""

import shutil
from pathlib import Path

from fluksio.local_model import machine
from fluksio.local_model.errors import LocalModelError
from fluksio.local_model.machine import megabytes

# llama.cpp needs this much for the context, its buffers and its prompt cache. A very small model needs less.
_WORKING_BYTES = 1_400_000_000
_SITE_BYTES = 300_000_000


def check(name: str, folder: Path, *, weights_bytes: int, disk_bytes: int) -> None:
    """Raises unless a model fits in memory and on disk. `disk_bytes` is the most that `folder` will hold."""
    needed = weights_bytes + min(_WORKING_BYTES, 3 * weights_bytes) + _SITE_BYTES
    if needed > (memory := machine.memory_bytes()):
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
