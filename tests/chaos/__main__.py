"""A long chaos run: `python -m tests.chaos --turns 1000`."""

import argparse
import tempfile
from pathlib import Path

from tests.chaos.run import run

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--turns", type=int, default=1000)
parser.add_argument("--seed", type=int, default=1)
options = parser.parse_args()
with tempfile.TemporaryDirectory() as folder:
    counts = run(Path(folder), seed=options.seed, turns=options.turns, threads=40, seconds_between_kills=15)
for what, count in sorted(counts.items()):
    print(f"{count:>8,} {what}")
