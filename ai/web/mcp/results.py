"""A call in MCP's terms: its preview as a question for the user, and its outcome for their model."""

import json

import mcp_types as types
from django.utils.translation import gettext as _

from ai.core.text import to_json
from ai.models import Call, CallState
from ai.tools import registry
from ai.tools.finding import TOOL_FINDER
from ai.web.mcp import listing

_LONGEST_PREVIEW = 4000  # Characters. Clients show a question in a small dialog.


def question(call: Call, link: str) -> types.ElicitRequestFormParams:
    """It has no fields, so accepting it approves."""
    preview = call.preview or {}
    lines = preview.get("diff", "").removeprefix("--- before\n+++ after\n").splitlines()
    difference = "\n".join(
        line.rpartition("@@")[2].strip() if line.startswith("@@") else line for line in lines
    )
    details = "\n\n".join(filter(None, [preview.get("text"), difference.strip("\n")]))
    if len(details) > _LONGEST_PREVIEW:
        cut = _("This is only the beginning. Before you accept, see all of it on the site.")
        details = f"{details[:_LONGEST_PREVIEW]}…\n\n{cut}"
    undo: dict[object, str] = {True: _("You can undo this on the site."), False: _("This cannot be undone.")}
    ending = [undo.get(preview.get("undoable")), _("Accept to approve it, or decide at %s") % link]
    message = "\n\n".join(filter(None, [call.title, details, " ".join(filter(None, ending))]))
    return types.ElicitRequestFormParams(
        message=message, requested_schema={"type": "object", "properties": {}}
    )


def of_call(call: Call, link: str) -> types.CallToolResult:
    if call.undecided:
        return refusal(
            f"Nothing was done yet, because the user must approve this first: {call.title}. "
            f"Give them this link: {link} It runs when they approve it there, so do not call it again."
        )
    if call.result is None:
        return refusal(f"The call is still running. Do not make it again. Its outcome will be at {link}")
    data = json.loads(call.result)
    if call.name == TOOL_FINDER and registry.current().is_searched:
        data = listing.with_schemas(data)
    texts = [to_json(data)]
    if call.change:
        texts.append(f"{call.title}. The user can {'see or undo' if call.undo else 'see'} this at {link}")
    return types.CallToolResult(
        content=[types.TextContent(text=text) for text in texts],
        structured_content=data if isinstance(data, dict) else {"data": data},
        is_error=call.state != CallState.OK,
    )


def refusal(detail: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=detail)], is_error=True)
