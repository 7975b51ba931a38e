"""What one turn of the chaos run is to do, drawn from the seed."""

import random
from dataclasses import dataclass, field
from pathlib import Path

from ai.testing import calls_together, says

ANSWER = [f"w{n} " for n in range(30)]


@dataclass
class Plan:
    rng: random.Random
    rounds: list  # Of lists of (tool, arguments).
    stop_after: int | None  # So many events.
    steer_after: int | None
    queues_next: bool  # The thread's next question is sent while this one is answered.
    script: object = None
    steers: dict = field(default_factory=dict)  # The words that were accepted, by turn.
    approved: set = field(default_factory=set)  # Paths, noted before the decision is sent.

    @classmethod
    def draw(cls, seed, number, folder):
        rng = random.Random(f"{seed}/{number}")

        def call(name):
            tool = rng.choice(["list_flows", "append_line", "append_if_approved"])
            write = {"path": str(Path(folder) / f"{number}-{name}"), "seconds": rng.choice([0, 0.05, 0.4])}
            return tool, {} if tool == "list_flows" else write

        rounds = [[call(f"{r}-{c}") for c in range(rng.randint(1, 3))] for r in range(rng.randint(0, 2))]
        stop_after, steer_after = (rng.randint(1, 25) if rng.random() < 0.25 else None for _ in range(2))
        return cls(rng, rounds, stop_after, steer_after, rng.random() < 0.25)

    @property
    def writes(self):
        return [(tool, arguments["path"]) for calls in self.rounds for tool, arguments in calls if arguments]

    def reply(self, request):
        """A stubborn model: after a stop or a crash it asks for the whole broken round again."""
        messages = request["messages"]
        since = messages[min(n for n, each in enumerate(messages) if self.script.prompt in str(each)) :]
        finished = _rounds_broken(since).count(False)
        if finished < len(self.rounds) and len(since) < 20 and request.get("tool_choice") != "none":
            return calls_together(*self.rounds[finished], text="Working.")
        return says(*ANSWER, gap=0.02, reasoning=["Hm. "] * 3)


def _rounds_broken(messages):
    broken = []
    for message in messages:
        if message.get("tool_calls"):
            broken.append(False)
        elif message["role"] == "tool":
            broken[-1] |= "Not run" in message["content"] or "unknown" in message["content"]
    return broken
