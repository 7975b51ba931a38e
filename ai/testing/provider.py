"""A provider on loopback that plays scripts in any protocol, and records what it was asked."""

import json
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from ai.testing.http_server import Handler, ReplyServer
from ai.testing.protocols import protocol_at
from ai.testing.replies import Reply, refuses, says
from ai.testing.seals import Seals

ScriptedReply = Reply | Callable[[dict[str, Any]], Reply]


@dataclass
class Script:
    """Replies to the requests whose newest user message contains `prompt`, in order. The last one repeats.

    `requests` (bodies), `times` (monotonic), `keys` (Authorization or else x-api-key), `headers` (lower-case
    names) and `paths` have one entry for each request. `hung_up` is set when a client leaves during a reply.
    """

    replies: Sequence[ScriptedReply]
    prompt: str
    requests: list[dict[str, Any]] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    keys: list[str | None] = field(default_factory=list)
    headers: list[dict[str, str]] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    hung_up: threading.Event = field(default_factory=threading.Event)

    @property
    def messages(self) -> list[dict[str, Any]]:
        """The newest request's messages, in the shape of Chat Completions whatever its protocol."""
        return protocol_at(self.paths[-1]).as_chat(self.requests[-1])

    @property
    def tool_names(self) -> list[str]:
        """The tools that the newest request offers."""
        return [tool.get("function", tool)["name"] for tool in self.requests[-1].get("tools", ())]

    @property
    def tool_results(self) -> list[Any]:
        """The tool results in the newest request, parsed."""
        return [json.loads(message["content"]) for message in self.messages if message["role"] == "tool"]


class ScriptedProvider:
    """Listens from the moment it is made. Close it, or use it in a `with` block.

    It speaks Chat Completions, Responses or Messages, by the request's path. It refuses what a real provider
    would, and notes why in `faults`. It refuses messages longer than `context_characters` as too long.
    `default` answers the requests that match no script.
    """

    def __init__(self, default: ScriptedReply | None = None, port: int = 0) -> None:
        self.default = default or says("Unscripted.")
        self.context_characters: int | None = None
        self.faults: list[str] = []
        self._scripts: list[Script] = []
        self._lock = threading.Lock()
        self._server = ReplyServer(port, self._answer)
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}/v1"

    def script(self, *replies: ScriptedReply, prompt: str | None = None) -> Script:
        """Adds a script. A reply may be a function from the request's body to a `Reply`.

        Unless given, `prompt` is a new random word, so that tests can share one provider.
        """
        script = Script(replies, f"script-{uuid.uuid4().hex[:12]}" if prompt is None else prompt)
        with self._lock:
            self._scripts.append(script)
        return script

    @property
    def connections(self) -> int:
        """How many connections were opened to it so far."""
        return self._server.accepted

    def close(self) -> None:
        self._server.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def _answer(self, request: Handler) -> Reply:
        if request.command == "GET":
            return _list_models(request.path)
        body, protocol = json.loads(request.body), protocol_at(request.path)
        seals = Seals(f"{self.port} {protocol.path}")
        if fault := protocol.fault(body, seals):
            self.faults.append(fault)
            return refuses(400, f"invalid history: {fault}")
        messages = protocol.as_chat(body)
        if self.context_characters and len(json.dumps(messages)) > self.context_characters:
            return refuses(400, protocol.too_long)
        with self._lock:
            script = self._find_script(messages)
            answer = _record_and_pick_reply(script, request, body) if script else self.default
        return protocol.rewrite(answer(body) if callable(answer) else answer, seals)

    def _find_script(self, messages: list[dict[str, Any]]) -> Script | None:
        """Picks the prompt that comes last in the newest user message, which may quote earlier questions."""
        newest = next((str(m["content"]) for m in reversed(messages) if m["role"] == "user"), "")
        named = [script for script in reversed(self._scripts) if script.prompt in newest]
        return max(named, key=lambda script: newest.rfind(script.prompt), default=None)


def _record_and_pick_reply(script: Script, request: Handler, body: dict[str, Any]) -> ScriptedReply:
    request.hung_up = script.hung_up
    script.times.append(time.monotonic())
    script.keys.append(request.headers.get("authorization") or request.headers.get("x-api-key"))
    script.headers.append({name.lower(): value for name, value in request.headers.items()})
    script.paths.append(request.path)
    script.requests.append(body)
    return script.replies[min(len(script.requests), len(script.replies)) - 1]


def _list_models(path: str) -> Reply:
    if not path.endswith("/models"):
        return refuses(404, "no such path")
    body = b'{"object": "list", "data": [{"id": "m", "object": "model"}]}'
    return Reply([body], 200, {"Content-Type": "application/json"})
