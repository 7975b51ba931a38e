"""The child that downloads: `python -m ai.local.fetch FOLDER [REPO PATTERN]`. It reports in JSON lines."""

import json
import shutil
import sys
import threading
import time
from pathlib import Path

from ai.local.errors import CannotFetch, LocalModelError
from ai.local.fetch import convert, hub, runtime
from ai.local.sources import HubModel, Store
from ai.local.status import megabytes

_UNPACKED_RUNTIME_BYTES = 1_100_000_000


class _Meter:
    """One count of bytes over all the files, which arrive on several threads."""

    def __init__(self, detail: str, total: int) -> None:
        self._detail, self._total = detail, total
        self._arrived: dict[str, int] = {}
        self._lock = threading.Lock()
        self._told = 0.0
        _tell(detail=detail, done=0, total=total)

    def __call__(self, name: str, size: int) -> None:
        with self._lock:
            is_new = name not in self._arrived
            self._arrived[name] = size
            done = sum(self._arrived.values())
            if is_new or done == self._total or time.monotonic() - self._told > 0.2:
                self._told = time.monotonic()
                _tell(detail=self._detail, done=min(done, self._total), total=self._total)


def _tell(**message: object) -> None:
    print(json.dumps(message), flush=True)


def _fetch(store: Store, model: HubModel | None) -> None:
    if model and store.weights(model):
        model = None
    # The hub is asked first: it fails fastest when there is no network.
    files = hub.files_of(model) if model else []
    packages = [] if store.has_runtime() else runtime.packages(store)
    _check_space(store, model, files, with_runtime=bool(packages))
    parts = [model.name if model else "", "llama.cpp" if packages else ""]
    total = sum(file.size for file in files) + sum(package.size or 0 for package in packages)
    meter = _Meter(f"Downloading {' and '.join(filter(None, parts))}.", total)
    if packages:
        runtime.install(store, packages, meter)
    if model:
        _fetch_weights(store, model, files, meter)


def _fetch_weights(store: Store, model: HubModel, files: list[hub.HubFile], meter: _Meter) -> None:
    folder = store.folder(model)
    folder.mkdir(parents=True, exist_ok=True)
    paths = [hub.download(file, folder, meter) for file in files]
    if not model.is_small:
        store.mark_weights(model, paths[0])
        return
    _tell(detail=f"Converting {model.name} for llama.cpp.", done=0, total=0)
    weights = folder / f"{model.name}.gguf"
    convert.to_gguf(folder, weights)
    store.mark_weights(model, weights)
    for path in paths:
        path.unlink()


def _check_space(store: Store, model: HubModel | None, files: list[hub.HubFile], with_runtime: bool) -> None:
    needed = _UNPACKED_RUNTIME_BYTES if with_runtime else 0
    if model:
        there = sum(path.stat().st_size for path in store.folder(model).glob("*"))
        copies = 2 if model.is_small else 1  # It is converted beside its download.
        needed += copies * sum(file.size for file in files) - there
    if needed > (free := shutil.disk_usage(store.root).free):
        raise LocalModelError(
            f"It needs {megabytes(needed)} in {store.root}, and {megabytes(free)} are free."
        )


def main(root: str, *wanted: str) -> int:
    try:
        _fetch(Store(Path(root)), HubModel(*wanted) if wanted else None)
    except LocalModelError as error:
        _tell(error=str(error), final=isinstance(error, CannotFetch))
    except OSError as error:
        _tell(error=f"The download could not be saved in {root}: {error.strerror}.", final=False)
    else:
        return 0
    return 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
