"""Turns with tool calls, beside LangGraph, which also records each step. Both call the same route.

The comparison needs TEST_POSTGRES_URL, as `cluster` does. Without it, the product runs alone, on SQLite.
"""

import contextlib
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ai.testing import ScriptedProvider, calls, says
from benchmarks.chats import usage
from benchmarks.cluster import service_pids
from benchmarks.systems import installed
from tests.support import Person, Server
from tests.support.postgres import fresh_database

ROUNDS, RUNS = 10, 3
TURNS = {0: 40, ROUNDS: 10}  # In each run, by their rounds with a call.
LANGGRAPH = ["langchain==1.7.*", "langchain-openai", "langgraph-checkpoint-postgres", "psycopg[binary]"]


class Agent(NamedTuple):
    ask: Callable[[str], None]
    pids: Sequence[int]  # All that works for it, but for the provider.


@contextlib.contextmanager
def site(provider: ScriptedProvider, database: str) -> Iterator[Server]:
    env = {"AI_API_BASE": provider.url, "AI_MODEL": "m", "DATABASE_URL": database}
    with tempfile.TemporaryDirectory() as folder, Server(folder, **env) as server:
        yield server


def product(person: Person, database_pids: Sequence[int]) -> Agent:
    def ask(prompt: str) -> None:
        events = person.ask(prompt)
        assert events[-1]["status"] == "completed" and all(event.get("ok", True) for event in events)

    return Agent(ask, [person.server.process.pid, *database_pids])


@contextlib.contextmanager
def langgraph(provider: ScriptedProvider, person: Person, database: str) -> Iterator[Agent]:
    python = installed("langgraph", LANGGRAPH) / "python"
    with fresh_database(database) as url:
        env = {"PROVIDER": provider.url, "SITE": person.server.url, "TOKEN": person.token, "DATABASE": url}
        command = [python, "-P", Path(__file__).with_name("langgraph_peer.py")]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=env, **pipes) as peer:

            def ask(prompt: str) -> None:
                print(prompt, file=peer.stdin, flush=True)
                assert peer.stdout.readline() == "Done.\n"

            yield Agent(ask, [peer.pid, person.server.process.pid, *service_pids(database)["PostgreSQL"]])


def cost(agent: Agent, provider: ScriptedProvider, flows: Sequence[str], turns: int) -> tuple[float, float]:
    """The milliseconds of CPU and of waiting for a turn that reads these flows, one in each round."""
    replies = [*(calls("get_flow", name=name) for name in flows), says("Done.")]
    before, began = usage(agent.pids)[0], time.monotonic()
    for _ in range(turns):
        agent.ask(provider.script(*replies).prompt)
    waited = time.monotonic() - began
    return (usage(agent.pids)[0] - before) / turns * 1000, waited / turns * 1000


def report(agents: dict[str, Agent], provider: ScriptedProvider, flows: Sequence[str]) -> None:
    runs: dict[str, list[list[float]]] = {name: [] for name in agents}
    for run in range(RUNS + 1):  # The first warms up.
        for name, agent in agents.items():
            plain, busy = (
                cost(agent, provider, flows[:rounds], n if run else 1) for rounds, n in TURNS.items()
            )
            runs[name].append([*plain, *((b - p) / ROUNDS for p, b in zip(plain, busy, strict=True))])
    for name, figures in runs.items():
        medians = map(statistics.median, zip(*figures[1:], strict=True))
        line = "plain turn {:5.1f} ms of CPU, {:5.1f} ms long; round with a call {:5.1f} and {:5.1f}"
        print(f"{name:25} {line.format(*medians)}", flush=True)


def main() -> None:
    with contextlib.closing(ScriptedProvider()) as provider:
        for database in filter(lambda url: url is not None, ["", os.environ.get("TEST_POSTGRES_URL")]):
            with site(provider, database) as server, contextlib.ExitStack() as stack:
                person = server.new_user(editor=True)
                flows = [person.save_flow()["name"] for _ in range(ROUNDS)]
                agents = {"Product on SQLite": product(person, [])}
                if database:
                    agents = {
                        "Product on PostgreSQL": product(person, service_pids(database)["PostgreSQL"]),
                        "LangGraph on PostgreSQL": stack.enter_context(langgraph(provider, person, database)),
                    }
                report(agents, provider, flows)


if __name__ == "__main__":
    main()
