"""Lets a busy process read its streams together, and several pieces at a time.

Waking for a read and sending a frame cost far more than the pieces in them. A quiet process never rests.
"""

import asyncio
import time

_BUSY_RATE = 600  # Pieces a second, over all of this process's streams.
_REST_PER_RATE = 8e-6
_SHORTEST_REST, _LONGEST_REST = 0.032, 0.1  # Seconds.
_FULL = 0.8  # Of one core.
_WINDOW = 0.2
_GROUP = 12


class ReadPacer:
    """Says how long a stream rests between reads, by how busy the process is."""

    def __init__(self) -> None:
        self.pieces = 0
        self._since, self._cpu_then, self._rest = time.monotonic(), time.process_time(), 0.0

    def seconds_to_rest(self) -> float:
        now = time.monotonic()
        if (passed := now - self._since) > _WINDOW:
            cpu = time.process_time()
            self._rest = _rest_for(self.pieces / passed, (cpu - self._cpu_then) / passed)
            self.pieces, self._since, self._cpu_then = 0, now, cpu
        return self._rest


def _rest_for(rate: float, share_of_core: float) -> float:
    if rate <= _BUSY_RATE:
        return 0
    if share_of_core > _FULL:  # Many turns are starting, or tools are at work, and they need the time.
        return _LONGEST_REST
    return min(max(rate * _REST_PER_RATE, _SHORTEST_REST), _LONGEST_REST)


read_pacer = ReadPacer()


class Resting:
    """One event loop's connections that are not being read.

    They go on in groups, so that the loop seldom wakes. A group's frames all leave once its last stream has
    been read, so a large group would add to their delay.
    """

    def __init__(self) -> None:
        self._group: list[asyncio.Transport] = []
        self._until = 0.0

    def add(self, transport: asyncio.Transport, seconds: float) -> None:
        if not transport.is_reading():
            return
        transport.pause_reading()
        until = time.monotonic() + seconds
        if not 0 < len(self._group) < _GROUP or until < self._until:
            self._group, self._until = [], until
            asyncio.get_running_loop().call_later(seconds, _wake, self._group)
        self._group.append(transport)


def _wake(group: list[asyncio.Transport]) -> None:
    while group:
        if not (transport := group.pop()).is_closing():
            transport.resume_reading()
