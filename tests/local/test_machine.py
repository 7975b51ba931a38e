import os

import pytest

from fluksio.local_model import machine

VERSION_1 = "4:memory:/docker/a\n2:cpu,cpuacct:/docker/a\n"
QUOTA, PERIOD = "cpu,cpuacct/cpu.cfs_quota_us", "cpu,cpuacct/cpu.cfs_period_us"


@pytest.fixture
def limit(tmp_path, monkeypatch):
    """A machine of 16 cores and 8,000 bytes, whose control groups the test writes."""
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    monkeypatch.setattr(machine, "_installed_memory", lambda: 8000)
    monkeypatch.setattr(machine.sys, "platform", "linux")
    monkeypatch.setattr(os, "cpu_count", lambda: 16)

    def limit(files, cores=16):
        monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(cores)), raising=False)
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content)

    return limit


@pytest.mark.parametrize(
    ("files", "cores", "memory"),
    [
        ({}, None, 8000),
        ({"membership": "0::/\n", "cpu.max": "max 100000\n", "memory.max": "max\n"}, None, 8000),
        ({"membership": "0::/\n", "cpu.max": "150000 100000\n", "memory.max": "500\n"}, 2, 500),
        ({"membership": "0::/a/b\n", "a/memory.max": "400\n", "a/b/memory.max": "500\n"}, None, 400),
        ({"membership": VERSION_1, QUOTA: "-1\n", PERIOD: "100000\n"}, None, 8000),
        ({"membership": VERSION_1, QUOTA: "50000\n", PERIOD: "100000\n"}, 1, 8000),
        ({"membership": VERSION_1, "memory/docker/a/memory.limit_in_bytes": "600\n"}, None, 600),
    ],
)
def test_a_containers_limits_count(limit, files, cores, memory):
    limit(files)
    assert (machine.core_limit(), machine.memory_bytes()) == (cores, memory)


def test_affinity_counts_when_it_is_the_tighter_limit(limit):
    limit({"membership": "0::/\n", "cpu.max": "800000 100000\n"}, cores=3)
    assert machine.core_limit() == 3
