"""A Python client for the assistant's HTTP API. It needs only httpx.

The logic is written once, in `asynchronous`. `blocking` runs the same coroutines, and the two clients differ
only in how they wait.
"""

from ai.core.errors import (
    AllowanceSpent,
    AssistantError,
    Busy,
    Conflict,
    Invalid,
    NoProvider,
    NotAllowed,
    NotFound,
    NotSignedIn,
    OverLimit,
    TooLarge,
    Unavailable,
)
from ai.core.events import (
    Approval,
    Delta,
    Done,
    Error,
    Event,
    Message,
    Reasoning,
    Start,
    ToolCall,
    ToolResult,
    TurnStatus,
    Usage,
)
from ai.sdk.asynchronous import AsyncAssistant, AsyncThread, AsyncTurn
from ai.sdk.blocking import Assistant, Thread, Turn
from ai.sdk.errors import TurnFailed, TurnTimeout, Unreachable
from ai.sdk.values import Model, Models, TextInput, ThreadMessage, TurnResult

__all__ = [
    "AllowanceSpent",
    "Approval",
    "Assistant",
    "AssistantError",
    "AsyncAssistant",
    "AsyncThread",
    "AsyncTurn",
    "Busy",
    "Conflict",
    "Delta",
    "Done",
    "Error",
    "Event",
    "Invalid",
    "Message",
    "Model",
    "Models",
    "NoProvider",
    "NotAllowed",
    "NotFound",
    "NotSignedIn",
    "OverLimit",
    "Reasoning",
    "Start",
    "TextInput",
    "Thread",
    "ThreadMessage",
    "TooLarge",
    "ToolCall",
    "ToolResult",
    "Turn",
    "TurnFailed",
    "TurnResult",
    "TurnStatus",
    "TurnTimeout",
    "Unavailable",
    "Unreachable",
    "Usage",
]
