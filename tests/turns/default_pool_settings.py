"""A host with Django's own backend and its default pool, which has four connections."""

from tests.support.site_settings import *  # noqa: F403
from tests.support.site_settings import DATABASES

DATABASES["default"] |= {"ENGINE": "django.db.backends.postgresql", "OPTIONS": {"pool": True}}
