"""The fast path between processes, on a channel layer that misbehaves."""

import asyncio
from contextlib import suppress

from ai.engine import peers


class DeafOnce:
    """Swallows a cancellation, as Redis's client does when one arrives just as a write ends."""

    async def receive(self, channel):
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        await asyncio.Event().wait()


async def test_one_cancellation_ends_the_wait_whatever_the_layer_does(monkeypatch):
    monkeypatch.setattr(peers, "get_channel_layer", DeafOnce)
    chore = asyncio.create_task(peers.Peers("here").receive())
    await asyncio.sleep(0.05)
    chore.cancel()
    ended, _ = await asyncio.wait([chore], timeout=5)
    assert ended
