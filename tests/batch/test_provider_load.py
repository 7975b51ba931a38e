"""A batch keeps the provider busy, and no more."""

import threading

import pytest

from ai.batch.runner import MOST_FAULTS_IN_A_ROW
from ai.testing import refuses, says
from tests.support import until


def same_prompt(script, count):
    return "\n".join(f"{script.prompt} {number}" for number in range(count))


def test_exactly_as_many_rows_run_at_once_as_were_asked_for(batch, provider):
    together, lock = threading.Barrier(4), threading.Lock()
    running, seen = [], []

    def reply(body):
        with lock:
            running.append(body)
            seen.append(len(running))
        together.wait(30)
        with lock:
            running.pop()
        return says("ok")

    done = batch.file(same_prompt(provider.script(reply), 16)).run("--concurrency", 4)
    assert (done.status, max(seen)) == (0, 4)


def test_one_429_holds_back_every_row_for_as_long_as_it_says(batch, provider):
    limited = provider.script(refuses(429, "slow down", {"Retry-After": "2"}), says("ok"))
    running = provider.script(says("ok", then_wait=1))
    later = [provider.script(says("ok")) for _ in range(3)]
    assert batch.file([limited, running, *later]).run("--concurrency", 2).status == 0
    assert min(script.times[0] for script in later) >= limited.times[0] + 2


@pytest.mark.parametrize(
    "refusal",
    [refuses(401, "Wrong key"), refuses(429, "No credit", code="insufficient_quota")],
    ids=["key", "quota"],
)
def test_a_bad_key_or_an_empty_account_stops_the_batch_at_once(batch, provider, refusal):
    script = provider.script(refusal)
    done = batch.file(same_prompt(script, 500)).run("--concurrency", 2)
    assert done.status == 1 and "Stopped." in done.stderr and "--resume" in done.stderr
    assert len(script.requests) <= 2
    assert done.column("status")[2:] == ["pending"] * 498


def test_a_spent_allowance_stops_the_batch_and_a_larger_one_lets_it_go_on(batch, provider):
    allow = (
        "from ai.models import Allowance\n"
        f"user = User.objects.get(username={batch.user.name!r})\n"
        "Allowance.objects.update_or_create(user=user, defaults=dict(daily_tokens={}))"
    )
    script = provider.script(says("ok", usage=(50, 10)))
    batch.server.shell(allow.format(100))
    done = batch.file(same_prompt(script, 5)).run("--concurrency", 1)
    assert done.column("status") == ["completed"] * 2 + ["pending"] * 3
    assert done.status == 1 and "Stopped." in done.stderr
    batch.server.shell(allow.format(1000))
    assert (batch.run("--resume").status, len(script.requests)) == (0, 5)


def test_a_provider_that_refuses_everything_is_given_up_on(batch, provider):
    script = provider.script(refuses(404, "No such model"))
    done = batch.file(same_prompt(script, 100)).run("--concurrency", 1)
    assert len(script.requests) == MOST_FAULTS_IN_A_ROW and "rows in a row failed" in done.stderr
    assert done.stderr.count("Line ") == 10


def test_a_batch_stops_when_its_user_is_deactivated(batch, provider):
    endless, unstarted = provider.script(says("half", then_wait=100)), provider.script(says("never"))
    process = batch.file([endless, unstarted]).launch("--concurrency", 1)
    until(lambda: endless.requests, 60, "the first row")
    batch.server.shell(f"User.objects.filter(username={batch.user.name!r}).update(is_active=False)")
    done = batch.finish(process)
    assert (done.status, done.column("status")) == (1, ["stopped", "pending"])
    assert "no longer active" in done.stderr and not unstarted.requests
