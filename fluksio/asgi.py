"""The whole site as one ASGI application: static files, pages, the API and the websocket."""

import os

from django.conf import settings
from django.core.asgi import get_asgi_application

from ai.asgi import with_assistant
from fluksio.server.middleware import behind_proxy, with_health_check
from fluksio.server.static import StaticFiles

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "fluksio.settings")

application = with_health_check(StaticFiles(with_assistant(get_asgi_application())))
if settings.BEHIND_PROXY:
    application = behind_proxy(application)
