"""Downloads a model, reporting in JSON lines. Its arguments are FOLDER REPO PATTERN."""

import json
import re
import sys
import time
from contextlib import suppress
from pathlib import Path

from gguf import GGMLQuantizationType as Kind

from fluksio.local_model import machine
from fluksio.local_model.catalog import HubModel, Store
from fluksio.local_model.errors import CannotFetch, LocalModelError, NotOnHub, Unconvertible
from fluksio.local_model.fetch import convert, hub, metadata

_TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "chat_template.jinja")
_SAFETENSORS = re.compile(r"model(-\d+-of-\d+)?\.safetensors")


class _Progress:
    """Adds up the bytes done over several files or tensors, and reports the sum."""

    def __init__(self, detail: str, total: int) -> None:
        self._detail, self._total = detail, total
        self._done: dict[str, int] = {}
        self._reported_at = 0.0
        _report(detail=detail, done=0, total=total)

    def __call__(self, name: str, size: int) -> None:
        is_new = name not in self._done
        self._done[name] = size
        done = sum(self._done.values())
        if is_new or done == self._total or time.monotonic() - self._reported_at > 0.2:
            self._reported_at = time.monotonic()
            _report(detail=self._detail, done=min(done, self._total), total=self._total)


def _report(**message: object) -> None:
    print(json.dumps(message), flush=True)


def _fetch(store: Store, model: HubModel) -> None:
    folder = store.folder(model)
    folder.mkdir(parents=True, exist_ok=True)
    # Prefer a published GGUF, unless an earlier run has begun to download the safetensors.
    if model.gguf_repo and not any(folder.glob("*.safetensors*")):
        with suppress(NotOnHub):
            return _download_gguf(store, model, hub.choose(hub.files_of(model.gguf_repo), model))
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
    machine.check_capacity(model.name, folder, weights_bytes=size, disk_bytes=size)
    progress = _Progress(f"Downloading {model.name}.", size)
    paths = [hub.download(file, folder, progress) for file in files]
    store.mark_weights(model, paths[0])


def _download_and_convert(store: Store, model: HubModel, listing: list[hub.HubFile]) -> None:
    folder, kind = store.folder(model), Kind.Q8_0 if model.is_small else Kind.Q4_0
    parts = _download_safetensors(model, listing, folder, kind)
    size = sum(tensor.data_range.size for tensor in convert.tensors_in(parts).values())
    progress = _Progress(f"Converting {model.name} for llama.cpp.", size)
    weights = folder / f"{model.name}.gguf"
    convert.to_gguf(parts, weights, kind, progress)
    store.mark_weights(model, weights)
    small_files = [folder / name for name in ("config.json", *_TOKENIZER_FILES)]
    for path in [*parts, *small_files, *folder.glob("*.part")]:
        path.unlink(missing_ok=True)


def _download_safetensors(
    model: HubModel, listing: list[hub.HubFile], folder: Path, kind: Kind
) -> list[Path]:
    """Runs every check that could refuse the model before it starts the large download."""
    parts = [file for file in listing if _SAFETENSORS.fullmatch(file.name)]
    if not parts:
        raise Unconvertible("it has no model.safetensors")
    _download_quietly(listing, ("config.json",), folder)
    config = metadata.read_config(folder)
    size = sum(part.size for part in parts)
    converted = convert.expected_size(size, kind)
    machine.check_capacity(model.name, folder, weights_bytes=converted, disk_bytes=size + converted)
    _download_quietly(listing, _TOKENIZER_FILES, folder)
    metadata.describe(folder, config)
    progress = _Progress(f"Downloading {model.name}.", size)
    return [hub.download(part, folder, progress) for part in parts]


def _download_quietly(listing: list[hub.HubFile], names: tuple[str, ...], folder: Path) -> None:
    for file in listing:
        if file.name in names:
            hub.download(file, folder, lambda name, size: None)


def main(root: str, repo: str, pattern: str) -> int:
    try:
        _fetch(Store(Path(root)), HubModel(repo, pattern))
    except Unconvertible as error:
        advice = "Name a model that has one, often NAME-GGUF."
        _report(error=f"{repo} has no GGUF file, and cannot be converted: {error}. {advice}", final=False)
    except LocalModelError as error:
        _report(error=str(error), final=isinstance(error, CannotFetch))
    except OSError as error:
        _report(error=f"The model could not be saved in {root}: {error.strerror}.", final=False)
    else:
        return 0
    return 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
