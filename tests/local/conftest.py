import sys
from pathlib import Path

import pytest

from fluksio.local_model.catalog import Store
from tests.local.hub import Hub


@pytest.fixture
def hub(monkeypatch):
    hub = Hub()
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    yield hub
    hub.close()


@pytest.fixture
def store(tmp_path, hub, monkeypatch):
    """A data folder whose llama.cpp is the stand-in, and whose hub is on loopback."""
    if sys.platform == "win32":
        pytest.skip("the tests of the model's process use Unix's signals")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("stand_in")))
    store = Store(tmp_path / "local-model")
    store.root.mkdir()
    return store
