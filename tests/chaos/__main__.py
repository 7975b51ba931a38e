"""A long chaos run: `python -m tests.chaos --turns 1000`."""

import argparse
import tempfile
from pathlib import Path

from tests.chaos.run import run

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--turns", type=int, default=1000)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument(
    "--postgres", action="store_true", help="start a PostgreSQL and a Redis, and restart them"
)
options = parser.parse_args()
with tempfile.TemporaryDirectory() as folder:
    counts = run(Path(folder), threads=40, turns_between_blows=100, **vars(options))
for what, count in sorted(counts.items()):
    print(f"{count:>8,} {what}")
