"""The whole site as one ASGI application: static files, pages, the API and the websocket."""

import os

import django
from django.conf import settings

from ai.asgi import with_assistant
from fluksio.server.handler import Handler
from fluksio.server.middleware import behind_proxy, with_health_check
from fluksio.server.static import StaticFiles

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "fluksio.settings")
django.setup(set_prefix=False)

application = with_health_check(StaticFiles(with_assistant(Handler())))
if settings.BEHIND_PROXY:
    application = behind_proxy(application)
