"""An idle timeout that costs a clock reading for each chunk, and not a timer."""

import asyncio
import math
from collections.abc import Callable


class Watchdog:
    """Calls `on_idle` when a time that `allow` gave has run out."""

    def __init__(self, seconds: float, on_idle: Callable[[], None]) -> None:
        self.fired = False
        self._loop = asyncio.get_running_loop()
        self._on_idle = on_idle
        self._deadline = self._loop.time() + seconds
        self._period = seconds
        self._timer = self._loop.call_at(self._deadline, self._check)

    def pause(self) -> None:
        """For while the caller, and not the provider, takes its time."""
        self._deadline = math.inf

    def allow(self, seconds: float) -> None:
        self._deadline = self._loop.time() + seconds
        if seconds < self._period:
            self._period = seconds
            self._timer.cancel()
            self._timer = self._loop.call_at(self._deadline, self._check)

    def cancel(self) -> None:
        self._timer.cancel()

    def _check(self) -> None:
        now = self._loop.time()
        if now < self._deadline:
            self._timer = self._loop.call_at(min(self._deadline, now + self._period), self._check)
        else:
            self.fired = True
            self._on_idle()
