"""One run of llama.cpp's server, on loopback and behind a key of its own."""

import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx

from ai.local.children import last_complaint, tethered
from ai.local.errors import LocalModelError
from ai.local.sources import Source, Store

_LOAD_SECONDS = 600
_CONTEXT_TOKENS = 16_384
_SMALL_CONTEXT_TOKENS = 4_096
# The site's environment holds secrets, and LLAMA_ARG_* there could open the server up.
_INHERITED = ("PATH", "HOME", "TMPDIR", "TEMP", "TMP", "SYSTEMROOT", "USERPROFILE", "LOCALAPPDATA")


@dataclass(frozen=True)
class ModelServer:
    api_base: str
    key: str = field(repr=False)
    context_tokens: int
    takes_tools: bool
    process: "subprocess.Popen[bytes]"


@contextmanager
def serving(store: Store, model: Source, pause: Callable[[], None]) -> Iterator[ModelServer]:
    """Yields once the model answers. `pause` is called between looks, and may raise to give up."""
    port, key = _free_port(), secrets.token_urlsafe(32)
    command, env = _command(store, model, port), _environment(store, key)
    with (
        store.log.open("wb") as log,
        tethered(command, stdout=log, stderr=log, cwd=store.root, env=env) as process,
    ):
        address = f"http://127.0.0.1:{port}"
        deadline = time.monotonic() + _LOAD_SECONDS
        with httpx.Client(headers={"Authorization": f"Bearer {key}"}, trust_env=False, timeout=2) as http:
            while (properties := _properties(http, address)) is None:
                _check_loading(process, model, store.log, deadline)
                pause()
        yield ModelServer(
            api_base=f"{address}/v1",
            key=key,
            context_tokens=properties["default_generation_settings"]["n_ctx"],
            # A template without tools makes the server drop them silently.
            takes_tools=bool(properties.get("chat_template_caps", {}).get("supports_tools")),
            process=process,
        )


def _properties(http: httpx.Client, address: str) -> dict[str, Any] | None:
    try:
        properties: dict[str, Any] = http.get(f"{address}/props").raise_for_status().json()
    except (httpx.HTTPError, ValueError):
        return None
    return properties


def _check_loading(process: "subprocess.Popen[bytes]", model: Source, log: Path, deadline: float) -> None:
    if process.poll() is not None:
        raise LocalModelError(f"{model.name} did not start: {last_complaint(log)}. See {log}.")
    if time.monotonic() > deadline:
        raise LocalModelError(f"{model.name} did not load in {_LOAD_SECONDS // 60} minutes. See {log}.")


def _command(store: Store, model: Source, port: int) -> list[str]:
    options = {
        "--model": store.weights(model),
        "--alias": model.name,
        "--host": "127.0.0.1",
        "--port": port,
        "--ctx-size": _SMALL_CONTEXT_TOKENS if model.is_small else _CONTEXT_TOKENS,
        "--parallel": 1,
        "--threads": _threads(),
        "--cache-ram": 512,  # MiB of earlier prompts; it would keep up to 8 GiB.
        "--reasoning": "off",  # On a CPU, thinking puts minutes before the first word.
    }
    pairs = [str(part) for pair in options.items() for part in pair]
    return [str(store.program), *pairs, "--jinja", "--offline", "--no-ui", "--no-slots"]


def _threads() -> int:
    """llama.cpp's own count (-1) ignores a container's share of the cores, and then crawls."""
    if sys.platform == "linux" and (allowed := len(os.sched_getaffinity(0))) != os.cpu_count():
        return allowed
    return -1


def _environment(store: Store, key: str) -> dict[str, str]:
    env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    # Windows finds the runtime's libraries by PATH.
    env["PATH"] = os.pathsep.join([str(store.program.parent), str(store.runtime), env.get("PATH", "")])
    # Other users can read a command line, but not an environment.
    env["LLAMA_API_KEY"] = key
    return env


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
