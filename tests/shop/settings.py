"""The flows site with the shop in it, for servers that tests start."""

from tests.support.site_settings import *  # noqa: F403
from tests.support.site_settings import INSTALLED_APPS

INSTALLED_APPS = [*INSTALLED_APPS, "drf_spectacular", "tests.shop"]
ROOT_URLCONF = "tests.shop.urls"
REST_FRAMEWORK = {"DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema"}
AI_TOOLS = ["admin:shop.*", "orders_*"]
AI_ALLOWED_USERS = "staff"
AI_MAX_ROUNDS = 4
