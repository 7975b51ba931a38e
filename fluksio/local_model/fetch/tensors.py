"""The tensors of safetensors files, read a few rows at a time."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fluksio.local_model.errors import Unconvertible

_STORED_AS = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
_SLICE_VALUES = 1 << 20


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]
    kind: str
    path: Path
    start: int

    @property
    def size(self) -> int:
        return math.prod(self.shape) * np.dtype(_STORED_AS[self.kind]).itemsize

    def slices(self, rows_together: int = 1) -> Iterator[NDArray[np.float32]]:
        """Each slice has a multiple of `rows_together` rows."""
        stored_as, width = np.dtype(_STORED_AS[self.kind]), self.shape[-1]
        step = max(_SLICE_VALUES // (rows_together * width), 1) * rows_together * width * stored_as.itemsize
        with self.path.open("rb") as file:
            file.seek(self.start)
            for done in range(0, self.size, step):
                values = np.frombuffer(file.read(min(step, self.size - done)), stored_as)
                if self.kind == "BF16":  # A bfloat16 is the upper half of a float32.
                    values = (values.astype(np.uint32) << 16).view(np.float32)
                yield values.astype(np.float32, copy=False).reshape(-1, width)


def tensors_in(path: Path) -> Iterator[Tensor]:
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        data_start = file.tell()
    header.pop("__metadata__", None)
    for name, entry in header.items():
        if entry["dtype"] not in _STORED_AS:
            raise Unconvertible(f"it has weights of type {entry['dtype']}")
        yield Tensor(name, tuple(entry["shape"]), entry["dtype"], path, data_start + entry["data_offsets"][0])
