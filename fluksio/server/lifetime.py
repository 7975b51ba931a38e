"""From the moment that the loop runs until the last turn is closed."""

import asyncio
import logging
import signal
from collections.abc import Callable

from ai import conf, turns
from fluksio.server import health

logger = logging.getLogger(__name__)

# Lets the closing events of the last turns reach their watchers before the connections go.
FLUSH_SECONDS = 0.2


async def until_stopped(on_ready: Callable[[], None]) -> None:
    """SIGTERM gives running turns their grace. Ctrl-C, or a second signal, closes them at once."""
    signals = _receive_signals()
    turns.begin()
    on_ready()
    grace = conf.current().shutdown_grace if await signals.get() == signal.SIGTERM else 0
    health.stopping.set()
    logger.info("Stopping. Running turns have %g s to finish.", grace) if grace else logger.info("Stopping.")
    closing = asyncio.create_task(turns.shutdown(grace))
    hurry = asyncio.create_task(signals.get())
    await asyncio.wait([closing, hurry], return_when=asyncio.FIRST_COMPLETED)
    hurry.cancel()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # If closing hangs, one more Ctrl-C ends the process.
    if not closing.done():
        closing.cancel()
        closing = asyncio.create_task(turns.shutdown(0))
    await closing
    await asyncio.sleep(FLUSH_SECONDS)


def _receive_signals() -> asyncio.Queue[int]:
    loop = asyncio.get_running_loop()
    received: asyncio.Queue[int] = asyncio.Queue()
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
        number = getattr(signal, name, None)
        if number is None or (name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN):  # nohup
            continue
        # Windows has no `loop.add_signal_handler`.
        signal.signal(number, lambda number, frame: loop.call_soon_threadsafe(received.put_nowait, number))
    return received
