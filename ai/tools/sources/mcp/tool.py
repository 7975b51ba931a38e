"""One tool of another server: how it is shown, found and called."""

import re
import time
from collections.abc import Mapping
from concurrent.futures import wait
from contextlib import aclosing
from typing import TYPE_CHECKING, Any

from django.utils.functional import cached_property
from django.utils.translation import gettext as _

from ai.models import db
from ai.tools import outlines
from ai.tools.context import CallContext
from ai.tools.hooks import Answer, Preview, ToolError, Unsure
from ai.tools.schemas import Schema
from ai.tools.search import Topic
from ai.tools.sources.mcp import definitions, results
from ai.tools.sources.mcp.definitions import Definition
from ai.tools.sources.mcp.failures import ServerFailure, too_slow
from ai.tools.things import field_in_words
from ai.tools.tool import Tool, arguments_in_words, short
from ai.tools.toolbox import McpServer, Options
from ai.tools.vocabulary import ACTIONS

if TYPE_CHECKING:
    from ai.tools.sources.mcp.connection import Session

_LOOK_EVERY = 0.1  # Seconds between looks at whether the call was given up.
_EARLY = 0.3  # Seconds. It gives up before its waiter does, since it knows better what happened.


class McpTool(Tool):
    def __init__(self, server: McpServer, definition: Definition, name: str, *, reads: bool) -> None:
        super().__init__(Options(), name=name, description=definition.description, reads=reads)
        self.server, self._settings, self.definition = server.name, server, definition

    def whole_schema(self) -> Schema:
        return self.definition.schema

    @cached_property
    def is_abridged(self) -> bool:
        return outlines.is_large(self.parameters, is_named=bool(self._settings.pinned))

    @property
    def topic(self) -> Topic:
        words = field_in_words(self.name.removeprefix(self.server)).lower().split()
        verb = next((word for word in words if word in ACTIONS), "")
        thing = "-".join(word for word in words if word != verb) or verb
        return Topic(thing, self.description, self.schema["properties"], ACTIONS.get(verb, ""), self.server)

    def label(self, arguments: Mapping[str, Any]) -> str:
        return label(self.server, self.name, arguments)

    def preview(self, call: CallContext) -> Preview:
        """It has none of the server's own words but names."""
        lines = [_("This is sent to another server, “%(server)s”.") % {"server": self.server}]
        if self.definition.name in self._settings.reads:
            lines.append(_("It asks because the server has changed this tool since it was accepted."))
        text = "\n".join([*lines, arguments_in_words(call.arguments)]).strip()
        state = f"{self._settings.url} {self.definition.fingerprint}"
        return Preview(self.label(call.arguments), text, state=state, undoable=False)

    def run(self, call: CallContext, etag: str) -> Answer:
        source = call.registry.mcp_source
        server = source.named(self.server)  # A superuser may have changed it since the turn began.
        is_same = server and server.url == self._settings.url
        if not (server and is_same) or (self.reads and self.definition.name not in server.reads):
            raise ToolError(f"The site's settings for “{self.server}” have changed, so nothing was sent.")
        if (headers := source.headers_for(server, call.user)) is None:
            raise ToolError(f"This user may not use the server “{self.server}”.")
        db.release_pooled()
        request = _Request(self, call.arguments)
        try:
            result = request.send(server.url, headers, call)
        except ServerFailure as failure:
            source.forget(server, call.user)  # So the next turn finds out how the server is now.
            may_have_run = request.was_sent and not (self.reads or failure.is_refusal)
            raise (Unsure if may_have_run else ToolError)(failure.in_full(self.server)) from None
        if result.get("isError"):
            raise ToolError(ServerFailure("reported an error", results.error_of(result)).in_full(self.server))
        return Answer(200, results.for_model(result))


class _Request:
    def __init__(self, tool: McpTool, arguments: Mapping[str, Any]) -> None:
        self._tool, names = tool, tool.definition.argument_names
        self._arguments = {names.get(name, name): value for name, value in arguments.items()}
        self.was_sent = False

    def send(self, url: str, headers: Mapping[str, str], call: CallContext) -> dict[str, Any]:
        from ai.tools.sources.mcp.connection import Connection

        progress = call.progress
        outcome = Connection(url, headers, progress.seconds, self._check_and_call).outcome
        while not (progress.abandoned or outcome.done()) and time.monotonic() < progress.deadline - _EARLY:
            wait([outcome], _LOOK_EVERY)
        if outcome.cancel():
            raise too_slow(progress.seconds)
        return outcome.result()

    async def _check_and_call(self, session: "Session") -> dict[str, Any]:
        """Lists first: the tool must still be as it was offered, and the SDK learns which headers to send."""
        known = self._tool.definition
        async with aclosing(session.tools()) as tools:
            listed = await anext((each async for each in tools if each["name"] == known.name), None)
        if listed is None:
            raise ServerFailure("no longer has this tool")
        if definitions.fingerprint(listed) != known.fingerprint:
            raise ServerFailure("has changed this tool, so it was not run. The next turn can ask to run it")
        self.was_sent = True
        return await session.call(known.name, self._arguments)


def label(server: str, name: str, arguments: Mapping[str, Any]) -> str:
    """Needs no list of tools, so that a card keeps its label while the server is away."""
    action = field_in_words(re.sub(r"_[0-9a-f]{8}$", "", name).removeprefix(server)[:80])
    words = _("%(action)s on %(server)s") % {"action": action or _("A tool"), "server": server}
    subject = next((value for value in arguments.values() if value and isinstance(value, str)), None)
    return f"{words}: {short(subject)}" if subject else words
