"""Writes streams, and reads them through the client or through its parts alone."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from ai.client import Endpoint, ProviderError, _message, stream_completion
from ai.core.parts import ReasoningPart, TextPart
from ai.core.sse import LineBuffer
from ai.providers.chat.reader import ChatReader
from ai.providers.sending import echo_of
from ai.testing import DONE, Reply, chunk

CASES = {
    path.stem: json.loads(path.read_text(encoding="utf-8"))
    for path in sorted(Path(__file__).with_name("streams").glob("*.json"))
}
TOOLS = [{"type": "function", "function": {"name": name}} for name in ("get_flow", "list_flows")]
KEY = "sk-proj-Zq81LmNv04TtyUu7RrkP"


@dataclass
class Outcome:
    pieces: list = field(default_factory=list)
    thoughts: list = field(default_factory=list)
    message: dict | None = None
    error: ProviderError | None = None

    @property
    def text(self):
        return "".join(self.pieces)

    @property
    def reasoning(self):
        return "".join(self.thoughts)

    @property
    def calls(self):
        assert self.error is None
        functions = [call["function"] for call in self.message["tool_calls"] or []]
        return [(function["name"], json.loads(function["arguments"])) for function in functions]


def writes_of(case):
    return [
        bytes.fromhex(each["hex"]) if isinstance(each, dict) else each.encode() for each in case["chunks"]
    ]


def data(document):
    return b"data: %s\n\n" % json.dumps(document).encode()


def entry(name=None, arguments=None, **fields):
    """A chunk with one entry in `tool_calls`."""
    return chunk({"tool_calls": [{**fields, "function": {"name": name, "arguments": arguments}}]})


def texts(*pieces):
    return [chunk({"content": piece}) for piece in pieces]


def assemble(*writes, end=DONE, tools=TOOLS):
    """Reads a body with no socket, so that the cuts between its writes are exact."""
    outcome, buffer = Outcome(), LineBuffer()
    reader = ChatReader(tools, follows_results=True)
    try:
        for line in [line for write in (*writes, end) for line in buffer.feed(write)] + buffer.finish():
            reader.feed(line)
        reader.flush()
        reader.check_complete()
        reply = reader.reply()
        outcome.message = _message(reply)
        outcome.message |= {"finish": reader.finish, "usage": reader.usage, "echo": echo_of(reply.parts)}
    except ProviderError as error:
        outcome.error = error
    pieces = reader.take_last_pieces()
    outcome.pieces = [piece.text for piece in pieces if isinstance(piece, TextPart)]
    outcome.thoughts = [piece.text for piece in pieces if isinstance(piece, ReasoningPart)]
    return outcome


def stream(provider, script, *, history=(), tools=TOOLS, idle_timeout=30, on_reasoning=None, **endpoint):
    return stream_completion(
        messages=[{"role": "user", "content": script.prompt}, *history],
        tools=tools,
        endpoint=Endpoint(**{"api_base": provider.url, "model": "m", "api_key": KEY, **endpoint}),
        idle_timeout=idle_timeout,
        on_reasoning=on_reasoning,
    )


async def ask(provider, script, **options):
    """`script` may also be one reply, or the writes of one."""
    if isinstance(script, list | Reply):
        script = provider.script(Reply(script) if isinstance(script, list) else script)
    outcome = Outcome()
    return await gather(stream(provider, script, on_reasoning=outcome.thoughts.append, **options), outcome)


async def gather(items, outcome):
    """Reads a stream to its end or its error."""
    try:
        async for item in items:
            if isinstance(item, str):
                outcome.pieces.append(item)
            else:
                outcome.message = item
    except ProviderError as error:
        outcome.error = error
    return outcome
