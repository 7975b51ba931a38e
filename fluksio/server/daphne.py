"""Runs Daphne in this process, on uvloop if that is installed."""

import asyncio
import logging
import socket
from collections.abc import Awaitable, Callable
from typing import Any

from fluksio.server import middleware
from fluksio.server.middleware import Application

access_log = logging.getLogger("fluksio.access")
# These paths are logged only when they fail. The chat polls the setup route while a model downloads.
_ROUTINE = (middleware.HEALTH_PATH, "/static/", "/api/v1/ai/setup")


def run(application: Application, listener: socket.socket, lifetime: Callable[[], Awaitable[None]]) -> None:
    """Serves on `listener` until `lifetime` returns, then closes every connection."""
    loop, reactor = _install_reactor()
    from daphne.server import Server

    from fluksio.server.body_limit import LimitedFactory

    server = Server(application, endpoints=["bound"], signal_handlers=False, action_logger=_log_access)
    server.endpoints = []  # Daphne requires an endpoint, but the socket is already bound.

    async def serve() -> None:
        try:
            port = reactor.adoptStreamPort(listener.fileno(), listener.family, LimitedFactory(server))
            port.socket.setblocking(False)
            await lifetime()
        finally:
            # Daphne's clean-up raises on a connection with no application instance, and skips the others.
            for details in server.connections.values():
                details.setdefault("application_instance", serving)
            reactor.callWhenRunning(reactor.callLater, 0, server.stop)

    serving = loop.create_task(serve())
    server.run()
    serving.result()


def _install_reactor() -> tuple[asyncio.AbstractEventLoop, Any]:
    """Call this before importing `daphne.server`, which would install a reactor on asyncio's own loop."""
    from twisted.internet.main import installReactor

    from fluksio.server.reactor import EagerReactor

    loop: asyncio.AbstractEventLoop
    try:
        import uvloop

        loop = uvloop.new_event_loop()
    except ImportError:
        loop = asyncio.SelectorEventLoop()  # Twisted cannot use the default loop of Windows.
    asyncio.set_event_loop(loop)
    reactor = EagerReactor(loop)
    installReactor(reactor)
    return loop, reactor


def _log_access(protocol: str, action: str, details: dict[str, Any]) -> None:
    client = details["client"]
    path = details["path"].partition("?")[0]  # A query may be a link's secret or a search.
    if protocol == "websocket":
        if action != "connecting":
            access_log.info("%s websocket %s %s", client, path, action)
    elif details["status"] >= 400 or not path.startswith(_ROUTINE):
        took = details["time_taken"] * 1000
        access_log.info("%s %s %s %s %.0f ms", client, details["method"], path, details["status"], took)
