"""Previews, calls and undoes tools as their user. Whatever goes wrong comes back as a failed outcome."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

from django.utils.translation import gettext as _

from ai import conf
from ai.core.errors import without_text
from ai.models import CallState, db
from ai.tools import confirming, other_servers, outcomes, outlines, registry, results
from ai.tools.arguments import instead_of
from ai.tools.confirming import ShownPreview, Stale
from ai.tools.context import CallContext, Caller, as_user
from ai.tools.hooks import Answer, BadArguments, Change, PartlyDone, ToolError, Unsure
from ai.tools.outcomes import Outcome, failed, unknown
from ai.tools.threads import FOR_CALLS, FOR_OTHER_SERVERS, Overdue, Progress, in_thread
from ai.tools.tool import GUIDE_READER, Tool

logger = logging.getLogger(__name__)
T = TypeVar("T")

_OUTAGE_SECONDS = 120
_CRASHES = (500, 502, 504)  # The site may have got anywhere before it answered so.
_CRASHED = "The tool failed inside the site. An administrator can find the cause in the log."
_UNDONE = Outcome(CallState.OK, "{}")


async def preview(caller: Caller, name: str, arguments: Any) -> ShownPreview | Outcome:
    """What to ask the user to approve, or the failure of a call that cannot run."""
    if not caller.tools and not (await db.read(registry.current)).get(
        name
    ):  # A correction, outside its turn.
        caller = replace(caller, tools=await other_servers.tools_for(caller))

    def work(progress: Progress) -> ShownPreview:
        with _prepared(caller, name, arguments, progress) as (tool, context, _part):
            return confirming.show(tool, context)

    return await _guarded(caller, name, work)


async def call(caller: Caller, name: str, arguments: Any, approved: ShownPreview | None = None) -> Outcome:
    """Runs a tool. With `approved`, it runs only if what it touches is still as it was shown."""

    def work(progress: Progress) -> Outcome:
        with _prepared(caller, name, arguments, progress) as (tool, context, portion):
            context.confirmed = confirming.confirm(tool, context, approved) if approved else None
            return _call(tool, context, portion)

    return await _guarded(caller, name, work)


async def undo(caller: Caller, undo: Mapping[str, Any]) -> Outcome:
    """Takes a change back, by the steps that a site's hook stored."""

    def work(progress: Progress) -> Outcome:
        with as_user(registry.current(), caller, {}, progress) as context:
            context.registry.api_source.undo(context, undo["steps"])
            progress.result = _UNDONE
            return _UNDONE

    return await _guarded(caller, "undo", work)


async def undo_rows(caller: Caller, rows: list[dict[str, Any]]) -> list[str]:
    """For each row, why it was not restored, or "". It is safe to repeat."""
    refusals: dict[int, str] = {}

    def work(progress: Progress) -> Outcome:
        with as_user(registry.current(), caller, {}, progress) as context:
            for place in reversed(range(len(rows))):
                progress.next_row()
                refusals[place] = _take_back(context, rows[place])
        return _UNDONE

    outcome = await _guarded(caller, "undo", work)
    return [refusals.get(place, outcome.error) for place in range(len(rows))]


def _take_back(context: CallContext, row: Mapping[str, Any]) -> str:
    site = context.registry
    try:
        (site.admin_source if row["source"] == "admin" else site.api_source).take_back(context, row)
    except ToolError as error:
        return str(error)
    except Exception as error:
        if context.lost_database:
            raise
        logger.error("An undo of turn %s raised %s", context.caller.turn_id, without_text(error))
        return _CRASHED
    return ""


async def _guarded(caller: Caller, name: str, work: Callable[[Progress], T]) -> T | Outcome:
    """Work that failed because the database went away is done again, unless it had begun to write."""
    give_up = time.monotonic() + _OUTAGE_SECONDS
    while True:
        progress = Progress(conf.current().tool_timeout)
        result = await _attempt(caller, name, work, progress)
        if not (isinstance(result, Outcome) and result.state == CallState.FAILED and progress.lost_database):
            return result
        if progress.writing:
            return unknown("The database went away during the call.")
        if time.monotonic() > give_up:
            return failed("The database is not answering, so nothing was done.")
        await asyncio.sleep(0.5)


async def _attempt(
    caller: Caller, name: str, work: Callable[[Progress], T], progress: Progress
) -> T | Outcome:
    tool = caller.tools and caller.tools.get(name)
    threads = FOR_OTHER_SERVERS if tool and tool.server else FOR_CALLS
    try:
        return await in_thread(name, lambda: work(progress), progress, threads, caller.threads)
    except ToolError as error:
        failure = _refusal(error)
    except Overdue:
        logger.warning("Tool %.64r of turn %s timed out for user %s", name, caller.turn_id, caller.user_id)
        late = f"The site did not answer within {progress.seconds:g} seconds."
        failure = unknown(late) if progress.writing else failed(late)
    except Exception as error:
        logger.error("Tool %.64r of turn %s raised %s", name, caller.turn_id, without_text(error))
        failure = unknown(_CRASHED) if progress.writing else failed(_CRASHED)
    known: Outcome | None = progress.result
    rows = list(progress.rows)
    if known is None and any(not row.problem for row in rows):  # What it got through can still be undone.
        cut_short = unknown(f"It was cut short after {len(rows)} of its rows.")
        return outcomes.with_change(cut_short, Change(_("Done before it was cut short"), rows=rows))
    return known or failure


def _refusal(error: ToolError) -> Outcome:
    if isinstance(error, Unsure):
        return unknown(str(error))
    if isinstance(error, PartlyDone):
        return unknown(f"{error} It had already changed something.")
    refusal = failed(str(error) or "The call was refused.")
    if isinstance(error, Stale):
        problem = _("Nothing was done, because it changed after you were shown this.")
        return replace(refusal, problem=problem, meanwhile=error.meanwhile)
    if isinstance(error, BadArguments):
        return replace(refusal, bad_arguments=True, problem=_("The assistant's request was not valid."))
    return refusal


@contextmanager
def _prepared(
    caller: Caller, name: str, arguments: Any, progress: Progress
) -> Iterator[tuple[Tool, CallContext, results.Portion | None]]:
    site = caller.tools or registry.current()
    if (tool := next(site.built([name]), None)) is None:
        why = site.skipped.get(name) or instead_of(name, site.pinned, "the tools are")
        raise ToolError(site.failure_of(name) or f"There is no tool called {name[:64]!r} ({why}).")
    with as_user(site, caller, {}, progress) as context:
        if not tool.allows(context):
            raise ToolError("This user does not have permission to do that.")
        context.arguments, portion = _checked(tool, arguments)
        yield tool, context, portion


def _checked(tool: Tool, arguments: Any) -> tuple[dict[str, Any], results.Portion | None]:
    try:
        if not (tool.reads and isinstance(arguments, dict)):
            return tool.check(arguments), None
        arguments, portion = results.split_off_portion(
            outlines.spread(arguments) if tool.is_abridged else arguments
        )
        return tool.check(arguments), portion
    except ToolError as error:
        help_ = f" {GUIDE_READER} tells what it takes." if tool.has_guide else ""
        raise BadArguments(f"{error} Mend that, and call it again.{help_}") from None


def _call(tool: Tool, context: CallContext, portion: results.Portion | None) -> Outcome:
    """Notes the outcome in `progress` as it grows, since a hook that runs after the write may still fail."""
    hooks, progress = tool.options, context.progress
    etag = context.confirmed.etag if context.confirmed else ""
    before = hooks.before(context) if hooks.before else None
    before = before if hooks.change else tool.before(context)
    if not tool.reads:
        progress.begin_write()
    answer = tool.run(context, etag)
    context.forget_reads()
    context.has_only_read = tool.reads and answer.ok
    if etag and answer.status == 412:
        raise Stale
    outcome = progress.result = _outcome_of(tool, answer, context, portion)
    if answer.ok:
        outcome = progress.result = replace(outcome, link=tool.page_of(context, answer))
    if (answer.ok or not hooks.change) and (change := _change_of(tool, context, before, answer)):
        outcome = outcome if answer.ok else unknown(f"{answer.error} Some of it was changed all the same.")
        outcome = progress.result = outcomes.with_change(outcome, change)
    return outcome


def _outcome_of(tool: Tool, answer: Answer, context: CallContext, portion: results.Portion | None) -> Outcome:
    if answer.status in _CRASHES and not tool.reads:
        return unknown(answer.error)
    return outcomes.of_answer(answer, context.registry.toolbox.max_result_characters, portion)


def _change_of(tool: Tool, context: CallContext, before: Any, answer: Answer) -> Change | None:
    """The write is done, so an outage now must not cost the user its undo."""
    while True:
        try:
            change = (tool.options.change or tool.change)(context, before, answer)
            if change or not context.lost_database or not context.reconnect():
                return change
        except Exception:
            if not context.lost_database or not context.reconnect():
                raise
