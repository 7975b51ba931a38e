"""Live chats on one process, beside Chainlit and a bare relay. Each figure is the median of the runs."""

import argparse
import asyncio
from collections import defaultdict
from itertools import takewhile
from pathlib import Path
from statistics import median

from benchmarks import chart, systems
from benchmarks.chats import Figures, measure

LOADS = (20, 40, 80, 160, 320)
SYSTEMS = {"floor": systems.floor, "Chainlit": systems.chainlit, "product": systems.product}

Results = dict[str, dict[int, Figures]]


def run(repeats: int) -> Results:
    runs: dict[str, dict[int, list[Figures]]] = {name: defaultdict(list) for name in SYSTEMS}
    with systems.provider() as provider_port:
        for _ in range(repeats):
            for name, start in SYSTEMS.items():
                with start(provider_port) as (pid, new_chat):
                    asyncio.run(measure([pid], [new_chat()], pieces=10))  # Warms up.
                    for load in LOADS:
                        runs[name][load].append(
                            asyncio.run(measure([pid], [new_chat() for _ in range(load)]))
                        )
    return {
        name: {load: Figures(*map(median, zip(*each, strict=True))) for load, each in by_load.items()}
        for name, by_load in runs.items()
    }


def most_chats(by_load: dict[int, Figures]) -> int:
    return max(takewhile(lambda load: by_load[load].holds, LOADS), default=0)


def report(results: Results) -> None:
    for name, by_load in results.items():
        for load, figures in by_load.items():
            print(f"{name:9}{load:4} chats: {figures}")
    floor, peer, ours = results.values()
    ratios = {
        "Most chats held, to Chainlit's (at least 8)": most_chats(ours) / max(most_chats(peer), 1),
        "CPU a piece at 80 chats, to the floor's (at most 1.5)": ours[80].cpu_us / floor[80].cpu_us,
        "CPU a piece at 20 chats, to Chainlit's (at most 0.5)": ours[20].cpu_us / peer[20].cpu_us,
        "First piece at 20 chats, to Chainlit's (at most 0.6)": ours[20].first_ms / peer[20].first_ms,
        "Memory at 80 chats, to Chainlit's (at most 0.9)": ours[80].memory_mib / peer[80].memory_mib,
    }
    print("Most chats held:", {name: most_chats(by_load) for name, by_load in results.items()})
    for what, ratio in ratios.items():
        print(f"{ratio:5.2f}  {what}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--chart", type=Path, help="Where to write the chart, such as docs/load.svg.")
    options = parser.parse_args()
    results = run(options.repeats)
    report(results)
    if options.chart:
        lines = {
            name: {load: each.p99_ms for load, each in by_load.items()} for name, by_load in results.items()
        }
        options.chart.write_text(chart.latency_by_load(lines))


if __name__ == "__main__":
    main()
