"""Runs downloads and conversions in a child process, so that the server never loads their libraries."""

import json
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import IO

from fluksio.local_model import status
from fluksio.local_model.catalog import HubModel, Store
from fluksio.local_model.children import child_process, exit_reason
from fluksio.local_model.errors import CannotFetch, LocalModelError

_EXTRA = {"huggingface_hub": "huggingface-hub", "gguf": "gguf"}
_IMPORT_ROOT = Path(__file__).parents[2]


def fetch(store: Store, model: HubModel, pause: Callable[[], None], preface: str = "") -> None:
    """Puts `model` into `store`. `pause` is called meanwhile, and may raise to give up."""
    _require_extra()
    arguments = ["-m", "fluksio.local_model.fetch", str(store.root), model.repo, model.pattern]
    log = store.root / "download.log"
    with (
        ThreadPoolExecutor(1) as reader,
        log.open("wb") as errors,
        child_process(arguments, stdout=subprocess.PIPE, stderr=errors, cwd=_IMPORT_ROOT) as child,
    ):
        assert child.stdout is not None
        relaying = reader.submit(_relay_reports, child.stdout, preface)
        while not relaying.done():
            pause()
        relaying.result()
    if not store.weights(model):
        raise LocalModelError(f"The download of {model.name} ended early: {exit_reason(log)}. See {log}.")


def _require_extra() -> None:
    if missing := [package for module, package in _EXTRA.items() if find_spec(module) is None]:
        raise CannotFetch(
            f"Fetching a model needs packages that are not installed: {', '.join(missing)}. "
            "Install fluksio-assistant with its extra, as fluksio-assistant[local]."
        )


def _relay_reports(pipe: IO[bytes], preface: str) -> None:
    with pipe:
        while (line := pipe.readline()).endswith(b"\n"):  # A child that is killed may leave half a line.
            message = json.loads(line)
            if "error" in message:
                raise (CannotFetch if message["final"] else LocalModelError)(message["error"])
            status.report("downloading", message["detail"], message["done"], message["total"], preface)
