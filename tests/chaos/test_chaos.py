import pytest

from tests.chaos.run import run


@pytest.mark.timeout(300)
def test_every_promise_holds_under_random_disconnects_stops_approvals_and_kills(tmp_path):
    counts = run(tmp_path, seed=1, turns=48, threads=12, seconds_between_kills=60)
    for what in ("kills", "reconnections", "approved", "denied", "writes", "turns stopped", "retries"):
        assert counts[what], what
