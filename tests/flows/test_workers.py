"""No flow can hang or exhaust the server, or keep other users waiting."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from fluksio.flows.engine.pool import NoWorker, Overrun, Pool
from tests.flows.documents import ENDLESS, constant, flow, formula
from tests.support import ROOT, until

linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
QUICK = {"document": constant(1), "inputs": {}}


def running(expression):
    return {"document": flow(formula("fine", "1"), formula("greedy", expression, "fine")), "inputs": {}}


@pytest.fixture
def pool():
    pool = Pool(size=2, per_user=2, wait_seconds=0.05)
    yield pool
    pool.close()


def children(pid):
    found = set()
    for stat in Path("/proc").glob("[0-9]*/stat"):
        if fields(stat.parent.name)[1:2] == [str(pid)]:
            found.add(int(stat.parent.name))
    return found


def fields(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    except OSError:
        return []


def is_gone(pid):
    return fields(pid)[:1] in ([], ["Z"])


@linux
def test_an_endless_flow_is_stopped_and_holds_up_only_its_own_user(pool):
    before = children(os.getpid())
    with ThreadPoolExecutor(1) as threads:
        endless = threads.submit(pool.do, running(ENDLESS), "greedy")
        until(lambda: children(os.getpid()) - before)
        with pytest.raises(NoWorker):
            pool.do(QUICK, "greedy")
        assert pool.do(QUICK, "another")["outputs"] == {"out": 1}
        with pytest.raises(Overrun, match="Node 'greedy' was stopped: a flow may take 2 seconds"):
            endless.result()
    assert pool.do(QUICK, "greedy")["outputs"] == {"out": 1}


@linux
def test_a_flow_that_wants_all_memory_is_stopped(pool):
    with pytest.raises(Overrun, match="Node 'greedy' was stopped: a flow may take 256 MiB"):
        pool.do(running("len(map([1..900000000], #))"), "greedy")
    assert pool.do(QUICK, "greedy")["outputs"] == {"out": 1}


@linux
def test_a_worker_starts_when_needed_is_reused_and_is_replaced_when_it_dies(pool, monkeypatch):
    monkeypatch.setenv("SECRET_KEY", "not-for-workers")
    before = children(os.getpid())
    for user in range(3):
        pool.do(QUICK, user)
    [worker] = children(os.getpid()) - before
    assert b"not-for-workers" not in Path(f"/proc/{worker}/environ").read_bytes()
    os.kill(worker, 9)
    until(lambda: is_gone(worker))
    assert pool.do(QUICK, "anyone")["outputs"] == {"out": 1}


@linux
def test_workers_end_with_a_server_that_is_killed():
    code = (
        f"from fluksio.flows.engine.pool import shared; shared.do({QUICK!r}, 1); print(flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", code], cwd=ROOT, stdin=-1, stdout=-1) as server:
        server.stdout.readline()
        [worker] = children(server.pid)
        server.kill()
    until(lambda: is_gone(worker), what="the worker to end")


def test_a_worker_loads_no_django_and_the_servers_side_no_zen_engine():
    for module, unwanted in [("worker", "django"), ("pool", "zen")]:
        code = f"import sys, fluksio.flows.engine.{module}; sys.exit({unwanted!r} in sys.modules)"
        assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0
