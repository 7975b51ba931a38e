"""Adds other servers' tools to the site's own, for one user. A server that fails costs only its own."""

import asyncio
import logging
from collections.abc import Sequence

from ai.core.errors import without_text
from ai.models import db
from ai.tools import registry
from ai.tools.context import Caller, as_user
from ai.tools.hooks import ToolError
from ai.tools.registry import Registry
from ai.tools.sources.mcp import lists
from ai.tools.sources.mcp.source import ServerTools, load_sdk
from ai.tools.threads import FOR_OTHER_SERVERS, Overdue, Progress, in_thread
from ai.tools.toolbox import McpServer

logger = logging.getLogger("ai.turns")

Server = McpServer
_HOOK_SECONDS = 3


def listed() -> list[Server]:
    return registry.current().mcp_source.servers()


async def tools_for(caller: Caller, servers: Sequence[Server] | None = None) -> Registry:
    """`servers` spares a query to a caller that has `listed` them already."""
    if servers is None:
        servers = await db.until_done(lambda: db.read(listed))
    site = registry.current()
    if not servers:
        return site
    await asyncio.to_thread(load_sdk)
    found = await asyncio.gather(*(_ask(site, caller, server) for server in servers))
    for each in found:
        if each.failure:
            logger.warning("turn=%s %s", caller.turn_id, each.failure)
    return await db.read(site.joined_by, found)


async def _ask(site: Registry, caller: Caller, server: Server) -> ServerTools:
    def work() -> ServerTools:
        with as_user(site, caller, {}, progress) as call:
            return site.mcp_source.tools_of(server, call.user)

    progress = Progress(lists.WAIT_SECONDS + _HOOK_SECONDS)
    try:
        return await in_thread(f"the tools of {server.name}", work, progress, FOR_OTHER_SERVERS)
    except ToolError:  # The user may no longer use any tool.
        return ServerTools(server)
    except Overdue:
        return ServerTools(server, failure=f"The site took too long to get the tools of “{server.name}”.")
    except Exception as error:
        logger.error("Getting the tools of %r raised %s", server.name, without_text(error))
        return ServerTools(server, failure=f"The site failed to get the tools of “{server.name}”.")
