"""Twisted's asyncio reactor, with a cheaper way to write."""

import asyncio
from typing import Any

from twisted.internet import tcp
from twisted.internet.asyncioreactor import AsyncioSelectorReactor


class EagerReactor(AsyncioSelectorReactor):
    """Tries each write before asking the loop whether the socket can take it.

    It nearly always can, and to start and stop watching a socket costs more than the write itself.
    Without this, a streamed piece measured 18% more CPU time. It uses the reactor's private fields, so every
    test that starts the site fails if Twisted changes them.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._to_try: set[Any] = set()
        super().__init__(loop)

    def addWriter(self, writer: Any) -> None:
        if not isinstance(writer, tcp.Server):
            super().addWriter(writer)
        elif writer not in self._to_try:
            self._to_try.add(writer)
            self._loop.call_soon(self._try, writer)

    def removeWriter(self, writer: Any) -> None:
        self._to_try.discard(writer)
        if writer in self._writers:
            super().removeWriter(writer)

    def _try(self, writer: Any) -> None:
        if writer in self._to_try:
            self._readOrWrite(writer, False)  # Removes the writer when all is written.
        if writer in self._to_try:
            self._to_try.remove(writer)
            super().addWriter(writer)
