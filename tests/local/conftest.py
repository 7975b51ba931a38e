import sys
from pathlib import Path

import pytest

from ai.local.sources import Store
from tests.local.hub import Hub


@pytest.fixture
def hub(monkeypatch):
    hub = Hub()
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    yield hub
    hub.close()


@pytest.fixture
def store(tmp_path, hub):
    """A data folder whose llama-server is the stand-in, and whose hub is on loopback."""
    if sys.platform == "win32":
        pytest.skip("the stand-in for llama-server is a script, which Windows cannot run as a program")
    store = Store(tmp_path / "local-model")
    store.program.parent.mkdir(parents=True)
    script = Path(__file__).with_name("stand_in.py")
    store.program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -IS "{script}" "$@"\n')
    store.program.chmod(0o755)
    store.mark_runtime()
    return store
