"""Slows all of a batch's requests down when the provider refuses one for its rate limit."""

import asyncio
import time
from collections.abc import Callable

FIRST_GAP = 0.05
LONGEST_GAP = 2.0
HALF_LIFE = 5.0


class Pace:
    """After a 429 no request goes out until the provider's time is up. Then they go out spaced apart.

    The gap doubles with each new 429 and fades in quiet times, so it settles near what the provider allows.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._held_until = self._last_request = -float("inf")
        self._gap = 0.0
        self._queue = asyncio.Lock()

    @property
    def held_for(self) -> float:
        return max(0, self._held_until - self._clock())

    @property
    def gap(self) -> float:
        gap: float = self._gap * 0.5 ** (max(0, self._clock() - self._held_until) / HALF_LIFE)
        return gap if gap >= 0.002 else 0

    def slow_down(self, seconds: float) -> None:
        # Requests that were out together are refused together, so they widen the gap only once.
        is_new = not self.held_for
        self._gap = min(max(self.gap * 2, FIRST_GAP), LONGEST_GAP) if is_new else self._gap
        self._held_until = max(self._held_until, self._clock() + seconds)

    async def wait(self) -> None:
        async with self._queue:
            # A loop, because another 429 may move the time on.
            while (pause := max(self.held_for, self._last_request + self.gap - self._clock())) > 0:  # noqa: ASYNC110
                await asyncio.sleep(pause)
            self._last_request = self._clock()
