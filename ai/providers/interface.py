"""What goes to a provider and what comes back, in words that belong to no protocol."""

import re
from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from ai.core.errors import AssistantError
from ai.core.events import MAX_EVENT_BYTES, Usage
from ai.core.parts import BlobPart, FilePart, Part, ReasoningPart, TextPart
from ai.core.text import estimate_tokens

MAX_CALLS = 128  # In one answer.
# An answer's text, or a call's arguments, must fit in one event beside the event's other fields.
MAX_PART_BYTES = MAX_EVENT_BYTES - 4096

# These are no real fields. In `refused_fields`, they keep such parts out of a request.
PICTURES, PDFS = "pictures", "pdfs"
THESE_FILES, SEALED = "these_files", "sealed_thinking"  # These two say nothing of the model's other threads.

Json = Mapping[str, Any]
Piece = TextPart | ReasoningPart
Finish = Literal["stop", "length", "content_filter"]
Kind = Literal[
    "auth",
    "quota",
    "rate_limit",
    "unavailable",
    "timeout",
    "context",
    "refused_field",
    "moderation",
    "bad_request",
    "bad_response",
    "bad_arguments",
]


@dataclass(frozen=True)
class Endpoint:
    """A model at a provider. `refused_fields` are optional fields that are left out of its requests."""

    api_base: str
    model: str
    api_key: str = field(default="", repr=False)
    name: str = ""
    max_output_tokens: int | None = None
    temperature: float | None = None
    refused_fields: frozenset[str] = frozenset()
    protocol: str = "chat"  # Or "responses" or "messages". `ai.client` speaks only the first.
    reasoning_effort: str = ""


def maker_of(endpoint: Endpoint) -> str:
    """The name by which an `OpaquePart` knows the model that made it."""
    host = re.split("[/?#]", endpoint.api_base.partition("//")[2])[0]
    protocol = "" if endpoint.protocol == "chat" else f"{endpoint.protocol}:"
    return f"{protocol}{endpoint.model}@{host}"[:320]


class PromptMessage(NamedTuple):
    role: str  # "user", "assistant" or "tool".
    parts: Sequence[Part]


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: Json
    # Sample requests, each with the arguments that it calls for. Only a constrained model is shown them.
    examples: Mapping[str, Json] = field(default_factory=dict)


@dataclass(frozen=True)
class Constraint:
    """Has the server hold the model to one valid call or a reply, in place of the model's own calling."""

    allowed: Mapping[str, Json]  # The tools that may be called now, each with its arguments' schema.
    reply_schema: Json | None = None  # None for a reply in plain text.
    advice: str = ""  # What the model is told to do after the newest result.


@dataclass(frozen=True)
class Prompt:
    system: str
    messages: Sequence[PromptMessage]
    tools: Sequence[ToolSpec] = ()
    # False forbids calls but still lists the tools, which some providers need if the history has calls.
    may_call: bool = True
    constraint: Constraint | None = None
    answer_schema: Json | None = None  # The server is to hold the whole answer to this JSON Schema.
    cache_key: str = ""  # The same for prompts that begin alike.

    @cached_property
    def fixed_tokens(self) -> int:
        """The estimated size of what cannot be shortened."""
        tools = [{**vars(tool), "examples": None} for tool in self.tools]
        return estimate_tokens([self.system, tools])

    @cached_property
    def tokens(self) -> int:
        return self.fixed_tokens + tokens_in(self.messages)


_FILES = (FilePart, BlobPart)


def tokens_in(messages: Sequence[PromptMessage]) -> int:
    files = [part for _, parts in messages for part in parts if isinstance(part, _FILES)]
    said = [
        {"role": role, "parts": [part for part in parts if not isinstance(part, _FILES)]}
        for role, parts in messages
    ]
    return estimate_tokens(said) + sum(file.tokens for file in files)


@dataclass(frozen=True)
class Reply:
    """A whole answer. Its text replaces the pieces that were streamed before it."""

    parts: Sequence[Part]
    finish: Finish = "stop"
    usage: Usage | None = None


Stream = AsyncGenerator[list[Piece] | Reply, None]
"""The pieces that arrived together, as often as some do, and last the whole reply."""


class ProviderError(AssistantError):
    """The provider gave no usable answer. The text says why and what to do, and never holds the key.

    `retryable` says whether the same request may work later, and `retry_after` in how many seconds.
    `field` is an optional field that was sent and refused by name, `context_tokens` a limit that the
    provider stated, and `usage` what it had reported before it failed. `remedy` ends the text, and is
    advice that only an administrator can follow.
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
        remedy: str = "",
    ) -> None:
        super().__init__(detail)
        self.kind = kind
        self.retryable = kind in ("rate_limit", "unavailable") if retryable is None else retryable
        self.retry_after = retry_after
        self.field = field
        self.context_tokens = context_tokens
        self.usage = usage
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{super().__str__()} {self.remedy}".rstrip()


def unusable_call(what: str) -> ProviderError:
    return ProviderError(f"The model asked for {what}, so no tool was run. Try again.", kind="bad_arguments")
