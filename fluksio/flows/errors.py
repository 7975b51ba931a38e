"""The errors that refuse a request about a flow. The API and the pages both show their messages."""

from collections.abc import Mapping, Sequence
from typing import Any


class FlowError(Exception):
    status: int


class NotAllowed(FlowError):
    status = 403


class NotFound(FlowError):
    status = 404


class Conflict(FlowError):
    status = 409


class TooLarge(FlowError):
    status = 413


class Invalid(FlowError):
    status = 422


class RunFailed(Invalid):
    def __init__(self, detail: str, trace: Sequence[Mapping[str, Any]] = ()) -> None:
        super().__init__(detail)
        self.trace = trace


class Busy(FlowError):
    status = 429
