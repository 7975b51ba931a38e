"""Adds the assistant to a host's ASGI application. It can be imported before Django is set up."""

from collections.abc import Awaitable, Callable, MutableMapping
from functools import cache
from typing import Any

from ai.web import unsent_bytes

Scope = MutableMapping[str, Any]
Application = Callable[..., Awaitable[None]]


def with_assistant(application: Any) -> Application:
    """Serves the assistant's websocket, and passes everything else on. Make it the outermost wrapper."""
    return _WithAssistant(application)


def start_worker() -> None:
    """Starts the assistant's background work on the running loop. Otherwise the first request does."""
    from ai.engine import worker

    worker.current()


async def stop_worker(grace: float) -> None:
    """Refuses new turns, gives running ones `grace` seconds to finish, and ends the rest."""
    from ai.engine import worker

    await worker.shutdown(grace)


class _WithAssistant:
    def __init__(self, application: Application) -> None:
        self.application = application

    async def __call__(self, scope: Scope, receive: Any, send: Any) -> None:
        from ai.web.websocket.consumer import AssistantConsumer

        start_worker()  # Daphne has no lifespan events.
        scope = {**scope, unsent_bytes.SCOPE_KEY: unsent_bytes.meter(send)}
        if scope["type"] == "websocket" and _within_site(scope) == _socket_path():
            await AssistantConsumer()(scope, receive, send)
        else:
            await self.application(scope, receive, send)


def _within_site(scope: Scope) -> str:
    from django.conf import settings

    prefix = (settings.FORCE_SCRIPT_NAME or scope.get("root_path", "")).rstrip("/")
    return str(scope["path"]).removeprefix(prefix)


@cache
def _socket_path() -> str:
    from django.urls import get_script_prefix, reverse

    return "/" + reverse("ai:socket").removeprefix(get_script_prefix())
