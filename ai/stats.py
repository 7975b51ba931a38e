"""What this process has done since it started, for the metrics page."""

from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Histogram:
    bounds: tuple[float, ...]
    counts: Counter[int] = field(default_factory=Counter)  # By index into bounds; len(bounds) is +Inf.
    total: float = 0.0

    def observe(self, value: float) -> None:
        self.counts[bisect_left(self.bounds, value)] += 1
        self.total += value


turns: Counter[str] = Counter()  # Ended, by status.
tokens: Counter[str] = Counter()  # By "prompt" and "completion".
tool_calls: Counter[tuple[str, str]] = Counter()  # By tool and outcome.
gauges: Counter[str] = Counter()  # "sockets", "streams" and "turns" that are open now.
first_piece_seconds = Histogram((0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60))
