"""The site's settings for pytest's own process, kept apart from the developer's data and .env."""

import atexit
import os
import shutil
import tempfile

_data_dir = tempfile.mkdtemp(prefix="fluksio-tests-")
atexit.register(shutil.rmtree, _data_dir, ignore_errors=True)
for _name in [name for name in os.environ if name.startswith("AI_")]:
    del os.environ[_name]
os.environ.update(DATA_DIR=_data_dir, ENV_FILE=os.devnull)

from fluksio.settings import *  # noqa: E402, F403
from fluksio.settings import DATA_DIR, DATABASES, INSTALLED_APPS  # noqa: E402

INSTALLED_APPS = [*INSTALLED_APPS, "tests.shop"]
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "testserver"]
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    # A file, since a database in memory locks differently.
    DATABASES["default"]["TEST"] = {"NAME": DATA_DIR / "test.sqlite3"}
