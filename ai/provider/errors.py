"""The one error that the provider client raises."""

from typing import Literal

from ai.core.errors import AssistantError

Kind = Literal[
    "auth",
    "quota",
    "rate_limit",
    "unavailable",
    "timeout",
    "context",
    "refused_field",
    "bad_request",
    "bad_response",
    "bad_arguments",
]


class ProviderError(AssistantError):
    """The provider gave no usable answer. The text says why and what to do, and never holds the key.

    `retryable` says whether the same request may work later, and `retry_after` in how many seconds.
    `field` is an optional field that was sent and refused by name, `context_tokens` a limit that the
    provider stated, and `usage` what it had reported before it failed.
    """

    code = "provider_error"
    status = 502

    def __init__(
        self,
        detail: str,
        *,
        kind: Kind = "bad_response",
        retryable: bool | None = None,
        retry_after: float | None = None,
        field: str | None = None,
        context_tokens: int | None = None,
        usage: dict[str, int] | None = None,
    ) -> None:
        super().__init__(detail)
        self.kind = kind
        self.retryable = kind in ("rate_limit", "unavailable") if retryable is None else retryable
        self.retry_after = retry_after
        self.field = field
        self.context_tokens = context_tokens
        self.usage = usage
