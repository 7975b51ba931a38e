"""The servers that are compared, each as its own process on loopback."""

import contextlib
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.chats import ChainlitChat, Chat
from tests.support import Server, free_port, until

CHAINLIT = "chainlit==2.12.*"
_CHAINLIT_APP = """
import chainlit as cl
from openai import AsyncOpenAI

client = AsyncOpenAI()

@cl.on_message
async def answer(message):
    reply = cl.Message(content="")
    asked = [{"role": "user", "content": message.content}]
    async for part in await client.chat.completions.create(model="m", messages=asked, stream=True):
        if token := part.choices[0].delta.content:
            await reply.stream_token(token)
    await reply.update()
"""


class System(NamedTuple):
    pid: int
    new_chat: Callable[[], Chat]


@contextlib.contextmanager
def provider() -> Iterator[int]:
    port = free_port()
    with _running([sys.executable, "-m", "benchmarks.stand_ins", port], port):
        yield port


@contextlib.contextmanager
def site(provider_port: int, **env: str) -> Iterator[Server]:
    """`manage.py serve` with its default settings, but for the limits on one user's turns."""
    env |= {"AI_API_BASE": f"http://127.0.0.1:{provider_port}/v1", "AI_MODEL": "m"}
    with tempfile.TemporaryDirectory() as folder, Server(folder, **env) as server:
        yield server


@contextlib.contextmanager
def product(provider_port: int) -> Iterator[System]:
    with site(provider_port) as server:
        person = server.new_user()
        yield System(server.process.pid, lambda: Chat(server.port, person))


@contextlib.contextmanager
def floor(provider_port: int) -> Iterator[System]:
    port = free_port()
    with _running([sys.executable, "-m", "benchmarks.stand_ins", port, provider_port], port) as pid:
        yield System(pid, lambda: Chat(port))


@contextlib.contextmanager
def chainlit(provider_port: int) -> Iterator[System]:
    program, port = installed("chainlit", [CHAINLIT, "openai"]) / "chainlit", free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "app.py").write_text(_CHAINLIT_APP)
        env = {"HOME": folder, "DO_NOT_TRACK": "1", "OTEL_SDK_DISABLED": "true", "OPENAI_API_KEY": "none"}
        env["OPENAI_BASE_URL"] = f"http://127.0.0.1:{provider_port}/v1"
        command = [program, "run", "app.py", "--headless", "--host", "127.0.0.1", "--port", port]
        with _running(command, port, cwd=folder, env=env) as pid:
            yield System(pid, lambda: ChainlitChat(port))


def installed(peer: str, requirements: list[str]) -> Path:
    """The programs of an environment for this peer alone, which is kept for the next run."""
    home = Path(tempfile.gettempdir()) / f"fluksio-benchmark-{peer}"
    if not (done := home / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", *requirements], check=True)
        done.touch()
    return home / "bin"


@contextlib.contextmanager
def _running(command: list[Any], port: int, **options: Any) -> Iterator[int]:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([str(word) for word in command], **quiet, **options) as process:
        try:
            until(lambda: _listening(port), 60, f"{command[0]} to listen")
            yield process.pid
        finally:
            process.kill()


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
