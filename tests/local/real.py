"""The real small model, fetched once into a cache that test runs share."""

import os
import subprocess
import sys
import time
from pathlib import Path

import platformdirs

from ai.local.fetch import fetch
from ai.local.sources import SMALL_REPO, HubModel, Store

SMALL = HubModel(SMALL_REPO)
TOOL_TEMPLATE = Path(__file__).with_name("tools.jinja")
CACHE = Store(
    Path(os.environ.get("TEST_MODEL_DIR") or platformdirs.user_cache_dir("fluksio-assistant-tests")).resolve()
)


def fill_cache():
    if not CACHE.holds(SMALL):
        CACHE.root.mkdir(parents=True, exist_ok=True)
        fetch(CACHE, SMALL, lambda: time.sleep(0.1))


def store_in(data_dir):
    """A site's own folder for the model, with the cache's downloads linked into it."""
    store = Store(data_dir / "local-model")
    store.root.mkdir(parents=True)
    for name in ("runtime", "models"):
        (store.root / name).symlink_to(CACHE.root / name, target_is_directory=True)
    return store


def copy_with_template(template, target):
    """The small model with another chat template inside, as AI_LOCAL_MODEL could name it."""
    options = ["--force", "--chat-template", template, CACHE.weights(SMALL), target]
    subprocess.run(
        [sys.executable, "-m", "gguf.scripts.gguf_new_metadata", *options], check=True, capture_output=True
    )
    return target
