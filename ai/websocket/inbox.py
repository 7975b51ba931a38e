"""Frames that wait while a command is obeyed. Daphne's own queue for them has no limit."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

MAX_WAITING = 8 * 1024 * 1024
_FRAME_OVERHEAD = 256

Message = dict[str, Any]


class Inbox:
    def __init__(self, receive: Callable[[], Awaitable[Message]], on_overflow: Callable[[], None]) -> None:
        self._queue: asyncio.Queue[Message] = asyncio.Queue()
        self._size = 0
        self._filling = asyncio.create_task(self._fill(receive, on_overflow))

    async def receive(self) -> Message:
        message = await self._queue.get()
        self._size -= _size(message)
        return message

    def close(self) -> None:
        self._filling.cancel()

    async def _fill(self, receive: Callable[[], Awaitable[Message]], on_overflow: Callable[[], None]) -> None:
        while True:
            message = await receive()
            if message["type"] == "websocket.receive" and self._size + _size(message) > MAX_WAITING:
                on_overflow()
                continue
            self._size += _size(message)
            self._queue.put_nowait(message)
            if message["type"] == "websocket.disconnect":
                return


def _size(message: Message) -> int:
    return len(message.get("text") or message.get("bytes") or "") + _FRAME_OVERHEAD
