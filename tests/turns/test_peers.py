"""The fast path between processes, on a channel layer that misbehaves."""

import asyncio
from contextlib import suppress

from ai.watching import peers
from ai.watching.hub import Hub


class DeafOnce:
    """Swallows a cancellation, as Redis's client does when one arrives just as a write ends."""

    async def receive(self, channel):
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        await asyncio.Event().wait()


async def test_one_cancellation_ends_every_chore_whatever_the_layer_does(monkeypatch):
    monkeypatch.setattr(peers, "get_channel_layer", DeafOnce)
    chores = [asyncio.create_task(chore()) for chore in peers.Peers("here", Hub()).chores()]
    await asyncio.sleep(0.05)
    for chore in chores:
        chore.cancel()
    ended, left = await asyncio.wait(chores, timeout=5)
    assert ended and not left
