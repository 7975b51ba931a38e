"""Runs Daphne in this process, on uvloop if that is installed."""

import asyncio
import logging
import socket
from collections.abc import Awaitable, Callable
from typing import Any

from fluksio.server import middleware
from fluksio.server.middleware import Application

_LARGEST_FRAME = 16 * 2**20
_LAST_REQUESTS_SECONDS = 3
access_log = logging.getLogger("fluksio.access")
# These paths are logged only when they fail. The chat polls the setup route while a model downloads.
_ROUTINE = (middleware.HEALTH_PATH, "/static/", "/api/v1/ai/setup")


def run(application: Application, listener: socket.socket, lifetime: Callable[[], Awaitable[None]]) -> None:
    """Serves on `listener` until `lifetime` returns, then closes every connection."""
    loop, reactor = _install_reactor()
    from daphne.server import Server

    from fluksio.server.body_limit import LimitedFactory
    from fluksio.server.frames import PlainFrames

    # Daphne drops a socket without a word at its own limit, so that is set well above the assistant's.
    sizes = {"websocket_max_message_size": _LARGEST_FRAME, "websocket_max_frame_size": _LARGEST_FRAME}
    server = Server(
        application, endpoints=["bound"], signal_handlers=False, action_logger=_log_access, **sizes
    )
    server.endpoints = []  # Daphne requires an endpoint, but the socket is already bound.

    async def serve() -> None:
        try:
            server.ws_factory.protocol = PlainFrames
            port = reactor.adoptStreamPort(listener.fileno(), listener.family, LimitedFactory(server))
            port.socket.setblocking(False)
            await lifetime()
            port.stopListening()
            await _finish_requests(server)
            await _cancel_the_rest()
        finally:
            # Daphne's clean-up raises on a connection with no application instance, and skips the others.
            for details in server.connections.values():
                details.setdefault("application_instance", serving)
            reactor.callWhenRunning(reactor.callLater, 0, server.stop)

    serving = loop.create_task(serve())
    server.run()
    serving.result()


async def _finish_requests(server: Any) -> None:
    """A request that was accepted gets its answer, since a balancer cannot safely send it elsewhere."""
    for _ in range(int(_LAST_REQUESTS_SECONDS / 0.05)):
        await asyncio.sleep(0.05)
        answering = (
            each.get("application_instance")
            for each in server.connections.values()
            if "disconnected" not in each
        )
        if all(task is None or task.done() for task in answering):
            return


async def _cancel_the_rest() -> None:
    """Daphne does not wait for what it cancels, and a thread left with an async view blocks the exit."""
    if rest := asyncio.all_tasks() - {asyncio.current_task()}:
        for task in rest:
            task.cancel()
        await asyncio.wait(rest, timeout=1)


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
