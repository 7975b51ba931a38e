"""The site under servers other than its own `serve`."""

import contextlib
import subprocess
import sys

import httpx
import pytest

from tests.support import Server, until

LARGE_FRAMES = ["--websocket-max-message-size", "16777216", "--websocket-max-frame-size", "16777216"]
COMMANDS = {
    # One sync worker is gunicorn's default, and the hardest case.
    "gunicorn": ["-m", "gunicorn", "--no-control-socket", "--bind", "127.0.0.1:PORT", "tests.servers.wsgi"],
    "uvicorn": ["-m", "uvicorn", "--port", "PORT", "fluksio.asgi:application"],
    "daphne": ["-m", "daphne", "--port", "PORT", *LARGE_FRAMES, "fluksio.asgi:application"],
    "ai_worker": ["manage.py", "ai_worker"],
}


@pytest.fixture(scope="package")
def site(tmp_path_factory, provider_env):
    """Migrated data that no process serves."""
    site = Server(tmp_path_factory.mktemp("servers"), **provider_env, AI_SHUTDOWN_GRACE="2")
    with contextlib.closing(site):
        site.shell("call_command('migrate')")
        yield site


@pytest.fixture
def start(site):
    """`start("gunicorn")` gives a process that is ready. It gets SIGTERM when the test ends."""
    started = []

    def start(name):
        started.append(server := site.sibling())
        command = [sys.executable, *(word.replace("PORT", str(server.port)) for word in COMMANDS[name])]
        with server.log.open("ab") as log:
            server.process = subprocess.Popen(command, cwd=server.cwd, env=server.env, stdout=log, stderr=log)
        until(lambda: _is_ready(server, name), 60, name)
        return server

    yield start
    for server in started:
        server.stop()
    assert not [server.output() for server in started if "Traceback" in server.output()]


def _is_ready(server, name):
    assert server.process.poll() is None, server.output()
    if name == "ai_worker":
        return "The worker is running" in server.output()
    with contextlib.suppress(httpx.TransportError):
        return server.visitor().get("/accounts/login/").is_success
