"""Asks servers for their tools, and remembers the answers. A slow server keeps no turn waiting for long."""

import hashlib
import threading
import time
from collections import OrderedDict
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ai.tools.sources.mcp import definitions
from ai.tools.sources.mcp.definitions import Definition, Unusable
from ai.tools.sources.mcp.failures import ServerFailure, too_slow

if TYPE_CHECKING:
    from ai.tools.sources.mcp.connection import Session

KEPT_SECONDS = 60
WAIT_SECONDS = 4  # A list that takes longer goes on arriving, for the next turn.
LIST_SECONDS = 20
_RETRY_SECONDS = 5
_RETRY_WAIT_SECONDS = 1  # For a server that failed the last time.
MOST_TOOLS = 1000
_MOST_CHARACTERS = 5_000_000
_MOST_KEPT = 200


@dataclass
class ToolList:
    tools: dict[str, Definition] = field(default_factory=dict)  # By the server's own names.
    left_out: list[str] = field(default_factory=list)  # What was left out, and why.


def fetch(url: str, headers: Mapping[str, str]) -> Future[ToolList]:
    from ai.tools.sources.mcp.connection import Connection

    return Connection(url, headers, LIST_SECONDS, _read_all).outcome


async def _read_all(session: "Session") -> ToolList:
    found, room = ToolList(), _MOST_CHARACTERS
    async with aclosing(session.tools()) as tools:
        async for listed in tools:
            if len(found.tools) + len(found.left_out) == MOST_TOOLS or room < 0:
                found.left_out.append(f"The list is too long, so only {len(found.tools):,} tools are used.")
                break
            try:
                tool = found.tools.setdefault(listed["name"], definitions.read(listed))
                room -= len(tool.text) + tool.size
            except Unusable as why:
                found.left_out.append(f"The tool {listed['name'][:80]!r} is left out: {why}.")
    return found


class _Attempt:
    def __init__(self, url: str, headers: Mapping[str, str], earlier: "_Attempt | None") -> None:
        self.outcome = fetch(url, headers)
        self.began = time.monotonic()
        self.signed = _digest(headers)
        earlier = earlier if earlier and earlier.signed == self.signed else None
        self._last: Future[ToolList] | None = earlier.outcome if earlier else None
        self._patience = _RETRY_WAIT_SECONDS if earlier and earlier.outcome.exception() else WAIT_SECONDS

    def serves(self, headers: Mapping[str, str]) -> bool:
        if self.signed != _digest(headers):
            return False
        if not self.outcome.done():
            return True
        return time.monotonic() - self.began < (_RETRY_SECONDS if self.outcome.exception() else KEPT_SECONDS)

    def result(self) -> ToolList:
        """The time to wait counts from its start, so later turns do not wait for the same slow answer."""
        try:
            return self.outcome.result(max(0, self.began + self._patience - time.monotonic()))
        except TimeoutError:
            if self._last:
                return self._last.result()
            raise too_slow(self._patience) from None


class Lists:
    """`owner` is the user whose own credentials a list was made with, or None if all users share it."""

    def __init__(self) -> None:
        self._attempts: OrderedDict[tuple[str, str, Any], _Attempt] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, name: str, url: str, owner: Any, headers: Mapping[str, str]) -> ToolList:
        """Raises `ServerFailure`."""
        key = (name, url, owner)
        with self._lock:
            attempt = self._attempts.pop(key, None)
            if not (attempt and attempt.serves(headers)):
                attempt = _Attempt(url, headers, attempt)
            self._attempts[key] = attempt
            if len(self._attempts) > _MOST_KEPT:
                self._attempts.popitem(last=False)
        try:
            return attempt.result()
        except ServerFailure as failure:  # It is raised for every turn, and its traceback would grow.
            raise failure.with_traceback(None) from None

    def forget(self, name: str, url: str, owner: Any) -> None:
        with self._lock:
            self._attempts.pop((name, url, owner), None)


def _digest(headers: Mapping[str, str]) -> bytes:
    return hashlib.sha256(repr(sorted(headers.items())).encode()).digest()
