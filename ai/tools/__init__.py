"""A tool is called as the user. It comes from the site's API, its admin, a function or an MCP server.

The site lists its tools in a `Toolbox` and names that in the setting `AI_TOOLS`::

    toolbox = Toolbox(
        "tickets_list",
        Operation("tickets_close", label="Close ticket {id}", link="/tickets/{id}/"),
        instructions="You help support agents with their team's tickets.",
    )
"""

from ai.tools.diffs import diff
from ai.tools.hooks import Answer, Call, Change, Preview, Step, ToolError
from ai.tools.toolbox import Function, McpServer, Operation, Toolbox

__all__ = [
    "Answer",
    "Call",
    "Change",
    "Function",
    "McpServer",
    "Operation",
    "Preview",
    "Step",
    "ToolError",
    "Toolbox",
    "diff",
]
