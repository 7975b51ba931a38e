"""What waits to be sent on one socket or stream."""

import asyncio
from collections.abc import Callable

from ai.core.errors import AssistantError
from ai.identity import Credential
from ai.record.batches import Batch

MAX_UNSENT_BYTES = 1024 * 1024

Item = Batch | bytes
"""A batch, or a frame that is ready as it is."""


class Outbox:
    def __init__(self, credential: Credential, unsent: Callable[[], int]) -> None:
        """`unsent` gives the bytes that the server has taken from us and the reader not from it."""
        self.credential = credential
        self.closed_by: AssistantError | None = None
        self._unsent = unsent
        self._items: list[Item] = []
        self._size = 0
        self._filled = asyncio.Event()

    @property
    def full(self) -> bool:
        """A full outbox is offered nothing. Its watches catch up from the record once the reader does."""
        return self._size + self._unsent() > MAX_UNSENT_BYTES

    @property
    def overflows(self) -> bool:
        """Only answers to commands get it this far."""
        return self._size + self._unsent() > 4 * MAX_UNSENT_BYTES

    def put(self, batch: Batch) -> None:
        self._size += sum(map(len, batch.events))
        last = self._items[-1] if self._items else None
        if (
            isinstance(last, Batch)
            and last.turn == batch.turn
            and last.last + 1 == batch.seq
            and not batch.final
        ):
            last.events.extend(batch.events)  # When the process is busy, pieces share a frame.
        else:
            self._items.append(batch._replace(events=batch.events[:]))
        self._filled.set()

    def put_frame(self, frame: bytes) -> None:
        self._size += len(frame)
        self._items.append(frame)
        self._filled.set()

    def close(self, reason: AssistantError) -> None:
        self.closed_by = self.closed_by or reason
        self._filled.set()

    async def take(self) -> list[Item]:
        """Waits for items. Once the outbox is closed it gives what is left, and then nothing."""
        if not self.closed_by:
            await self._filled.wait()
            self._filled.clear()
        items, self._items, self._size = self._items, [], 0
        return items
