"""Asks the scripted provider through an adapter, with no server between."""

import json
from dataclasses import dataclass, field

import pytest

from ai.core.parts import ReasoningPart, ResultPart, TextPart, calls_in
from ai.providers import exchange
from ai.providers.interface import Endpoint, Prompt, PromptMessage, ProviderError, ToolSpec
from ai.providers.interface import Reply as Answer
from ai.testing import Reply

PROTOCOLS = ["chat", "responses", "messages"]
KEY = "sk-proj-Zq81LmNv04TtyUu7RrkP"
TOOLS = [
    ToolSpec("get_flow", "Reads a flow.", {"type": "object", "properties": {"name": {"type": "string"}}}),
    ToolSpec("list_flows", "Lists the flows.", {"type": "object", "properties": {}}),
]

each_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)
each_sealing_protocol = pytest.mark.parametrize("protocol", PROTOCOLS[1:])


@dataclass
class Outcome:
    pieces: list = field(default_factory=list)
    reply: Answer | None = None
    error: ProviderError | None = None

    @property
    def text(self):
        return "".join(piece.text for piece in self.pieces if isinstance(piece, TextPart))

    @property
    def reasoning(self):
        return "".join(piece.text for piece in self.pieces if isinstance(piece, ReasoningPart))

    @property
    def calls(self):
        return [(call.name, json.loads(call.arguments)) for call in calls_in(self.reply.parts)]

    @property
    def history(self):
        """The answer, and a result for each of its calls."""
        results = [ResultPart(call.id, json.dumps(call.name)) for call in calls_in(self.reply.parts)]
        return [PromptMessage("assistant", self.reply.parts), *(PromptMessage("tool", [r]) for r in results)]


def user(text):
    return PromptMessage("user", [TextPart(text)])


def stream(provider, protocol, script, history=(), *, prompt=None, idle_timeout=30, **endpoint):
    return exchange.stream(
        Endpoint(provider.url, "m", KEY, protocol=protocol, **endpoint),
        Prompt("Be brief.", [user(script.prompt), *history], **{"tools": TOOLS, **(prompt or {})}),
        idle_timeout=idle_timeout,
    )


async def ask(provider, protocol, script, history=(), **options):
    """`script` may also be one reply."""
    outcome, script = Outcome(), provider.script(script) if isinstance(script, Reply) else script
    try:
        async for item in stream(provider, protocol, script, history, **options):
            if isinstance(item, Answer):
                outcome.reply = item
            else:
                outcome.pieces += item
    except ProviderError as error:
        outcome.error = error
    return outcome


def events(*documents):
    """A reply of events in a protocol's own JSON."""
    return Reply([b"data: %s\n\n" % json.dumps(document).encode() for document in documents])
