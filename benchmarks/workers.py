"""One, two and four processes on PostgreSQL and Redis, with the same chats spread over them.

It needs the same servers as `cluster`.
"""

import asyncio
from itertools import cycle, islice

from benchmarks import cluster, systems
from benchmarks.chats import Chat, measure

PROCESSES = (1, 2, 4)
LOADS = (80, 160, 320)
PIECES = 200


def main() -> None:
    if not (env := cluster.services()):
        return
    with systems.provider() as port, systems.site(port, **env) as first:
        person, servers = first.new_user(), [first]
        for count in PROCESSES:
            servers += [first.another() for _ in range(count - len(servers))]
            pids = [server.process.pid for server in servers]
            asyncio.run(measure(pids, [Chat(server.port, person) for server in servers], 10))  # Warms up.
            for load in LOADS:
                chats = [Chat(server.port, person) for server in islice(cycle(servers), load)]
                cluster.report(f"{load} chats on {count} of them", servers, chats, PIECES)


if __name__ == "__main__":
    main()
