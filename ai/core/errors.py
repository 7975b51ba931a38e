"""Refusals that every door reports alike: a code, an HTTP status and a sentence that says what to do."""

import traceback


class AssistantError(Exception):
    code = "error"
    status = 500


class NotSignedIn(AssistantError):
    code = "not_signed_in"
    status = 401


class NotAllowed(AssistantError):
    code = "not_allowed"
    status = 403


class NotFound(AssistantError):
    """The thing is missing or belongs to someone else. The caller cannot tell which."""

    code = "not_found"
    status = 404


class Conflict(AssistantError):
    code = "conflict"
    status = 409


class Busy(Conflict):
    code = "busy"


class TooLarge(AssistantError):
    code = "too_large"
    status = 413


class Invalid(AssistantError):
    code = "invalid"
    status = 422


class OverLimit(AssistantError):
    code = "over_limit"
    status = 429

    def __init__(self, detail: str, *, retry_after: int) -> None:
        super().__init__(detail)
        self.retry_after = retry_after


class AllowanceSpent(OverLimit):
    code = "allowance_spent"


class Unavailable(AssistantError):
    code = "unavailable"
    status = 503


class NoProvider(Unavailable):
    code = "no_provider"


def without_text(error: BaseException) -> str:
    """An error's type and traceback, for the log. Its text is left out, since it may quote a key."""
    return f"{type(error).__name__}\n{''.join(traceback.format_tb(error.__traceback__))}"
