"""Refusals, each with a sentence that says what to do. The API and the pages both show them."""

from collections.abc import Mapping, Sequence
from typing import Any


class FlowError(Exception):
    code: str
    status: int


class NotAllowed(FlowError):
    code = "not_allowed"
    status = 403


class NotFound(FlowError):
    code = "not_found"
    status = 404


class Conflict(FlowError):
    code = "conflict"
    status = 409


class TooLarge(FlowError):
    code = "too_large"
    status = 413


class Invalid(FlowError):
    code = "invalid"
    status = 422


class RunFailed(Invalid):
    def __init__(self, detail: str, trace: Sequence[Mapping[str, Any]] = ()) -> None:
        super().__init__(detail)
        self.trace = trace


class Busy(FlowError):
    code = "over_limit"
    status = 429
