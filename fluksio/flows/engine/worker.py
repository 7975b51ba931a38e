"""A worker process: a line of JSON in for each job, and lines of JSON out.

It names each node as it reaches it, so that the server knows which was at fault should the process
end there. It leaves when its standard input closes, which happens however the server dies.
"""

import json
import sys
import traceback
from typing import Any

from . import checking, confinement, running


def _say(message: dict[str, Any]) -> None:
    sys.stdout.buffer.write(json.dumps(message).encode() + b"\n")
    sys.stdout.buffer.flush()


def _reached(node: str) -> None:
    _say({"reached": node})


def _work(job: dict[str, Any]) -> dict[str, Any]:
    if "inputs" in job:
        return running.run(job["document"], job["inputs"], _reached)
    return {"issues": checking.find_issues(job["document"], _reached)}


def main() -> None:
    confinement.confine()
    _say({"ready": True})
    for line in sys.stdin.buffer:
        try:
            with confinement.deadline():
                answer = _work(json.loads(line))
        except (MemoryError, RecursionError):
            sys.exit(confinement.OUT_OF_ROOM)
        except Exception:
            answer = {"bug": traceback.format_exc(limit=-5)}
        _say(answer)


if __name__ == "__main__":
    main()
