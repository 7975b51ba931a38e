"""The I/O that the SDK's logic can ask for.

The logic is written as procedures: generators that yield an action and receive its outcome. A driver performs
the actions, so the same procedure serves the blocking and the asyncio client.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, TypeVar

import httpx

from ai.core.events import Approval


@dataclass(frozen=True, slots=True)
class Send:
    """Sends a request. The outcome is the whole response."""

    request: httpx.Request


@dataclass(frozen=True, slots=True)
class Open:
    """Sends a request. The outcome is the response, and `Read` fetches its body if it is a success."""

    request: httpx.Request


@dataclass(frozen=True, slots=True)
class Read:
    """The outcome is the open response's next bytes, which are empty at its end."""


@dataclass(frozen=True, slots=True)
class Close:
    """Closes the open response."""


@dataclass(frozen=True, slots=True)
class Sleep:
    seconds: float


@dataclass(frozen=True, slots=True)
class AskApproval:
    """Calls the user's `on_approval`. The outcome is its decision."""

    callback: Callable[[Approval], object]
    approval: Approval


@dataclass(frozen=True, slots=True)
class Emit:
    """Yields a value to the user's code, which is iterating over the procedure."""

    value: Any


T = TypeVar("T")
Action = Send | Open | Read | Close | Sleep | AskApproval
Procedure = Generator[Action | Emit, Any, T]


def emit_result(procedure: Procedure[Any]) -> Procedure[None]:
    yield Emit((yield from procedure))


def advance(procedure: Procedure[None], outcome: object) -> Action | Emit | None:
    """Passes the last action's outcome to the procedure. Returns its next action, or None at its end."""
    try:
        return (
            procedure.throw(outcome) if isinstance(outcome, httpx.RequestError) else procedure.send(outcome)
        )
    except StopIteration:
        return None
