"""A flow worker: a process that reads each job as a line of JSON and answers in lines of JSON.

It reports each node as it reaches it, so that the server can name the node if the process dies there. It
exits when its standard input closes, so it cannot outlive the server.
"""

import json
import sys
import traceback
from typing import Any

from . import checking, resource_caps, running


def _send(message: dict[str, Any]) -> None:
    sys.stdout.buffer.write(json.dumps(message).encode() + b"\n")
    sys.stdout.buffer.flush()


def _reached(node: str) -> None:
    _send({"reached": node})


def _work(job: dict[str, Any]) -> dict[str, Any]:
    if "inputs" in job:
        return running.run(job["document"], job["inputs"], _reached)
    return {"issues": checking.find_issues(job["document"], _reached)}


def main() -> None:
    resource_caps.cap_this_process()
    _send({"ready": True})
    for line in sys.stdin.buffer:
        try:
            with resource_caps.deadline():
                answer = _work(json.loads(line))
        except (MemoryError, RecursionError):
            sys.exit(resource_caps.OUT_OF_MEMORY)
        except Exception:
            answer = {"bug": traceback.format_exc(limit=-5)}
        _send(answer)


if __name__ == "__main__":
    main()
