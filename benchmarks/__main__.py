"""`make bench` runs them all, in about 40 minutes. `make bench ARGS="load growth"` runs those."""

import subprocess
import sys

ALL = [
    "load",
    "agent",
    "growth",
    "endurance",
    "cluster",
    "workers",
    "page",
    "batch",
    "tools",
    "sizes",
    "upgrade",
]

names = sys.argv[1:] or ALL
if unknown := [name for name in names if name not in ALL]:
    sys.exit(f"There is no benchmark {unknown[0]!r}. Pick from: {', '.join(ALL)}.")
for name in names:
    print(f"\n== {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
