"""Starts flow workers when needed, reuses them, and shares them fairly between users."""

import atexit
import json
import os
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from . import limits

# A flow worker inherits only what Python needs to start, and so none of the site's secrets.
_INHERITED = ("PATH", "PYTHON", "LD_LIBRARY_PATH", "HOME", "APPDATA", "SYSTEMROOT")
_IMPORT_ROOT = Path(__file__).parents[3]
_OUT_OF_TIME = 1  # The exit status that faulthandler gives.


class NoWorker(Exception):
    """No worker came free in time."""


class Overrun(Exception):
    """The job ran out of time or memory, which ended its worker. `node` is the node it had reached."""

    def __init__(self, node: str, out_of_time: bool) -> None:
        self.node = node
        spent = (
            f"{limits.SECONDS} seconds" if out_of_time else f"{limits.MEMORY_BYTES // 2**20} MiB of memory"
        )
        location = f"Node {node!r}" if node else "The flow"
        super().__init__(f"{location} was stopped: a flow may take {spent}. Give it less to do.")


class _Worker:
    def __init__(self) -> None:
        inherited = {name: value for name, value in os.environ.items() if name.startswith(_INHERITED)}
        self._process = subprocess.Popen(
            [sys.executable, "-m", "fluksio.flows.engine.worker"],
            cwd=_IMPORT_ROOT,
            # glibc would set aside 64 MiB of the worker's address space for the watchdog's thread.
            env=inherited | {"TZ": "UTC", "MALLOC_ARENA_MAX": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        assert self._process.stdin and self._process.stdout
        self._jobs, self._answers = self._process.stdin, self._process.stdout
        if not self._answers.readline():
            self.close()
            raise RuntimeError(
                "A flow worker did not start. `python -m fluksio.flows.engine.worker` says why."
            )

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def do(self, job: dict[str, Any]) -> dict[str, Any]:
        with suppress(OSError):  # If the worker has died, the read below finds the end of its output.
            self._jobs.write(json.dumps(job).encode() + b"\n")
            self._jobs.flush()
        node = ""
        while (line := self._answers.readline()).endswith(b"\n"):
            answer: dict[str, Any] = json.loads(line)
            if "bug" in answer:
                raise RuntimeError(f"A flow worker failed:\n{answer['bug']}")
            if "reached" not in answer:
                return answer
            node = answer["reached"]
        raise Overrun(node, out_of_time=self._process.wait() == _OUT_OF_TIME)

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()  # This closes the pipes and waits.


class Pool:
    def __init__(self, size: int, per_user: int, wait_seconds: float) -> None:
        self._size, self._per_user, self._wait_seconds = size, per_user, wait_seconds
        self._changed = threading.Condition()
        self._idle: list[_Worker] = []
        self._busy: Counter[Hashable] = Counter()

    def do(self, job: dict[str, Any], user: Hashable) -> dict[str, Any]:
        """Blocks until the job is done. Raises NoWorker or Overrun."""
        with self._slot_for(user):
            worker = self._idle_worker() or _Worker()
            try:
                answer = worker.do(job)
            except BaseException:
                worker.close()
                raise
            with self._changed:
                self._idle.append(worker)
            return answer

    def close(self) -> None:
        while worker := self._idle_worker():
            worker.close()

    @contextmanager
    def _slot_for(self, user: Hashable) -> Iterator[None]:
        def has_room() -> bool:
            # The last free worker is reserved for a user who has no job running.
            free = self._size - self._busy.total()
            return free > (1 if self._busy[user] else 0) and self._busy[user] < self._per_user

        with self._changed:
            if not self._changed.wait_for(has_room, self._wait_seconds):
                raise NoWorker
            self._busy += Counter([user])
        try:
            yield
        finally:
            with self._changed:
                self._busy -= Counter([user])
                self._changed.notify_all()

    def _idle_worker(self) -> _Worker | None:
        with self._changed:
            while self._idle:
                worker = self._idle.pop()
                if worker.is_alive():
                    return worker
                worker.close()
        return None


shared = Pool(limits.WORKERS, limits.WORKERS_PER_USER, limits.WAIT_SECONDS)
atexit.register(shared.close)
