from pathlib import Path

from tests.support.site_settings import *  # noqa: F403
from tests.support.site_settings import DATA_DIR, STORAGES, TEMPLATES

ROOT_URLCONF = "tests.page.host.urls"
AI_BASE_TEMPLATE = "ai/base.html"
TEMPLATES[0]["DIRS"].append(Path(__file__).parent)

X_FRAME_OPTIONS = "DENY"
CSRF_COOKIE_NAME = "host_token"
CSRF_COOKIE_HTTPONLY = True
CSRF_HEADER_NAME = "HTTP_X_HOST_TOKEN"

STATIC_ROOT = DATA_DIR / "collected"
STORAGES["staticfiles"] = {"BACKEND": "django.contrib.staticfiles.storage.ManifestStaticFilesStorage"}
