"""Two processes on PostgreSQL and Redis: what it costs to watch a turn from the other one.

Set TEST_POSTGRES_URL and TEST_REDIS_URL to servers on this machine. PostgreSQL's data folder must be
readable.
"""

import asyncio
import os
from collections.abc import AsyncIterator
from pathlib import Path

from benchmarks import systems
from benchmarks.chats import Chat, measure, usage
from tests.support import Person, Server
from tests.support.postgres import execute

CHATS = 40
PIECES = 500


class WatchedElsewhere(Chat):
    """Asks at one process and listens at another."""

    def __init__(self, runner: Server, watcher: Server, person: Person) -> None:
        super().__init__(runner.port, person)
        self._watcher = Chat(watcher.port, person)

    async def open(self) -> None:
        await super().open()
        self._watcher.thread = self.thread
        await self._watcher.open()
        await self._watcher.say("watch")

    async def listen(self) -> AsyncIterator[str]:
        await self.say("unwatch")
        async for piece in self._watcher.listen():
            yield piece

    async def close(self) -> None:
        await asyncio.gather(super().close(), self._watcher.close())


def service_pids(database: str) -> dict[str, list[int]]:
    """PostgreSQL's is the parent of its other processes, which `usage` counts with it."""
    ((folder,),) = execute(database, "SHOW data_directory")
    names = {int(path.parent.name): path.read_text().strip() for path in Path("/proc").glob("[0-9]*/comm")}
    return {
        "PostgreSQL": [int(Path(folder, "postmaster.pid").read_text().split()[0])],
        "Redis": [pid for pid, name in names.items() if name == "redis-server"],
    }


def report(what: str, servers: list[Server], chats: list[Chat], pieces: int = PIECES) -> None:
    database = servers[0].env["DATABASE_URL"]
    services = service_pids(database)
    written = "SELECT pg_current_wal_lsn() - '0/0'"
    before, log_before = (
        {name: usage(pids)[0] for name, pids in services.items()},
        execute(database, written)[0][0],
    )
    print(f"{what}\n  {asyncio.run(measure([server.process.pid for server in servers], chats, pieces))}")
    costs = [
        f"{name} {(usage(pids)[0] - before[name]) / len(chats) / pieces * 1e6:.0f} µs"
        for name, pids in services.items()
    ]
    log = (execute(database, written)[0][0] - log_before) / len(chats) / pieces
    print(f"  and for each piece: {', '.join(costs)}, {log:.0f} bytes of write-ahead log", flush=True)


def services() -> dict[str, str] | None:
    database, redis = os.environ.get("TEST_POSTGRES_URL"), os.environ.get("TEST_REDIS_URL")
    if database and redis:
        return {"DATABASE_URL": database, "REDIS_URL": redis}
    print("Not run: set TEST_POSTGRES_URL and TEST_REDIS_URL.")
    return None


def main() -> None:
    if not (env := services()):
        return
    with systems.provider() as port, systems.site(port, **env) as first:
        person, second = first.new_user(), first.another()
        asyncio.run(measure([first.process.pid], [WatchedElsewhere(first, second, person)], 10))  # Warms up.
        report("Watched where they run", [first, second], [Chat(first.port, person) for _ in range(CHATS)])
        report(
            "Watched elsewhere",
            [first, second],
            [WatchedElsewhere(first, second, person) for _ in range(CHATS)],
        )
        second.kill()
        third = first.another(REDIS_URL="")
        report(
            "The same, with no Redis",
            [first, third],
            [WatchedElsewhere(first, third, person) for _ in range(CHATS)],
        )


if __name__ == "__main__":
    main()
