"""The SDK's logic is generators that yield these steps, and each client's driver carries them out."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, TypeVar

import httpx

from ai.core.events import Approval


@dataclass(frozen=True, slots=True)
class Send:
    """Gives the whole response."""

    request: httpx.Request


@dataclass(frozen=True, slots=True)
class Open:
    """Gives the response with its body left to `Read`, unless it is a refusal."""

    request: httpx.Request


@dataclass(frozen=True, slots=True)
class Read:
    """Gives the open response's next bytes, and none at its end."""


@dataclass(frozen=True, slots=True)
class Close:
    """Closes the open response."""


@dataclass(frozen=True, slots=True)
class Sleep:
    seconds: float


@dataclass(frozen=True, slots=True)
class Ask:
    """Gives the callback's decision."""

    callback: Callable[[Approval], object]
    approval: Approval


@dataclass(frozen=True, slots=True)
class Emit:
    """Hands a value to the caller, who is iterating."""

    value: Any


T = TypeVar("T")
Action = Send | Open | Read | Close | Sleep | Ask
Steps = Generator[Action | Emit, Any, T]


def emit_result(steps: Steps[Any]) -> Steps[None]:
    yield Emit((yield from steps))


def advance(steps: Steps[None], outcome: object) -> Action | Emit | None:
    """Tells the logic how its last step went, and returns its next one, if any."""
    try:
        return steps.throw(outcome) if isinstance(outcome, httpx.RequestError) else steps.send(outcome)
    except StopIteration:
        return None
