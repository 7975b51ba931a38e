"""Starts llama.cpp's server on loopback, protected by a new random API key."""

import json
import os
import secrets
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import httpx

from fluksio.local_model import machine
from fluksio.local_model.catalog import LocalModel, Store
from fluksio.local_model.children import child_process, exit_reason
from fluksio.local_model.errors import LocalModelError

_LOAD_SECONDS = 600
_SCRIPT = ("-P", str(Path(__file__).with_name("llama.py")))
_SMOLLM3_TEMPLATE = Path(__file__).with_name("smollm3.jinja")
# Pass on only what Python needs. The rest holds secrets, and LLAMA_* variables could expose the server.
_INHERITED = (
    *("PATH", "HOME", "TMPDIR", "LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE"),
    *("TEMP", "TMP", "SYSTEMROOT", "USERPROFILE", "APPDATA", "LOCALAPPDATA"),
)


@dataclass(frozen=True)
class ModelServer:
    api_base: str
    key: str = field(repr=False)
    context_tokens: int
    process: "subprocess.Popen[bytes]"


def check_runtime(store: Store, pause: Callable[[], None]) -> None:
    """Raises if llama.cpp cannot run on this machine, so that no model is downloaded in vain."""
    with _llama(store) as process:
        while process.poll() is None:
            pause()
    if process.returncode:
        raise LocalModelError(f"llama.cpp cannot run here: {exit_reason(store.log)}.")


@contextmanager
def serving(store: Store, model: LocalModel, pause: Callable[[], None]) -> Iterator[ModelServer]:
    """Yields once the model answers. `pause` is called between polls, and may raise to give up."""
    port, key = _free_port(), secrets.token_urlsafe(32)
    with _llama(store, json.dumps(_options(store, model, port)), key=key) as process:
        address = f"http://127.0.0.1:{port}"
        deadline = time.monotonic() + _LOAD_SECONDS
        with httpx.Client(headers={"Authorization": f"Bearer {key}"}, trust_env=False, timeout=2) as http:
            while (context_tokens := _context_tokens(http, address)) is None:
                _check_loading(process, model, store.log, deadline)
                pause()
        yield ModelServer(f"{address}/v1", key, context_tokens, process)


def _context_tokens(http: httpx.Client, address: str) -> int | None:
    """Returns None until the model has loaded."""
    with suppress(httpx.HTTPError, ValueError):
        properties = http.get(f"{address}/props").raise_for_status().json()
        return int(properties["default_generation_settings"]["n_ctx"])
    return None


def _check_loading(process: "subprocess.Popen[bytes]", model: LocalModel, log: Path, deadline: float) -> None:
    if process.poll() is not None:
        raise LocalModelError(f"{model.name} did not start: {exit_reason(log)}. See {log}.")
    if time.monotonic() > deadline:
        raise LocalModelError(f"{model.name} did not load in {_LOAD_SECONDS // 60} minutes. See {log}.")


@contextmanager
def _llama(store: Store, *arguments: str, key: str = "") -> Iterator["subprocess.Popen[bytes]"]:
    env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    env["LLAMA_API_KEY"] = key  # Other users can read a command line, but not an environment.
    # Long spin-waits make OpenMP very slow on a busy machine. A short spin still avoids most wake-ups.
    env |= {"OMP_WAIT_POLICY": "PASSIVE", "GOMP_SPINCOUNT": "3000"}
    with (
        store.log.open("wb") as log,
        child_process([*_SCRIPT, *arguments], stdout=log, stderr=log, cwd=store.root, env=env) as process,
    ):
        yield process


def _options(store: Store, model: LocalModel, port: int) -> dict[str, object]:
    weights = store.weights(model)
    if weights is None:
        raise LocalModelError(f"The file of {model.name} is gone. The next start fetches it anew.")
    architecture = _architecture(weights)
    return {
        "weights": str(weights),
        "name": model.name,
        "port": port,
        "context_tokens": model.context_tokens,
        # llama.cpp's default (-1) ignores a container's CPU limit and starts too many threads.
        "threads": machine.core_limit() or -1,
        "template": _SMOLLM3_TEMPLATE.read_text(encoding="utf-8") if architecture == b"smollm3" else "",
        # If llama.cpp parses thinking, it lets Granite think before a constrained answer.
        "parses_thinking": architecture != b"granite",
    }


def _architecture(weights: Path) -> bytes:
    with weights.open("rb") as file:
        rest = file.read(4096).partition(b"general.architecture")[2]
    # The key is followed by a type of 4 bytes, a length of 8, and the value.
    return rest[12 : 12 + int.from_bytes(rest[4:12], "little")]


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
