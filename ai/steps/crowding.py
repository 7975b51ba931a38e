"""How long a stream rests between reads, so that a busy process handles several pieces at a time.

Waking for a read and sending a frame cost far more than the pieces in them. A quiet process never rests.
"""

import time

_BUSY = 1200  # Pieces a second, over all turns.
_REST_PER_RATE = 20e-6
_LONGEST_REST = 0.1  # Seconds.
_BEAT = 0.02  # Rests end on a common beat, so that the process wakes once for many streams.
_WINDOW = 0.2


class Crowding:
    def __init__(self) -> None:
        self.pieces = 0
        self._since, self._rate = time.monotonic(), 0.0

    def rest(self) -> float:
        now = time.monotonic()
        if now - self._since > _WINDOW:
            self._rate, self.pieces, self._since = self.pieces / (now - self._since), 0, now
        if self._rate <= _BUSY:
            return 0
        end = now + min(self._rate * _REST_PER_RATE, _LONGEST_REST)
        return round(end / _BEAT) * _BEAT - now
