"""Runs downloads and conversions in a child process, so that the server never loads their libraries."""

import json
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

from fluksio.local_model import status
from fluksio.local_model.catalog import HubModel, Store
from fluksio.local_model.children import child_process, exit_reason
from fluksio.local_model.errors import CannotFetch, LocalModelError

_EXTRA = {"huggingface_hub": "huggingface-hub", "gguf": "gguf"}
_IMPORT_ROOT = Path(__file__).parents[2]


def fetch(store: Store, model: HubModel, pause: Callable[[], None], preface: str = "") -> None:
    """Puts `model` into `store`. `pause` is called meanwhile, and may raise to give up."""
    _require_extra()
    command = [sys.executable, "-m", "fluksio.local_model.fetch", str(store.root), model.repo, model.pattern]
    log = store.root / "download.log"
    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    with (
        log.open("wb") as errors,
        child_process(command, stdout=subprocess.PIPE, stderr=errors, cwd=_IMPORT_ROOT) as child,
    ):
        reader = threading.Thread(target=_read, args=[child.stdout, lines], daemon=True)
        reader.start()
        while reader.is_alive() or not lines.empty():
            if lines.empty():
                pause()
            else:
                _handle_report(json.loads(lines.get()), preface)
    if not store.weights(model):
        raise LocalModelError(f"The download of {model.name} ended early: {exit_reason(log)}. See {log}.")


def _require_extra() -> None:
    if missing := [package for module, package in _EXTRA.items() if find_spec(module) is None]:
        raise CannotFetch(
            f"Fetching a model needs packages that are not installed: {', '.join(missing)}. "
            "Install fluksio-assistant with its extra, as fluksio-assistant[local]."
        )


def _read(pipe: IO[bytes], lines: "queue.SimpleQueue[bytes]") -> None:
    with pipe:
        for line in pipe:
            if line.endswith(b"\n"):  # A child that is killed may leave half a line.
                lines.put(line)


def _handle_report(message: dict[str, Any], preface: str) -> None:
    if "error" in message:
        raise (CannotFetch if message["final"] else LocalModelError)(message["error"])
    status.report("downloading", message["detail"], message["done"], message["total"], preface)
