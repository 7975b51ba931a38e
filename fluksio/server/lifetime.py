"""From the moment that the loop runs until the last turn is finished or handed over."""

import asyncio
import gc
import logging
import signal
from collections.abc import Callable
from types import FrameType

from ai import conf
from ai.asgi import start_worker, stop_worker
from fluksio.server import middleware

logger = logging.getLogger(__name__)

_NOTICE_SECONDS = 1  # Even an idle process stays this long, so that a balancer sees that it is not ready.


async def until_stopped(on_ready: Callable[[], None]) -> None:
    """SIGTERM gives running turns their grace. Ctrl-C hands them over at once, also in the middle of that."""
    stop, hurry = _receive_signals()
    start_worker()
    gc.collect()
    gc.freeze()  # What was loaded to get here stays, so collections need not walk it and stall the streams.
    gc.set_threshold(10_000)  # Most objects of a request or a round are gone before that many are made.
    on_ready()
    await stop.wait()
    middleware.stopping.set()
    if not hurry.is_set():
        await _close_gently(hurry)
    if hurry.is_set():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # If closing hangs, one more Ctrl-C ends the process.
        await stop_worker(0)
    logger.info("Stopped.")


async def _close_gently(hurry: asyncio.Event) -> None:
    grace = conf.current().shutdown_grace
    logger.info("Stopping. Running turns have %g s to finish.", grace)
    tasks = [asyncio.create_task(_leave(grace)), asyncio.create_task(hurry.wait())]
    done, pending = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in pending:
        task.cancel()
    await asyncio.gather(*done)


async def _leave(grace: float) -> None:
    await asyncio.gather(stop_worker(grace), asyncio.sleep(min(grace, _NOTICE_SECONDS)))


def _receive_signals() -> tuple[asyncio.Event, asyncio.Event]:
    loop, stop, hurry = asyncio.get_running_loop(), asyncio.Event(), asyncio.Event()

    def receive(number: int, frame: FrameType | None) -> None:
        # A second SIGTERM is no reason to hurry: make passes on the one that its process group got too.
        if number != signal.SIGTERM:
            loop.call_soon_threadsafe(hurry.set)
        loop.call_soon_threadsafe(stop.set)

    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
        number = getattr(signal, name, None)
        if number and not (name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN):  # As by nohup.
            signal.signal(number, receive)  # Windows has no `loop.add_signal_handler`.
    return stop, hurry
