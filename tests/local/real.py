"""The real small model, fetched once into a cache that test runs share."""

import os
import time
from pathlib import Path

import platformdirs

from fluksio.local_model.catalog import SMALL_REPO, HubModel, Store
from fluksio.local_model.fetching import fetch

SMALL = HubModel(SMALL_REPO)
CACHE = Store(
    Path(os.environ.get("TEST_MODEL_DIR") or platformdirs.user_cache_dir("fluksio-assistant-tests")).resolve()
)


def fill_cache():
    if not CACHE.weights(SMALL):
        CACHE.root.mkdir(parents=True, exist_ok=True)
        fetch(CACHE, SMALL, lambda: time.sleep(0.1))


def store_in(data_dir):
    """A site's own folder for the model, with the cache's downloads linked into it."""
    store = Store(data_dir / "local-model")
    store.root.mkdir(parents=True)
    (store.root / "models").symlink_to(CACHE.root / "models", target_is_directory=True)
    return store
