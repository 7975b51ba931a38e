"""How long streams rest, by a clock that the test sets, and how they go on."""

import asyncio
from types import SimpleNamespace

import pytest

from ai import client
from ai.providers import pacing
from ai.testing import says


@pytest.mark.parametrize(
    ("pieces_a_second", "share_of_core", "rest"),
    [
        (50, 1.0, 0),
        (600, 0.1, 0),
        (1000, 0.2, 0.032),
        (8000, 0.5, 0.064),
        (4000, 0.9, 0.1),
        (10**5, 0.5, 0.1),
    ],
)
def test_only_a_busy_process_rests_and_never_for_long(monkeypatch, pieces_a_second, share_of_core, rest):
    clock = SimpleNamespace(monotonic=lambda: 0.0, process_time=lambda: 0.0)
    monkeypatch.setattr(pacing, "time", clock)
    pacer = pacing.ReadPacer()
    pacer.pieces = pieces_a_second
    clock.monotonic, clock.process_time = lambda: 1.0, lambda: share_of_core
    assert pacer.seconds_to_rest() == pytest.approx(rest)


async def test_every_connection_goes_on_and_a_short_rest_never_waits_for_a_long_one():
    loop, resting = asyncio.get_running_loop(), pacing.Resting()
    async with await loop.create_server(asyncio.Protocol, "127.0.0.1") as server:
        address = server.sockets[0].getsockname()
        slow, closed, *quick = [
            (await loop.create_connection(asyncio.Protocol, *address))[0] for _ in range(40)
        ]
        resting.add(slow, 60)
        for transport in (closed, *quick):
            resting.add(transport, 0.01)
        closed.close()
        assert not any(transport.is_reading() for transport in quick)
        await asyncio.sleep(0.02)
        assert all(transport.is_reading() for transport in quick) and not slow.is_reading()
        for transport in (slow, *quick):
            transport.close()


async def test_a_rest_is_not_the_providers_silence(provider):
    script = provider.script(says("One", " two", " three", gap=0.05))
    stream = client.stream_completion(
        messages=[{"role": "user", "content": script.prompt}],
        tools=None,
        endpoint=client.Endpoint(provider.url, "m"),
        idle_timeout=1,
        rest=lambda: 1.2,
    )
    assert [item async for item in stream][:-1] == ["One", " two", " three"]
