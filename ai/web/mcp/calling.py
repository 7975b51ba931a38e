"""A client's call, from its request to its result. It is a turn, so the record holds all of its state."""

import asyncio
from contextlib import suppress
from typing import Any, NamedTuple, Self

import mcp_types as types
from django.utils.translation import gettext as _
from mcp.shared.exceptions import MCPError

from ai import conf
from ai.core.errors import Conflict, Invalid, NotFound
from ai.core.text import clean_json
from ai.engine import deciding, direct, repeats, service
from ai.models import Call, Turn, db
from ai.tools import registry
from ai.tools.finding import TOOL_FINDER
from ai.tools.tool import Tool
from ai.web.mcp import listing, results
from ai.web.mcp.client import Client

_SPARE_SECONDS = 20  # For a worker to take the turn, beyond the time that the tool may take.
APPROVAL = "approval"  # The key of the one question, and of its answer.


class NotAsked(Invalid):
    def __init__(self) -> None:
        super().__init__("This answers no question that was asked about this call. Make the call anew.")


class Asked(NamedTuple):
    """Names a preview that was put to the user. The client sends it back as text, with their answer."""

    turn: str
    call: str
    revision: int

    def __str__(self) -> str:
        return f"{self.turn}.{self.call}.{self.revision}"

    @classmethod
    def parse(cls, text: object) -> Self:
        try:
            turn, call, revision = clean_json(str(text)).split(".")
            return cls(turn, call, int(revision))
        except ValueError:
            raise NotAsked from None


class Question(NamedTuple):
    asked: Asked
    form: types.ElicitRequestFormParams
    with_link: types.CallToolResult  # What the client gets if the question cannot be put.


async def call(
    client: Client, params: types.CallToolRequestParams, *, can_ask: bool
) -> types.CallToolResult | Question:
    tool, arguments = await db.read(_named, params.name, params.arguments or {})
    if params.request_state is not None:
        asked = Asked.parse(params.request_state)
        if not _is_same(await db.read(_find, client, asked), tool, arguments):
            raise NotAsked
        if isinstance(response := (params.input_responses or {}).get(APPROVAL), types.ElicitResult):
            await answer(client, asked, approve=response.action == "accept")
        return await outcome(client, asked.turn)
    if tool.asks and not can_ask:
        # A model that was given a link tends to call again, and must not pile up approvals of one change.
        for waiting in await db.read(direct.waiting_calls, client.user, tool.name):
            if _is_same(waiting, tool, arguments):
                return await outcome(client, waiting.turn_id)
    started = await service.start_call(client.user, _("MCP client: %s") % client.name, tool, arguments)
    return await outcome(client, started.turn.pk)


def _is_same(earlier: Call, tool: Tool, arguments: dict[str, Any]) -> bool:
    sent = earlier.arguments if earlier.proposed is None else earlier.proposed
    return earlier.name == tool.name and repeats.comparable(sent) == repeats.comparable(arguments)


def _named(name: str, arguments: dict[str, Any]) -> tuple[Tool, dict[str, Any]]:
    """Only the site's own tools are passed on, and none of another server's."""
    site, reads_only = registry.current(), False
    try:
        arguments = clean_json(arguments)
    except ValueError as error:
        raise Invalid(str(error)) from None
    if site.is_searched and name in (listing.CALL_READ, listing.CALL_WRITE):
        reads_only = name == listing.CALL_READ
        name, arguments = str(arguments.get("tool")), arguments.get("arguments") or {}
        if name not in site.tools or not isinstance(arguments, dict):
            raise Invalid(f"Give `tool`, a name from {TOOL_FINDER}, and its `arguments` as an object.")
    if name not in site.tools or (tool := next(site.built([name]), None)) is None:
        raise MCPError(types.INVALID_PARAMS, f"There is no tool called {name[:64]!r}.")
    if reads_only and not tool.reads:
        raise Invalid(f"{name} changes something, so call it with {listing.CALL_WRITE}.")
    return tool, arguments


def _find(client: Client, asked: Asked) -> Call:
    calls = Call.objects.filter(turn__model=Turn.NO_MODEL)
    try:
        return calls.find(client.user, asked.turn, asked.call)
    except NotFound:
        raise NotAsked from None


async def answer(client: Client, asked: Asked, *, approve: bool, reason: str = "") -> None:
    await db.read(_find, client, asked)
    verdict = deciding.Verdict(call=asked.call, approve=approve, revision=asked.revision, reason=reason)
    with suppress(Conflict):  # It was decided or corrected on the site, and the outcome will show that.
        await service.decide(client.user, asked.turn, verdict)


async def outcome(client: Client, turn_id: str) -> types.CallToolResult | Question:
    """Waits until the turn's call has ended, or needs a decision."""
    with suppress(TimeoutError):
        async with asyncio.timeout(conf.current().tool_timeout + _SPARE_SECONDS):
            await service.wait(turn_id, on_waiting=lambda turn: True)
    return await db.read(_outcome_so_far, client, turn_id)


def _outcome_so_far(client: Client, turn_id: str) -> types.CallToolResult | Question:
    calls = Call.objects.filter(turn=turn_id).select_related("turn", "reply")
    if (call := calls.order_by("message").first()) is None:
        raise NotFound("The call's thread was deleted.")
    link = client.link_to(call.turn.thread_id)
    result = results.of_call(call, link)
    if call.undecided:
        return Question(Asked(turn_id, call.pk, call.turn.revision), results.question(call, link), result)
    return result
