"""Previews, calls and undoes tools as their user. Whatever goes wrong comes back as a failed result."""

import logging
import re
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from ai import conf
from ai.core.text import clean
from ai.tools import guides, previews, registry, wording
from ai.tools.endpoints import Endpoint
from ai.tools.hooks import Answer, BadArguments, ToolError
from ai.tools.previews import Shown
from ai.tools.registry import Tool
from ai.tools.results import shorten
from ai.tools.threads import Overdue, Progress, in_thread
from ai.tools.visits import Caller, Visit, visit

__all__ = ["Caller", "Shown", "ToolResult", "call", "preview", "undo"]

logger = logging.getLogger(__name__)
T = TypeVar("T")

_MAX_ERROR = 8000
_STALE = "It changed after the preview was shown, so nothing was done. Read it again before asking again."
_CHANGED_SINCE = "It was changed again since then, so this can no longer be undone."


@dataclass(frozen=True)
class ToolResult:
    ok: bool
    content: str
    """JSON text for the model."""
    error: str | None = None
    unknown: bool = False
    """A write began and did not answer in time."""
    botched: bool = False
    """The arguments did not fit the tool."""
    change: dict[str, str] | None = None
    undo: dict[str, Any] | None = None
    link: str = ""


async def preview(caller: Caller, name: str, arguments: Any) -> Shown | ToolResult:
    """What to ask the user to approve, or the failure of a call that cannot run."""

    def work(progress: Progress) -> Shown:
        tool = _tool(name)
        with visit(registry.current(), caller, _checked(tool, arguments), progress) as site:
            return previews.shown(previews.preview_of(tool, site), site)

    return await _guarded(caller, name, work)


async def call(caller: Caller, name: str, arguments: Any, approved: Shown | None = None) -> ToolResult:
    """Run a tool. With `approved`, only if its preview is still that one."""

    def work(progress: Progress) -> ToolResult:
        tool = _tool(name)
        with visit(registry.current(), caller, _checked(tool, arguments), progress) as site:
            return _call(tool, site, approved)

    return await _guarded(caller, name, work)


async def undo(caller: Caller, undo: Mapping[str, Any]) -> ToolResult:
    """Take a change back, by the steps that its result stored."""

    def work(progress: Progress) -> ToolResult:
        with visit(registry.current(), caller, {}, progress) as site:
            return _undo(site, undo["steps"])

    return await _guarded(caller, "undo", work)


async def _guarded(caller: Caller, name: str, work: Callable[[Progress], T]) -> T | ToolResult:
    seconds = conf.current().tool_timeout
    progress = Progress(seconds)
    try:
        return await in_thread(name, lambda: work(progress), progress)
    except ToolError as error:
        failure = _failed(str(error) or "The call was refused.")
        failure = replace(failure, botched=isinstance(error, BadArguments))
    except Overdue:
        logger.warning("Tool %.64r of turn %s timed out for user %s", name, caller.turn_id, caller.user_id)
        failure = _failed(f"The site did not answer within {seconds:g} seconds.")
        if progress.writing:
            unsure = f"{failure.error} It is unknown whether the change was made: check before trying again."
            failure = replace(_failed(unsure), unknown=True)
    except Exception as error:
        # The error's own text is left out, since it may quote the arguments.
        frames = "".join(traceback.format_tb(error.__traceback__))
        logger.error(
            "Tool %.64r of turn %s raised %s\n%s", name, caller.turn_id, type(error).__name__, frames
        )
        failure = _failed("The tool failed inside the site. An administrator can find the cause in the log.")
    known: ToolResult | None = progress.result
    return known or failure


def _tool(name: str) -> Tool:
    tools = registry.current().tools
    if name not in tools:
        offered = f"The tools are: {', '.join(tools)}." if tools else "This site has no tools."
        raise ToolError(f"There is no tool called {name[:64]!r}. {offered}")
    return tools[name]


def _checked(tool: Tool, arguments: Any) -> dict[str, Any]:
    try:
        return tool.target.check(arguments)
    except ToolError as error:
        help_ = f" {guides.READER} tells what it takes." if tool.has_guide else ""
        raise BadArguments(f"{error} Mend that, and call it again.{help_}") from None


def _call(tool: Tool, site: Visit, approved: Shown | None) -> ToolResult:
    etag = _confirm(tool, site, approved) if approved else ""
    before = previews.before_change(tool, site)
    answer = _run(tool, site, etag)
    if etag and answer.status == 412:
        raise ToolError(_STALE)
    result = site.progress.result = _result(answer)
    if not answer.ok:
        return result
    fields = answer.data if isinstance(answer.data, dict) else {}
    # The answer comes last, so that the link follows a thing that was renamed.
    link = wording.link(tool.options.link, {**site.arguments, **fields})
    result = site.progress.result = replace(result, link=link)
    if change := previews.change_of(tool, site, before, answer):
        card, steps = previews.stored(change)
        result = site.progress.result = replace(result, change=card, undo=steps)
    return result


def _confirm(tool: Tool, site: Visit, approved: Shown) -> str:
    """Check that the user approved what would happen now, and return the ETag to hold the site to."""
    now = previews.preview_of(tool, site)
    if previews.shown(now, site).state != approved.state:
        raise ToolError(_STALE)
    return now.etag


def _run(tool: Tool, site: Visit, etag: str) -> Answer:
    if not tool.reads:
        site.progress.begin_write()
    try:
        if isinstance(tool.target, Endpoint):
            return site.send(tool.target, site.arguments, etag)
        return tool.target.run(site.user, site.arguments)
    finally:
        site.forget_reads()


def _undo(site: Visit, steps: list[Mapping[str, Any]]) -> ToolResult:
    written = False
    for step in steps:
        endpoint = site.registry.api.find(step["operation"])
        arguments = endpoint.check(step["arguments"])
        if endpoint.method != "GET":
            site.progress.begin_write()
        answer = site.send(endpoint, arguments, step["if_match"])
        if fault := _undo_fault(answer, step["expect"]):
            raise ToolError(f"It was only partly undone. {fault}" if written else fault)
        written = written or endpoint.method != "GET"
    result = site.progress.result = _result(Answer(200, {"undone": True}))
    return result


def _undo_fault(answer: Answer, expected: Mapping[str, Any]) -> str:
    if answer.status == 412:
        return _CHANGED_SINCE
    if not answer.ok:
        return answer.error
    fields = answer.data if isinstance(answer.data, dict) else {}
    return _CHANGED_SINCE if any(fields.get(name) != value for name, value in expected.items()) else ""


def _result(answer: Answer) -> ToolResult:
    if not answer.ok:
        return _failed(answer.error, answer)
    data = {"ok": True, "status": answer.status} if answer.data is None else answer.data
    # Some APIs page by this header alone, and the model would take the first page for the whole.
    if following := re.search(r'<([^<>]*)>;\s*rel="?next\b', answer.headers.get("link", "")):
        data = {"data": data, "next": following[1]}
    return ToolResult(True, shorten(data, registry.current().toolbox.max_result_characters))


def _failed(error: str, answer: Answer | None = None) -> ToolResult:
    content: dict[str, Any] = {"error": clean(error)[: _MAX_ERROR // 2]}
    if answer and answer.data is not None:
        content["answer"] = answer.data
    return ToolResult(False, shorten(content, _MAX_ERROR), content["error"])
