"""The SDK's own errors, and the translation of an error response into the class that the server raised."""

from typing import Any

import httpx

from ai.core import errors
from ai.core.errors import AssistantError, OverLimit, Unavailable
from ai.sdk.values import TurnResult


class Unreachable(Unavailable):
    """The server did not answer, even after retries."""

    code = "unreachable"


class TurnFailed(AssistantError):
    """The turn ended as `failed`. `result` holds what it had done by then."""

    code = "turn_failed"

    def __init__(self, result: TurnResult) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return self.result.error or "The turn failed."


class TurnTimeout(AssistantError, TimeoutError):
    """The caller's `timeout` has passed. The turn continues on the server."""

    code = "turn_timeout"


_GENERAL: list[type[AssistantError]] = [
    errors.NotSignedIn,
    errors.NotAllowed,
    errors.NotFound,
    errors.Conflict,
    errors.TooLarge,
    errors.Invalid,
    errors.OverLimit,
    errors.Unavailable,
]
_BY_STATUS = {kind.status: kind for kind in _GENERAL} | {502: Unavailable, 504: Unavailable}
_BY_CODE = {kind.code: kind for kind in (errors.Busy, errors.AllowanceSpent, errors.NoProvider)}


def refusal(response: httpx.Response) -> AssistantError:
    body, status = json_object(response) or {}, response.status_code
    code = str(body.get("code", ""))
    detail = str(body.get("detail") or _without_detail(response))
    kind = _BY_CODE.get(code) or _BY_STATUS.get(status, AssistantError)
    if issubclass(kind, OverLimit):
        wait = response.headers.get("Retry-After", "")
        error: AssistantError = kind(detail, retry_after=int(wait) if wait.isdecimal() else 1)
    else:
        error = kind(detail)
    error.status, error.code = status, code or kind.code
    return error


def wrong_address(response: httpx.Response) -> AssistantError:
    return AssistantError(f"The answer from {response.url} is not the assistant's. Check the site's address.")


def json_object(response: httpx.Response) -> dict[str, Any] | None:
    try:
        body = response.json()
    except (ValueError, RecursionError):
        return None
    return body if isinstance(body, dict) else None


def _without_detail(response: httpx.Response) -> str:
    """Words an error response that has no `detail`, as from a proxy or a wrong address."""
    if response.has_redirect_location:
        return f"The server redirects to {response.headers['Location']}. Give the site's final address."
    advice = "Try again in a moment." if response.is_server_error else "Check the site's address and limits."
    return f"{response.url} answered HTTP {response.status_code}. {advice}"
