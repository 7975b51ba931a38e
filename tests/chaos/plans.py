"""What one turn of the chaos run is to do, drawn from the seed."""

import random
from dataclasses import dataclass, field
from pathlib import Path

from ai.testing import calls_together, says


@dataclass
class Plan:
    rng: random.Random
    rounds: list  # Of lists of (tool, arguments).
    stop_after: int | None  # So many events.
    approved: set = field(default_factory=set)  # Paths, noted before the decision is sent.

    @classmethod
    def draw(cls, seed, number, folder):
        rng = random.Random(f"{seed}/{number}")

        def call(name):
            tool = rng.choice(["list_flows", "append_line", "append_if_approved"])
            write = {"path": str(Path(folder) / f"{number}-{name}"), "seconds": rng.choice([0, 0.05, 0.4])}
            return tool, {} if tool == "list_flows" else write

        rounds = [[call(f"{r}-{c}") for c in range(rng.randint(1, 3))] for r in range(rng.randint(0, 2))]
        return cls(rng, rounds, rng.randint(1, 25) if rng.random() < 0.25 else None)

    @property
    def writes(self):
        return [(tool, arguments["path"]) for calls in self.rounds for tool, arguments in calls if arguments]

    def reply(self, request):
        """A stubborn model: after a stop or a crash it asks for the whole broken round again."""
        messages = request["messages"]
        since = messages[max(n for n, message in enumerate(messages) if message["role"] == "user") :]
        finished = _rounds_broken(since).count(False)
        if finished < len(self.rounds) and len(since) < 20:
            return calls_together(*self.rounds[finished], text="Working.")
        return says(*[f"w{n} " for n in range(30)], gap=0.02)


def _rounds_broken(messages):
    broken = []
    for message in messages:
        if message.get("tool_calls"):
            broken.append(False)
        elif message["role"] == "tool":
            broken[-1] |= "Not run" in message["content"] or "unknown" in message["content"]
    return broken
