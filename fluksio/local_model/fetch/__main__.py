"""Downloads a model and reports progress in JSON lines.

Usage: `python -m fluksio.local_model.fetch FOLDER REPO PATTERN`.
"""

import json
import re
import sys
import time
from contextlib import suppress
from pathlib import Path

from gguf import GGMLQuantizationType as Kind

from fluksio.local_model.errors import CannotFetch, LocalModelError, NotOnHub, Unconvertible
from fluksio.local_model.fetch import convert, description, hub, room
from fluksio.local_model.fetch.tensors import tensors_in
from fluksio.local_model.sources import HubModel, Store

_TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "chat_template.jinja")
_SAFETENSORS = re.compile(r"model(-\d+-of-\d+)?\.safetensors")


class _Meter:
    """Adds up the bytes done over several files or tensors, and reports the sum."""

    def __init__(self, detail: str, total: int) -> None:
        self._detail, self._total = detail, total
        self._done: dict[str, int] = {}
        self._told = 0.0
        _tell(detail=detail, done=0, total=total)

    def __call__(self, name: str, size: int) -> None:
        is_new = name not in self._done
        self._done[name] = size
        done = sum(self._done.values())
        if is_new or done == self._total or time.monotonic() - self._told > 0.2:
            self._told = time.monotonic()
            _tell(detail=self._detail, done=min(done, self._total), total=self._total)


def _tell(**message: object) -> None:
    print(json.dumps(message), flush=True)


def _fetch(store: Store, model: HubModel) -> None:
    folder = store.folder(model)
    folder.mkdir(parents=True, exist_ok=True)
    # Prefer a published GGUF, unless an earlier run has begun to download the safetensors.
    if model.ready_made and not any(folder.glob("*.safetensors*")):
        with suppress(NotOnHub):
            return _download_gguf(store, model, hub.choose(hub.files_of(model.ready_made), model))
    listing = hub.files_of(model.repo)
    try:
        files = hub.choose(listing, model)
    except NotOnHub:
        if model.pattern and not model.is_small:
            raise
        return _download_and_convert(store, model, listing)
    return _download_gguf(store, model, files)


def _download_gguf(store: Store, model: HubModel, files: list[hub.HubFile]) -> None:
    folder, size = store.folder(model), sum(file.size for file in files)
    room.check(model.name, folder, weights_bytes=size, disk_bytes=size)
    meter = _Meter(f"Downloading {model.name}.", size)
    paths = [hub.download(file, folder, meter) for file in files]
    store.mark_weights(model, paths[0])


def _download_and_convert(store: Store, model: HubModel, listing: list[hub.HubFile]) -> None:
    folder, kind = store.folder(model), Kind.Q8_0 if model.is_small else Kind.Q4_0
    parts = _download_source(model, listing, folder, kind)
    size = sum(tensor.size for part in parts for tensor in tensors_in(part))
    meter = _Meter(f"Converting {model.name} for llama.cpp.", size)
    weights = folder / f"{model.name}.gguf"
    convert.to_gguf(parts, weights, kind, meter)
    store.mark_weights(model, weights)
    small_files = [folder / name for name in ("config.json", *_TOKENIZER_FILES)]
    for path in [*parts, *small_files, *folder.glob("*.part")]:
        path.unlink(missing_ok=True)


def _download_source(model: HubModel, listing: list[hub.HubFile], folder: Path, kind: Kind) -> list[Path]:
    """Runs every check that could refuse the model before it starts the large download."""
    parts = [file for file in listing if _SAFETENSORS.fullmatch(file.name)]
    if not parts:
        raise Unconvertible("it has no model.safetensors")
    _download_quietly(listing, ("config.json",), folder)
    config = description.read_config(folder)
    size = sum(part.size for part in parts)
    converted = convert.expected_size(size, kind)
    room.check(model.name, folder, weights_bytes=converted, disk_bytes=size + converted)
    _download_quietly(listing, _TOKENIZER_FILES, folder)
    description.describe(folder, config)
    meter = _Meter(f"Downloading {model.name}.", size)
    return [hub.download(part, folder, meter) for part in parts]


def _download_quietly(listing: list[hub.HubFile], names: tuple[str, ...], folder: Path) -> None:
    for file in listing:
        if file.name in names:
            hub.download(file, folder, lambda name, size: None)


def main(root: str, repo: str, pattern: str) -> int:
    try:
        _fetch(Store(Path(root)), HubModel(repo, pattern))
    except Unconvertible as error:
        advice = "Name a model that has one, often NAME-GGUF."
        _tell(error=f"{repo} has no GGUF file, and cannot be converted: {error}. {advice}", final=False)
    except LocalModelError as error:
        _tell(error=str(error), final=isinstance(error, CannotFetch))
    except OSError as error:
        _tell(error=f"The model could not be saved in {root}: {error.strerror}.", final=False)
    else:
        return 0
    return 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
