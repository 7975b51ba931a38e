"""How near a batch comes to its ideal time, and whether memory or time per row grows with the rows.

Run it with `python -m benchmarks.batch`. It takes about six minutes, and needs Linux or macOS.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from ai.testing import ScriptedProvider, says
from tests.support import Server

TARGET = 1.15


class Figures(NamedTuple):
    rows: int
    ideal: float
    asking: float  # From the first request to the end of the last answer.
    whole: float  # With the command's start, and its reading and writing.
    cpu: float
    peak_mib: float


def measure(rows: int, concurrency: int, seconds: float) -> Figures:
    with tempfile.TemporaryDirectory() as folder, ScriptedProvider() as provider:
        script = provider.script(says("bill", "ing", then_wait=seconds, usage=(900, 2)))
        tickets = Path(folder, "tickets.csv")
        lines = (f"{number},{script.prompt} {'I was charged twice. ' * 20}\n" for number in range(rows))
        tickets.write_text("id,prompt\n" + "".join(lines))
        with Server(Path(folder, "data"), AI_API_BASE=provider.url, AI_MODEL="m") as site:
            user = site.new_user()
            site.stop()  # It was only needed to set the database up.
            options = ["--user", user.name, "--concurrency", str(concurrency), "--out", f"{folder}/out.csv"]
            began = time.monotonic()
            command = [*site.command, "ai_batch", str(tickets), *options]
            with subprocess.Popen(command, cwd=site.cwd, env=site.env) as process:
                _, status, usage = os.wait4(process.pid, 0)
            whole = time.monotonic() - began
    if status or len(script.times) != rows:
        raise SystemExit(f"The batch did not complete: {len(script.times)} requests for {rows} rows.")
    return Figures(
        rows=rows,
        ideal=math.ceil(rows / concurrency) * seconds,
        asking=script.times[-1] + seconds - script.times[0],
        whole=whole,
        cpu=usage.ru_utime + usage.ru_stime,
        peak_mib=usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024),
    )


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--concurrency", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=1.0, help="What the provider takes for a row.")
    options = parser.parse_args(arguments)
    runs = [measure(rows, options.concurrency, options.seconds) for rows in options.rows]

    print(
        f"Concurrency {options.concurrency}, {options.seconds:g} s a row. Target: {TARGET} times the ideal.\n"
    )
    print("| Rows | Ideal | Asking | Whole command | Whole / ideal | Time a row | CPU a row | Peak memory |")
    print("|--:|--:|--:|--:|--:|--:|--:|--:|")
    for run in runs:
        print(
            f"| {run.rows:,} | {run.ideal:.1f} s | {run.asking:.1f} s | {run.whole:.1f} s "
            f"| {run.whole / run.ideal:.2f} | {run.whole / run.rows * 1000:.1f} ms "
            f"| {run.cpu / run.rows * 1000:.1f} ms | {run.peak_mib:.0f} MiB |"
        )
    for run in runs[1:]:
        per_row = (run.whole / run.rows) / (runs[0].whole / runs[0].rows)
        print(
            f"\n{run.rows:,} rows against {runs[0].rows:,}: {per_row:.2f} times the time a row, "
            f"{run.peak_mib / runs[0].peak_mib:.2f} times the memory."
        )


if __name__ == "__main__":
    main()
