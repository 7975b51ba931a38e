import os

import pytest

from tests.chaos.run import run


@pytest.mark.timeout(300)
def test_every_promise_holds_while_users_meddle_and_processes_die(tmp_path):
    postgres = os.environ.get("DATABASE_URL", "").startswith("postgres")
    counts = run(tmp_path, seed=1, turns=56, threads=12, turns_between_blows=12, postgres=postgres)
    meddling = ("reconnections", "approved", "denied", "turns stopped", "retries", "steers", "queued")
    restarts = ("restarts of Postgres", "restarts of Redis") if postgres else ()
    for what in ("kills", "SIGTERMs", "turns resumed", "writes", *meddling, *restarts):
        assert counts[what], what
