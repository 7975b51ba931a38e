"""Tries other servers, for the admin's test and for the commands."""

from collections.abc import Iterator
from typing import Any

from ai.diagnosis.findings import Finding, failed, ok, warning
from ai.tools.registry import Registry
from ai.tools.sources.mcp.source import ServerTools
from ai.tools.toolbox import McpServer

_FIX = "Check its address, which often ends in /mcp, and its key."
_NEEDS_A_USER = "It takes each user's own credentials. Try it with manage.py ai_tools --user NAME."


def joined(site: Registry, servers: list[McpServer], user: Any = None) -> Registry:
    """The site's tools with those that these servers list now."""
    return site.joined_by([site.mcp_source.tools_of(server, user, afresh=True) for server in servers])


def findings(found: ServerTools, *, with_user: bool) -> Iterator[Finding]:
    if not found.failure:
        reads = ", ".join(tool.definition.name for tool in found.tools if tool.reads) or "none"
        yield ok(f"Tools of “{found.server.name}”: {len(found.tools):,}. Those that run unasked: {reads}.")
    elif found.server.credentials and not with_user and found.was_refused:
        yield warning(found.failure, _NEEDS_A_USER)
    else:
        yield failed(found.failure, _FIX)
    yield from map(warning, found.remarks)
