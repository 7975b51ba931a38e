"""Idle sockets, thousands of turns, and bad neighbours."""

import asyncio
import contextlib
import resource
import sqlite3
import time
from collections.abc import Awaitable, Callable

from benchmarks import systems
from benchmarks.chats import STARTS_SPREAD_OVER, Chat, Figures, measure, usage
from tests.support import Person
from tests.turns.conftest import SLOW_TOOLS

IDLE_SOCKETS = 2000
IDLE_SECONDS = 30
TURNS = 5000
_IDLE_PEOPLE = """
from ai.models import Thread, Token
user = User.objects.get(username={name!r})
for thread in Thread.objects.bulk_create(Thread(owner=user) for _ in range({count})):
    print(thread.pk, Token.objects.issue(user)[1])
"""


async def live_chats(person: Person, meanwhile: Callable[[], Awaitable[object]] | None = None) -> Figures:
    chats = [Chat(person.server.port, person) for _ in range(40)]
    return await measure([person.server.process.pid], chats, 300, meanwhile)


async def idle_sockets(person: Person) -> None:
    """Each has a token and a thread of its own, as the tabs of different people would."""
    server, pids = person.server, [person.server.process.pid]
    _, memory_before = usage(pids)
    idle = []
    for line in server.shell(_IDLE_PEOPLE.format(name=person.name, count=IDLE_SOCKETS)).splitlines():
        thread, token = line.split()
        idle.append(chat := Chat(server.port, Person(server, person.name, token), thread))
        await chat.open()
        await chat.say("watch")
    await asyncio.sleep(2)
    cpu_before, memory = usage(pids)
    await asyncio.sleep(IDLE_SECONDS)
    share = (usage(pids)[0] - cpu_before) / IDLE_SECONDS
    each = (memory - memory_before) * 1024 / IDLE_SOCKETS
    print(f"{IDLE_SOCKETS} idle sockets: {each:.0f} KiB each, {share:.1%} of a core together")
    print(f"{'Beside them':24}{await live_chats(person)}")
    await asyncio.gather(*(chat.close() for chat in idle))


async def bad_neighbours(person: Person) -> None:
    async def ask(message: str) -> None:
        await asyncio.sleep(STARTS_SPREAD_OVER + 0.5)
        await asyncio.to_thread(person.ask, message)

    def hold_the_lock() -> None:
        time.sleep(STARTS_SPREAD_OVER + 0.5)
        with contextlib.closing(sqlite3.connect(next(person.server.data.glob("*.sqlite3")))) as holder:
            holder.execute("BEGIN IMMEDIATE")
            time.sleep(3)

    neighbours: dict[str, Callable[[], Awaitable[object]]] = {
        "A tool of 5 s": lambda: ask("pieces=0"),
        "A database locked 3 s": lambda: asyncio.to_thread(hold_the_lock),
        "The largest paste": lambda: ask(f"{'流' * 199_000} pieces=1"),
    }
    for what, neighbour in neighbours.items():
        print(f"{what:24}{await live_chats(person, neighbour)}")


async def thousands_of_turns(person: Person) -> None:
    async def ten_turns() -> None:
        chat = Chat(person.server.port, person)
        await chat.open()
        for _ in range(10):
            assert len([piece async for piece in chat.ask("pieces=5")]) == 5
        await chat.close()

    for thousand in range(1, TURNS // 1000 + 1):
        for _ in range(5):
            await asyncio.gather(*(ten_turns() for _ in range(20)))
        print(f"After {thousand},000 turns: {usage([person.server.process.pid])[1]:.1f} MiB", flush=True)


async def all_on(person: Person) -> None:
    await thousands_of_turns(person)
    print(f"{'40 live chats alone':24}{await live_chats(person)}")
    await bad_neighbours(person)
    await idle_sockets(person)


def main() -> None:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with systems.provider() as port, systems.site(port, DATABASE_URL="", **SLOW_TOOLS) as server:
        asyncio.run(all_on(server.new_user()))


if __name__ == "__main__":
    main()
