"""The user's tools, as MCP describes tools."""

from typing import Any

import mcp_types as types

from ai.models import db
from ai.tools import finding, offering, registry
from ai.tools.context import Caller
from ai.tools.tool import Tool
from ai.web.mcp.client import Client

# Most clients let their model call only what is listed, so a tool that was found is called through these.
CALL_READ, CALL_WRITE = "call_found_read_tool", "call_found_tool"
_BY_NAME = {
    "type": "object",
    "properties": {"tool": {"type": "string"}, "arguments": {"type": "object"}},
    "required": ["tool"],
}
_DESCRIBED = 4  # Of a search's results.


async def tools_of(client: Client) -> list[types.Tool]:
    site = await db.read(registry.current)
    pinned = list(site.built(site.pinned))
    offer = await offering.fetch(Caller(client.user.pk, "", ""), pinned)
    listed = [_described(tool) for tool in pinned if tool.name not in offer.withheld]
    return [*listed, _caller(CALL_READ), _caller(CALL_WRITE)] if site.is_searched else listed


def _described(tool: Tool) -> types.Tool:
    return types.Tool(
        name=tool.name,
        title=tool.in_words(),
        description=tool.description,
        input_schema=dict(tool.spec.parameters),
        annotations=_annotations(reads=tool.reads, asks=tool.asks),
    )


def _caller(name: str) -> types.Tool:
    reads = name == CALL_READ
    which = "that only reads" if reads else "that changes something"
    return types.Tool(
        name=name,
        description=f"Call a tool {which}, which {finding.TOOL_FINDER} has found.",
        input_schema=_BY_NAME,
        annotations=_annotations(reads=reads, asks=not reads),
    )


def _annotations(*, reads: bool, asks: bool) -> types.ToolAnnotations:
    return types.ToolAnnotations(read_only_hint=reads, destructive_hint=asks, idempotent_hint=reads)


def with_schemas(found: dict[str, Any]) -> dict[str, Any]:
    """A search's result. In the chat, the best tools would join the prompt; here they are spelled out."""
    whole = (entry for entry in found.get("tools", ()) if isinstance(entry, dict) and "name" in entry)
    if not (entries := {entry["name"]: entry for entry in whole}):  # It failed, or was shortened.
        return found
    for place, tool in enumerate(registry.current().built(list(entries))):
        entries[tool.name]["call_with"] = CALL_READ if tool.reads else CALL_WRITE
        if place < _DESCRIBED:
            entries[tool.name] |= {"description": tool.description, "input_schema": tool.spec.parameters}
    return found | {"note": "For the schema of a tool that has none here, search for its exact name."}
