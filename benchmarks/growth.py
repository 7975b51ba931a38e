"""Whether cost grows faster than the work. With DATABASE_URL set, it runs on PostgreSQL."""

import asyncio
import time
from collections.abc import Callable
from statistics import median

from benchmarks import systems
from benchmarks.chats import Chat, measure
from tests.support import Person, Server

_FILL = """
from django.db import connection
from django.utils import timezone
from ai.core.parts import TextPart
from ai.models import Message, Thread, Turn
user, now = User.objects.get(username={name!r}), timezone.now()
for _ in range({threads}):
    thread = Thread(owner=user, title="A question about parcels", turn_count={turns})
    done = dict(thread=thread, user=user, status="completed", ended=now)
    turns = [Turn(number=n + 1, **done) for n in range({turns})]
    for earlier, later in zip(turns, turns[1:]):
        later.parent = earlier
    thread.head = turns[-1].pk
    thread.save(force_insert=True)
    Turn.objects.bulk_create(turns)
    said = "What would a parcel of this weight cost, and when would it be there? " * 4
    roles = ("user", "assistant")
    Message.objects.bulk_create(Message.of(t.pk, role, [TextPart(said)]) for t in turns for role in roles)
if connection.vendor == "postgresql":
    connection.cursor().execute("ANALYZE")  # As autovacuum would have done by then.
print(thread.pk)
"""


def fill(person: Person, threads: int, messages_each: int) -> str:
    return str(
        person.server.shell(_FILL.format(name=person.name, threads=threads, turns=messages_each // 2))
    ).strip()


def milliseconds(work: Callable[[], object], repeats: int = 15) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append((time.perf_counter() - began) * 1000)
    return median(times)


def compare(what: str, small: float, large: float, unit: str = "ms") -> None:
    print(f"{what}: {small:.1f} and {large:.1f} {unit}, ratio {large / small:.2f}", flush=True)


def long_answers(server: Server) -> None:
    person = server.new_user()
    short, long = (
        asyncio.run(
            measure([server.process.pid], [Chat(server.port, person) for _ in range(20)], pieces)
        ).cpu_us
        for pieces in (200, 2000)
    )
    compare("CPU a piece, in answers of 200 and 2,000 pieces", short, long, "µs")


def long_threads(server: Server) -> None:
    person = server.new_user()

    def times(thread: str) -> tuple[float, float]:
        opening = milliseconds(lambda: person.ok("GET", f"/ai/threads/{thread}/turns"))
        with person.socket() as socket:
            turn = milliseconds(
                lambda: (socket.say("send", thread=thread, message="pieces=1"), socket.events())
            )
        return turn, opening

    short, long = (times(fill(person, 1, messages)) for messages in (20, 2000))
    compare("A whole turn, in threads of 20 and 2,000 messages", short[0], long[0])
    compare("Opening those threads", short[1], long[1])


def many_messages(server: Server) -> None:
    few, many = server.new_user(), server.new_user()
    fill(few, 50, 20)
    fill(many, 5000, 20)
    for what, query in [
        ("The thread list", ""),
        ("A search that finds", "weight"),
        ("One that does not", "zebra"),
    ]:
        times = [
            milliseconds(lambda who=who, q=query: who.ok("GET", f"/ai/threads?q={q}")) for who in (few, many)
        ]
        compare(f"{what}, for users with 1,000 and 100,000 messages", *times)


def main() -> None:
    with systems.provider() as provider_port, systems.site(provider_port) as server:
        for benchmark in (long_threads, many_messages, long_answers):
            benchmark(server)


if __name__ == "__main__":
    main()
