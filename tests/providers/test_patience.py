"""The first piece may take three times as long as the others."""

import asyncio

from ai.testing import Reply, says
from tests.providers.helpers import PROTOCOLS, ask, events

IDLE = 0.4
SILENT_THINKING = {
    "chat": {"choices": [{"delta": {"reasoning_details": [{"type": "reasoning.encrypted", "data": "x"}]}}]},
    "responses": {"type": "response.output_item.done", "output_index": 9, "item": {"type": "reasoning"}},
    "messages": {"type": "content_block_start", "index": 9, "content_block": {"type": "thinking"}},
}


async def ask_all(provider, reply_for):
    """All protocols at once, since these tests must wait."""
    asked = (ask(provider, protocol, reply_for(protocol), idle_timeout=IDLE) for protocol in PROTOCOLS)
    return await asyncio.gather(*asked)


async def test_a_model_may_think_in_silence_for_longer_than_the_idle_timeout(provider):
    def slow(protocol):
        return Reply([*events(SILENT_THINKING[protocol]).writes, 1.3 * IDLE, *says("So.").writes])

    assert [(got.error, got.text) for got in await ask_all(provider, slow)] == [(None, "So.")] * 3


async def test_the_wait_for_the_first_piece_ends_and_later_ones_get_less(provider):
    silent, stalled = await asyncio.gather(
        ask_all(provider, lambda protocol: Reply([*events({"type": "ping"}).writes, 30])),
        ask_all(provider, lambda protocol: says("Half", then_wait=30)),
    )
    assert all("for 1.2 seconds" in str(got.error) for got in silent)
    assert all("for 0.4 seconds" in str(got.error) for got in stalled)
