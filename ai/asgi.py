"""Adds the assistant to a host's ASGI application. It can be imported before Django is set up."""

from collections.abc import Awaitable, Callable, MutableMapping
from functools import cache
from typing import Any

from ai.web import lifetime, unsent_bytes

Scope = MutableMapping[str, Any]
Application = Callable[..., Awaitable[None]]


def with_assistant(application: Any) -> Application:
    """Serves the assistant's websocket, and passes everything else on. Make it the outermost wrapper."""
    lifetime.prepare_tools()
    lifetime.start_with_daphne()
    return _WithAssistant(application)


def start_worker() -> None:
    """Starts the worker on the running loop, for a server that will call `stop_worker` itself."""
    from ai.engine import worker

    worker.start()


async def stop_worker(grace: float) -> None:
    """Gives running turns `grace` seconds to finish, and hands the rest to other workers."""
    from ai.engine import worker

    await worker.shutdown(grace)


class _WithAssistant:
    def __init__(self, application: Application) -> None:
        self.application = application

    async def __call__(self, scope: Scope, receive: Any, send: Any) -> None:
        from ai.web.websocket.consumer import AssistantConsumer

        if scope["type"] == "lifespan":
            await lifetime.follow_lifespan(self.application, scope, receive, send)
            return
        lifetime.start()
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
