"""The fast path between processes, over the channel layer.

A process that has watchers of a turn asks the process that runs it for that thread's batches, so the layer
carries nothing for turns that nobody watches elsewhere. For a turn that has not begun, it leaves its name on
the thread. What the layer loses is read from the record.
"""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Awaitable, Iterable
from contextlib import suppress
from typing import Any

from channels.layers import InMemoryChannelLayer, get_channel_layer

from ai.core.events import Batch

logger = logging.getLogger("ai.turns")

_ASK_EVERY = 2  # Seconds.
_INTEREST_LASTS = 7
_UNASKED_INTEREST_LASTS = 2  # A peer that still watches the thread has asked by then.
_GATHER_FOR = 0.02
_LAYER_PATIENCE = 2
_MOST_WAITING_BATCHES = 5000


class Peers:
    def __init__(self, worker_id: str) -> None:
        layer = get_channel_layer()
        self.layer: Any = None if isinstance(layer, InMemoryChannelLayer) else layer
        self.worker_id = worker_id
        self.interest: dict[str, dict[str, float]] = {}  # By thread: until when each peer wants it.
        self._asked: dict[tuple[str, str], float] = {}  # When we last asked a peer for a thread.
        self._mail: dict[str, dict[str, list[Any]]] = defaultdict(lambda: {"follow": [], "batches": []})
        self._has_mail = asyncio.Event()
        self._is_urgent = asyncio.Event()
        self._failing = False

    def expect(self, thread: str, peers: Iterable[str]) -> None:
        """Before a turn's first batch, for the workers that the thread names."""
        until = time.monotonic() + _UNASKED_INTEREST_LASTS
        for peer in peers:
            if self.layer and peer != self.worker_id:
                wanted = self.interest.setdefault(thread, {})
                wanted[peer] = max(until, wanted.get(peer, 0))

    def offer(self, batch: Batch) -> None:
        for peer in self.interest.get(batch.thread, ()):
            if len(waiting := self._mail[peer]["batches"]) < _MOST_WAITING_BATCHES:
                waiting.append(list(batch))
                self._has_mail.set()
            if batch.seq <= 2:  # A turn's start or its first piece.
                self._is_urgent.set()

    def follow(self, peer: str, thread: str) -> None:
        """Asks another worker for this thread's batches, or reminds it."""
        now = time.monotonic()
        if self.layer and peer != self.worker_id and now - self._asked.get((peer, thread), 0) > _ASK_EVERY:
            self._asked[peer, thread] = now
            self._mail[peer]["follow"].append(thread)
            self._has_mail.set()

    async def send(self) -> None:
        await self._has_mail.wait()
        self._has_mail.clear()
        self._is_urgent.clear()
        for peer in list(self._mail):
            message = {"type": "ai.mail", "from": self.worker_id, **self._mail.pop(peer)}
            await self._on_layer(self.layer.send(f"ai.{peer}", message), _LAYER_PATIENCE)
        with suppress(TimeoutError):
            async with asyncio.timeout(_GATHER_FOR):
                await self._is_urgent.wait()

    async def receive(self) -> list[Batch]:
        """Waits for the next message, and gives the batches in it."""
        message = await self._on_layer(self.layer.receive(f"ai.{self.worker_id}"))
        if message is None:
            await asyncio.sleep(1)
            return []
        for thread in message["follow"]:
            self.interest.setdefault(thread, {})[message["from"]] = time.monotonic() + _INTEREST_LASTS
        return [Batch(*fields) for fields in message["batches"]]

    async def forget_old_interest(self) -> None:
        await asyncio.sleep(_ASK_EVERY)
        now = time.monotonic()
        self._asked = {key: at for key, at in self._asked.items() if now - at < _ASK_EVERY}
        live = {
            thread: {peer: until for peer, until in peers.items() if until > now}
            for thread, peers in self.interest.items()
        }
        self.interest = {thread: peers for thread, peers in live.items() if peers}

    async def _on_layer(self, request: Awaitable[Any], patience: float | None = None) -> Any:
        try:
            async with asyncio.timeout(patience):
                answer = await _surely_cancellable(request)
        except Exception as error:  # Each layer has errors of its own.
            if not self._failing:
                logger.warning(
                    "The channel layer failed (%s); following by the database", type(error).__name__
                )
            self._failing = True
            return None
        self._failing = False
        return answer


async def _surely_cancellable(request: Awaitable[Any]) -> Any:
    """Redis's client can swallow a cancellation, and the process would then never end."""
    task = asyncio.ensure_future(request)
    try:
        return await asyncio.shield(task)
    finally:
        while task.cancel():
            await asyncio.wait([task], timeout=0.05)
