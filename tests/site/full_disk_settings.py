"""SQLite may not grow, which it reports just as it does a full disk."""

from tests.support.site_settings import *  # noqa: F403
from tests.support.site_settings import DATABASES

DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA max_page_count=1"
