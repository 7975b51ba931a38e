"""Starts the worker with a host's ASGI server, and lets it hand its turns over before the server ends.

It can be imported before Django is set up.
"""

import asyncio
import signal
import sys
import threading
from types import FrameType
from typing import Any

from django.apps import apps

_leaving: set[asyncio.Task[None]] = set()


def start() -> None:
    from ai.engine import worker

    if worker.start() and threading.current_thread() is threading.main_thread():
        for number in (signal.SIGTERM, signal.SIGINT):
            _leave_before(number)


def prepare_tools() -> None:
    """Describing a large API takes seconds. They pass before the server listens, so that no turn waits."""
    if apps.ready:
        from ai.tools import registry

        registry.prepare(wait=True)


def start_with_daphne() -> None:
    """Daphne has no lifespan events. Without this, a restart would resume no turn until a request came."""
    if "daphne.server" in sys.modules:
        reactor: Any = sys.modules["twisted.internet.reactor"]
        reactor.callWhenRunning(reactor.callLater, 0, start)


async def follow_lifespan(application: Any, scope: Any, receive: Any, send: Any) -> None:
    """Passes the events on to the host's application, and answers them itself if that takes none."""
    from ai.engine import worker

    taken = []

    async def next_event() -> Any:
        taken.append(event := await receive())
        if event["type"] == "lifespan.startup":
            start()
        else:
            await worker.shutdown(0)
        return event

    try:
        await application(scope, next_event, send)
    except Exception:  # Django and Channels refuse this kind of scope.
        if taken:
            raise
    for _ in range(0 if taken else 2):
        await send({"type": f"{(await next_event())['type']}.complete"})


def _leave_before(number: signal.Signals) -> None:
    """Holds the signal back from the server until the worker is done.

    Daphne would cancel everything at once, and uvicorn would wait for open event streams without end.
    """
    from ai import conf
    from ai.engine import worker

    loop, servers_own = asyncio.get_running_loop(), signal.getsignal(number)

    def pass_on(*_: object) -> None:
        signal.signal(number, servers_own)
        signal.raise_signal(number)

    def leave() -> None:
        grace = conf.current().shutdown_grace if number == signal.SIGTERM else 0
        _leaving.add(task := loop.create_task(worker.shutdown(grace)))
        task.add_done_callback(pass_on)

    def receive(_: int, frame: FrameType | None) -> None:
        if loop.is_running() and not (_leaving and number == signal.SIGINT):
            loop.call_soon_threadsafe(leave)
        else:
            pass_on()

    if servers_own is not None:  # None is a handler that was not set from Python, and cannot be put back.
        signal.signal(number, receive)
