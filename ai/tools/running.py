"""Previews, calls and undoes tools as their user. Whatever goes wrong comes back as a failed outcome."""

import asyncio
import hashlib
import json
import logging
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from ai import conf
from ai.core.errors import without_text
from ai.core.text import clean, clean_json
from ai.models import CallState
from ai.tools import outlines, registry, results
from ai.tools.arguments import instead_of
from ai.tools.context import CallContext, Caller, as_user
from ai.tools.hooks import Answer, BadArguments, Change, PartlyDone, Preview, ToolError
from ai.tools.rows import as_diff
from ai.tools.threads import Overdue, Progress, in_thread
from ai.tools.tool import GUIDE_READER, Tool

logger = logging.getLogger(__name__)
T = TypeVar("T")

_OUTAGE_SECONDS = 120
_CRASHES = (500, 502, 504)  # The site may have got anywhere before it answered so.
_MAX_ERROR = 8000
# The most bytes of a card's fields, as JSON. Together they stay under 100 KiB.
_MAX_TITLE, _MAX_TEXT, _MAX_DIFF = 1000, 30_000, 70_000
_CRASHED = "The tool failed inside the site. An administrator can find the cause in the log."
_STALE = "It changed after the preview was shown, so nothing was done. Read it again before asking again."


@dataclass(frozen=True)
class Outcome:
    """How a call ended."""

    state: CallState
    content: str  # JSON for the model.
    error: str = ""
    bad_arguments: bool = False
    change: dict[str, str] | None = None
    undo: dict[str, Any] | None = None
    link: str = ""

    @property
    def ok(self) -> bool:
        return self.state == CallState.OK


@dataclass(frozen=True)
class ShownPreview:
    """A preview as the user sees it, and a fingerprint of all that it rests on."""

    preview: dict[str, str]
    state: str


async def preview(caller: Caller, name: str, arguments: Any) -> ShownPreview | Outcome:
    """What to ask the user to approve, or the failure of a call that cannot run."""

    def work(progress: Progress) -> ShownPreview:
        with _prepared(caller, name, arguments, progress) as (tool, context, _):
            return _shown(_preview_of(tool, context), context)

    return await _guarded(caller, name, work)


async def call(caller: Caller, name: str, arguments: Any, approved: ShownPreview | None = None) -> Outcome:
    """Runs a tool. With `approved`, it runs only if its preview is still the same."""

    def work(progress: Progress) -> Outcome:
        with _prepared(caller, name, arguments, progress) as (tool, context, part):
            return _call(tool, context, approved, part)

    return await _guarded(caller, name, work)


async def undo(caller: Caller, undo: Mapping[str, Any]) -> Outcome:
    """Takes a change back, by the steps that its outcome stored."""

    def work(progress: Progress) -> Outcome:
        with as_user(registry.current(), caller, {}, progress) as context:
            context.registry.api_source.undo(context, undo["steps"])
            outcome = progress.result = _outcome_of(Answer(200, {"undone": True}))
            return outcome

    return await _guarded(caller, "undo", work)


async def _guarded(caller: Caller, name: str, work: Callable[[Progress], T]) -> T | Outcome:
    """Work that failed because the database went away is done again, unless it had begun to write."""
    give_up = time.monotonic() + _OUTAGE_SECONDS
    while True:
        progress = Progress(conf.current().tool_timeout)
        result = await _attempt(caller, name, work, progress)
        if not (isinstance(result, Outcome) and result.state == CallState.FAILED and progress.lost_database):
            return result
        if progress.writing:
            return _unknown("The database went away during the call.")
        if time.monotonic() > give_up:
            return _failed("The database is not answering, so nothing was done.")
        await asyncio.sleep(0.5)


async def _attempt(
    caller: Caller, name: str, work: Callable[[Progress], T], progress: Progress
) -> T | Outcome:
    try:
        return await in_thread(name, lambda: work(progress), progress)
    except PartlyDone as error:
        failure = _unknown(f"{error} It had already changed something.")
    except ToolError as error:
        failure = _failed(str(error) or "The call was refused.")
        failure = replace(failure, bad_arguments=isinstance(error, BadArguments))
    except Overdue:
        logger.warning("Tool %.64r of turn %s timed out for user %s", name, caller.turn_id, caller.user_id)
        late = f"The site did not answer within {progress.seconds:g} seconds."
        failure = _unknown(late) if progress.writing else _failed(late)
    except Exception as error:
        logger.error("Tool %.64r of turn %s raised %s", name, caller.turn_id, without_text(error))
        failure = _unknown(_CRASHED) if progress.writing else _failed(_CRASHED)
    known: Outcome | None = progress.result
    return known or failure


@contextmanager
def _prepared(
    caller: Caller, name: str, arguments: Any, progress: Progress
) -> Iterator[tuple[Tool, CallContext, results.Part | None]]:
    site = registry.current()
    tool = next(site.built([name]), None)
    if tool is None:
        why = site.skipped.get(name) or instead_of(name, site.pinned, "the tools are")
        raise ToolError(f"There is no tool called {name[:64]!r} ({why}).")
    with as_user(site, caller, {}, progress) as context:
        if not tool.allows(context):
            raise ToolError("This user does not have permission to do that.")
        context.arguments, part = _checked(tool, arguments)
        yield tool, context, part


def _checked(tool: Tool, arguments: Any) -> tuple[dict[str, Any], results.Part | None]:
    try:
        if not (tool.reads and isinstance(arguments, dict)):
            return tool.check(arguments), None
        arguments, part = results.split_off_part(
            outlines.spread(arguments) if tool.is_abridged else arguments
        )
        return tool.check(arguments), part
    except ToolError as error:
        help_ = f" {GUIDE_READER} tells what it takes." if tool.has_guide else ""
        raise BadArguments(f"{error} Mend that, and call it again.{help_}") from None


def _call(
    tool: Tool, context: CallContext, approved: ShownPreview | None, part: results.Part | None
) -> Outcome:
    """Notes the outcome in `progress` as it grows, since a hook that runs after the write may still fail."""
    hooks, progress = tool.options, context.progress
    etag = _confirm(tool, context, approved) if approved else ""
    before = hooks.before(context) if hooks.before else None if hooks.change else tool.before(context)
    if not tool.reads:
        progress.begin_write()
    answer = tool.run(context, etag)
    context.forget_reads()
    if etag and answer.status == 412:
        raise ToolError(_STALE)
    if answer.status in _CRASHES and not tool.reads:
        return _unknown(answer.error)
    outcome = progress.result = _outcome_of(answer, part)
    if not answer.ok:
        return outcome
    outcome = progress.result = replace(outcome, link=tool.page_of(context, answer))
    if change := _change_of(tool, context, before, answer):
        outcome = progress.result = _with_change(outcome, change)
    return outcome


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


def _preview_of(tool: Tool, context: CallContext) -> Preview:
    made = (tool.options.preview or tool.preview)(context)
    return replace(made, diff=as_diff(made.rows)) if made.rows else made


def _confirm(tool: Tool, context: CallContext, approved: ShownPreview) -> str:
    """Checks that the user approved what would happen now, and returns the ETag to hold the site to."""
    now = _preview_of(tool, context)
    if _shown(now, context).state != approved.state:
        raise ToolError(_STALE)
    context.confirmed = now
    return now.etag


def _shown(preview: Preview, context: CallContext) -> ShownPreview:
    title, text = str(preview.title), str(preview.text)
    whole = json.dumps(
        [title, text, preview.diff, str(preview.state), preview.etag, context.arguments], sort_keys=True
    )
    visible = {
        "title": _cut(title, _MAX_TITLE),
        "text": _cut(text, _MAX_TEXT),
        "diff": _cut(preview.diff, _MAX_DIFF),
    }
    return ShownPreview(visible, hashlib.sha256(whole.encode()).hexdigest())


def _with_change(outcome: Outcome, change: Change) -> Outcome:
    card = {
        "title": _cut(str(change.title), _MAX_TITLE),
        "diff": _cut(change.diff or as_diff(change.rows), _MAX_DIFF),
    }
    steps = [
        {**vars(step), "arguments": dict(step.arguments), "expect": dict(step.expect)} for step in change.undo
    ]
    undo = clean_json(json.loads(json.dumps({"steps": steps}))) if steps else None
    return replace(outcome, change=card, undo=undo)


def _cut(text: str, limit: int) -> str:
    text, note = clean(text), "\n… (too long to show in full)"
    kept = text[:limit]
    while (size := len(json.dumps(kept))) > limit:
        kept = kept[: len(kept) * limit // size]
    return text if kept == text else kept + note


def _outcome_of(answer: Answer, part: results.Part | None = None) -> Outcome:
    if not answer.ok:
        return _failed(answer.error, answer)
    data = {"ok": True, "status": answer.status} if answer.data is None else answer.data
    # Some APIs name the next page only in this header. Without it, the model would take one page for all.
    if following := re.search(r'<([^<>]*)>;\s*rel="?next\b', answer.headers.get("link", "")):
        data = {"data": data, "next": following[1]}
    limit = registry.current().toolbox.max_result_characters
    return Outcome(CallState.OK, results.present(data, limit, part))


def _unknown(cause: str) -> Outcome:
    unsure = _failed(f"{cause} It is unknown whether the change was made: check before trying again.")
    return replace(unsure, state=CallState.UNKNOWN)


def _failed(error: str, answer: Answer | None = None) -> Outcome:
    content: dict[str, Any] = {"error": clean(error)[: _MAX_ERROR // 2]}
    if answer and answer.data is not None:
        content["answer"] = answer.data
    return Outcome(CallState.FAILED, results.shorten(content, _MAX_ERROR), content["error"])
