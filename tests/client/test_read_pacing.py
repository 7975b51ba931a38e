"""How long streams rest, by a clock that the test sets."""

from types import SimpleNamespace

import pytest

from ai.providers import transport


def rests(monkeypatch, pieces_a_second, moments):
    clock = SimpleNamespace(monotonic=lambda: 0.0)
    monkeypatch.setattr(transport, "time", clock)
    pacer = transport.ReadPacer()
    pacer.pieces = pieces_a_second
    for now in moments:
        clock.monotonic = lambda now=now: now
        yield pacer.seconds_to_rest()


@pytest.mark.parametrize(("pieces_a_second", "rest"), [(50, 0), (1200, 0), (4000, 0.08), (100_000, 0.1)])
def test_only_a_busy_process_rests_and_never_for_long(monkeypatch, pieces_a_second, rest):
    assert list(rests(monkeypatch, pieces_a_second, [1.0])) == [pytest.approx(rest)]


def test_streams_that_lie_down_close_together_wake_together(monkeypatch):
    assert list(rests(monkeypatch, 4000, [1.0, 1.003, 1.007])) == pytest.approx([0.08, 0.077, 0.073])
