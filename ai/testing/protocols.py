"""The protocols that the scripted provider speaks, each found by its path."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from ai.testing import messages_requests, responses_requests
from ai.testing.history import history_fault
from ai.testing.messages_stream import MessagesStream
from ai.testing.replies import Reply
from ai.testing.responses_stream import ResponsesStream
from ai.testing.seals import Seals
from ai.testing.stream import BlockStream


@dataclass(frozen=True)
class Protocol:
    path: str
    fault: Callable[[dict[str, Any], Seals], str | None]
    as_chat: Callable[[dict[str, Any]], list[dict[str, Any]]]
    too_long: str
    stream: type[BlockStream] | None = None  # Scripts are written in Chat Completions, so it needs none.

    def rewrite(self, reply: Reply, seals: Seals) -> Reply:
        if self.stream is None:
            return reply
        stream = self.stream(seals)
        return replace(reply, writes=[stream.rewrite(write) for write in reply.writes])


CHAT = Protocol(
    "/chat/completions",
    lambda body, seals: history_fault(body["messages"]),
    lambda body: body["messages"],
    "This model's maximum context length is exceeded.",
)
RESPONSES = Protocol(
    "/responses",
    responses_requests.fault,
    responses_requests.as_chat,
    "Your input exceeds the context window of this model.",
    ResponsesStream,
)
MESSAGES = Protocol(
    "/messages", messages_requests.fault, messages_requests.as_chat, "prompt is too long", MessagesStream
)


def protocol_at(path: str) -> Protocol:
    return next((each for each in (RESPONSES, MESSAGES) if path.partition("?")[0].endswith(each.path)), CHAT)
