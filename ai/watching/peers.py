"""The fast path between processes, over the channel layer.

A process that has watchers of a turn asks the process that runs it for that thread's batches, so the layer
carries nothing for turns that nobody watches elsewhere. Whatever it loses, the record makes good.
"""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import Any

from channels.layers import InMemoryChannelLayer, get_channel_layer

from ai.record.batches import Batch
from ai.watching.hub import Hub, Watch

logger = logging.getLogger("ai.turns")

_ASK_EVERY = 2  # Seconds.
_INTEREST_LASTS = 7
_GATHER_FOR = 0.02
_LAYER_PATIENCE = 2
_MOST_WAITING_BATCHES = 5000


class Peers:
    def __init__(self, runner: str, hub: Hub) -> None:
        layer = get_channel_layer()
        self._layer: Any = None if isinstance(layer, InMemoryChannelLayer) else layer
        self._runner, self._hub = runner, hub
        self._interest: dict[str, dict[str, float]] = {}  # By thread: until when each peer wants it.
        self._asked: dict[tuple[str, str], float] = {}  # When we last asked a peer for a thread.
        self._mail: dict[str, dict[str, list[Any]]] = defaultdict(lambda: {"follow": [], "batches": []})
        self._has_mail = asyncio.Event()
        self._failing = False

    def chores(self) -> list[Callable[[], Awaitable[None]]]:
        return [self._receive, self._send, self._forget] if self._layer else []

    def offer(self, batch: Batch) -> None:
        for peer in self._interest.get(batch.thread, ()):
            if len(waiting := self._mail[peer]["batches"]) < _MOST_WAITING_BATCHES:
                waiting.append(list(batch))
                self._has_mail.set()

    def follow(self, watches: list[Watch]) -> None:
        now = time.monotonic()
        for watch in watches if self._layer else ():
            if (
                watch.runner != self._runner
                and now - self._asked.get((watch.runner, watch.thread), 0) > _ASK_EVERY
            ):
                self._asked[watch.runner, watch.thread] = now
                self._mail[watch.runner]["follow"].append(watch.thread)
                self._has_mail.set()

    async def _send(self) -> None:
        await self._has_mail.wait()
        self._has_mail.clear()
        for peer in list(self._mail):
            message = {"type": "ai.mail", "from": self._runner, **self._mail.pop(peer)}
            await self._on_layer(self._layer.send(f"ai.{peer}", message), _LAYER_PATIENCE)
        await asyncio.sleep(_GATHER_FOR)

    async def _receive(self) -> None:
        message = await self._on_layer(self._layer.receive(f"ai.{self._runner}"))
        if message is None:
            await asyncio.sleep(1)
            return
        for thread in message["follow"]:
            self._interest.setdefault(thread, {})[message["from"]] = time.monotonic() + _INTEREST_LASTS
        for fields in message["batches"]:
            self._hub.offer(Batch(*fields))

    async def _forget(self) -> None:
        await asyncio.sleep(_ASK_EVERY)
        now = time.monotonic()
        self._asked = {key: at for key, at in self._asked.items() if now - at < _ASK_EVERY}
        live = {
            thread: {peer: until for peer, until in peers.items() if until > now}
            for thread, peers in self._interest.items()
        }
        self._interest = {thread: peers for thread, peers in live.items() if peers}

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
