"""Whether cost grows faster than the work. With DATABASE_URL set, it runs on PostgreSQL."""

import asyncio
import time
from collections.abc import Callable
from statistics import median

from benchmarks import systems
from benchmarks.chats import Chat, measure
from tests.support import Person, Server

# The text is varied, as real text is, since an index of one repeated sentence would be tiny.
_FILL = """
import itertools, random
from django.db import connection
from django.utils import timezone
from ai.core.parts import TextPart
from ai.models import Message, Thread, Turn
user, now = User.objects.get(username={name!r}), timezone.now()
chance = random.Random({threads})
letters = "eeeeettttaaaooooiiinnnssshhrrddllcumwfgypbvk"
words = ["".join(chance.choices(letters, k=chance.randint(2, 9))) for _ in range(30_000)]
often = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
def said():
    more = chance.choices(words, cum_weights=often, k=38)
    return " ".join(["What would a {thing} of this weight cost?", *more])
for _ in range({threads}):
    thread = Thread(owner=user, title="A question about parcels", turn_count={turns})
    done = dict(thread=thread, user=user, status="completed", ended=now)
    turns = [Turn(number=n + 1, **done) for n in range({turns})]
    for earlier, later in zip(turns, turns[1:]):
        later.parent = earlier
    thread.head = turns[-1].pk
    thread.save(force_insert=True)
    Turn.objects.bulk_create(turns)
    roles = ("user", "assistant")
    Message.objects.bulk_create(Message.of(t.pk, role, [TextPart(said())]) for t in turns for role in roles)
if connection.vendor == "postgresql":
    connection.cursor().execute("ANALYZE")  # As autovacuum would have done by then.
print(thread.pk)
"""
_AWAIT_INDEX = """
import time
from ai.models.chat import NOT_INDEXED, Thread
while Thread.objects.filter(NOT_INDEXED).count() > 10:  # The last few wait until they have gone quiet.
    time.sleep(1)
"""


def fill(person: Person, threads: int, messages_each: int, thing: str = "parcel") -> str:
    code = _FILL.format(name=person.name, threads=threads, turns=messages_each // 2, thing=thing)
    return str(person.server.shell(code)).strip()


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
    few, many, other = (server.new_user() for _ in range(3))
    fill(few, 50, 20)
    fill(other, 1000, 20, "zebra")  # What is missing for one user is common for another.
    fill(many, 5000, 20)
    took = milliseconds(lambda: many.ok("GET", "/ai/threads?q=zebra"), repeats=1)
    print(f"A search of 100,000 messages while they are being indexed: {took / 1000:.1f} s", flush=True)
    server.shell(_AWAIT_INDEX)
    for what, query in [
        ("The thread list", ""),
        ("A search that finds", "weight"),
        ("One for a single letter", "e"),
        ("One that does not find", "zebra"),
        ("One for a single letter that is nowhere", "流"),
        ("One for common words and a missing one", "a parcel weight zebra"),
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
