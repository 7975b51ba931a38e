"""Which servers the site has, how each user signs in to them, and which of their tools run unasked."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from django.views.decorators.debug import sensitive_variables

from ai.core.errors import without_text
from ai.core.mcp_names import is_header
from ai.models import AddedMcpServer, McpDefinition, db, prepared
from ai.tools.hooks import ToolError
from ai.tools.sources.mcp import definitions, lists, tool
from ai.tools.sources.mcp.failures import ServerFailure
from ai.tools.sources.mcp.keys import Key
from ai.tools.sources.mcp.tool import McpTool
from ai.tools.toolbox import Headers, McpServer, Toolbox

logger = logging.getLogger(__name__)

_AUDIENCES = {
    "staff": lambda user: getattr(user, "is_staff", False),
    "superusers": lambda user: getattr(user, "is_superuser", False),
}


class _WithLostKey(McpServer):
    """Its stored key can no longer be decrypted."""


@dataclass
class ServerTools:
    """What one server gives one user."""

    server: McpServer
    tools: list[McpTool] = field(default_factory=list)
    failure: str = ""  # Why it gives none, as a sentence for the user.
    was_refused: bool = False  # The server is there, and turned the request down.
    remarks: list[str] = field(default_factory=list)  # For an administrator.

    @property
    def size(self) -> int:
        return sum(tool.definition.size for tool in self.tools)

    def leave_out(self, is_taken: Callable[[str], bool]) -> None:
        taken = [tool for tool in self.tools if is_taken(tool.name)]
        self.remarks += [f"The tool {tool.name} is left out: its name is taken." for tool in taken]
        self.tools = [tool for tool in self.tools if tool not in taken]


class McpSource:
    """Unlike the site's own tools, these differ by user and over time, so they are asked for in each turn."""

    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox
        self._lists = lists.Lists()
        self._names = {server.name for server in toolbox.servers}  # `servers` keeps this up to date.

    def servers(self) -> list[McpServer]:
        """Those of the Toolbox, and those that are enabled in the admin. It is one small query."""
        servers = {server.name: server for server in self._toolbox.servers}
        for row in sorted(prepared.select(AddedMcpServer, enabled=True), key=lambda row: row.pk):
            servers.setdefault(row.name, self.of_row(row))
        self._names = set(servers)
        return list(servers.values())

    def named(self, name: str) -> McpServer | None:
        return next((server for server in self.servers() if server.name == name), None)

    @sensitive_variables()
    def of_row(self, row: AddedMcpServer) -> McpServer:
        key = row.key
        return (_WithLostKey if key is None else McpServer)(
            row.name,
            row.url,
            reads=row.reads,
            key=key or "",
            key_header=row.key_header,
            credentials=self._toolbox.mcp_credentials.get(row.url),
            allow=_AUDIENCES.get(row.audience),
        )

    def server_of(self, tool_name: str) -> str:
        """The longest name wins, so that the server `wiki` cannot have tools that pass for `wiki_two`'s."""
        return max((name for name in self._names if tool_name.startswith(f"{name}_")), key=len, default="")

    def label(self, name: str, arguments: Mapping[str, Any]) -> str:
        """Empty unless the name is that of another server's tool."""
        server = self.server_of(name)
        return server and tool.label(server, name, arguments)

    @sensitive_variables()
    def headers_for(self, server: McpServer, user: Any) -> Headers | None:
        """None if the server is not for this user. Without a user, only the site's own key is sent."""
        if (own := {} if user is None else _own_headers(server, user)) is None:
            return None
        if isinstance(server, _WithLostKey):
            raise ToolError("Its key cannot be decrypted. A superuser must enter it again.")
        name, key = server.key_header.lower(), (server.key or "").strip()
        shared = {name: Key(f"Bearer {key}" if name == "authorization" else key)} if key else {}
        return {**shared, **own}

    def forget(self, server: McpServer, user: Any) -> None:
        self._lists.forget(server.name, server.url, _owner(server, user))

    @sensitive_variables()
    def tools_of(self, server: McpServer, user: Any, *, afresh: bool = False) -> ServerTools:
        """`afresh` passes over the remembered list, and waits as long as a list may take."""
        try:
            if (headers := self.headers_for(server, user)) is None:
                return ServerTools(server, remarks=["It is not offered to this user."])
            db.release_pooled()
            if afresh:
                listed = lists.fetch(server.url, headers).result()
            else:
                listed = self._lists.get(server.name, server.url, _owner(server, user), headers)
            return self._tools_in(listed, server)
        except ServerFailure as failure:
            remarks = [f"It said: “{failure.said}”"] if failure.said else []
            return ServerTools(server, [], failure.of(server.name), failure.is_refusal, remarks)
        except ToolError as refusal:
            return ServerTools(server, failure=f"The server “{server.name}” cannot be used. {refusal}")

    def _tools_in(self, listed: lists.ToolList, server: McpServer) -> ServerTools:
        found = ServerTools(server, remarks=list(listed.left_out))
        accepted = McpDefinition.objects.compare(server.name, listed.tools.values(), server.reads)
        names = definitions.plain_names(listed.tools, f"{server.name}_")
        for own, name in sorted(names.items()):  # In a fixed order, so that a provider's cache holds.
            reads = own in server.reads and own in accepted
            found.tools.append(McpTool(server, listed.tools[own], name, reads=reads))
        found.leave_out(lambda name: len(self.server_of(name)) > len(server.name))
        if changed := _in_short(listed.tools.keys() - accepted):
            found.remarks.append(f"Changed, and not yet accepted under MCP tools in the admin: {changed}.")
        if missing := _in_short(set(server.reads) - listed.tools.keys()):
            found.remarks.append(f"Named as reads, but not among its tools: {missing}.")
        return found


def load_sdk() -> None:
    """It takes a second or so, which is no server's fault, and must not count against one."""
    import_module("ai.tools.sources.mcp.connection")


@sensitive_variables()
def _own_headers(server: McpServer, user: Any) -> dict[str, str] | None:
    try:
        if server.allow and not server.allow(user):
            return None
        if (given := server.credentials(user) if server.credentials else {}) is None:
            return None
        own = {name.lower(): value.strip() for name, value in given.items()}
        if all(is_header(name, value) for name, value in own.items()):
            return own
        logger.error("Each header for the MCP server %r must be one line of plain ASCII.", server.name)
    except ToolError:
        raise
    except Exception as error:  # The site's hooks may raise anything.
        logger.error("A hook of the MCP server %r raised %s", server.name, without_text(error))
    raise ToolError("The site failed to sign in to it. An administrator can find the cause in the log.")


def _owner(server: McpServer, user: Any) -> Any:
    return user.pk if server.credentials and user is not None else None


def _in_short(names: Iterable[str]) -> str:
    listed = sorted(names)
    return ", ".join(listed[:10]) + (f" and {len(listed) - 10} more" if len(listed) > 10 else "")
