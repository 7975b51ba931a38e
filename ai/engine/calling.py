"""Runs a round's tool calls in order: ask where needed, record the intent, act, and record the outcome."""

import difflib
import json
from collections.abc import Callable, Sequence
from functools import partial
from itertools import takewhile

from ai.core.events import TurnStatus
from ai.core.parts import CallPart
from ai.engine import record, repeats
from ai.engine.run import Interrupted, Run, TurnLost
from ai.models import Call, CallState, Decision, db
from ai.models.call import UNSETTLED
from ai.tools import other_servers, outcomes, registry, running
from ai.tools.confirming import ShownPreview
from ai.tools.context import Caller
from ai.tools.finding import TOOL_FINDER
from ai.tools.outcomes import Outcome
from ai.tools.registry import Registry
from ai.tools.tool import Tool

_LONGEST_NAME = 100
# Only a misspelling is corrected. A lower value would suggest remove_note to a model that wrote rename_note.
_NEAR = 0.9
_NOBODY_TO_ASK = record.failure(
    "This call needs the user's approval, which cannot be given here, so it was denied and did not run.",
    CallState.DENIED,
)


def rows_for(
    parts: Sequence[CallPart], may_call: Callable[[Tool], bool], tools: Registry | None = None
) -> list[Call]:
    """Any tool can be called by name, even if the prompt lacks it. `tools` default to the site's own."""
    named = map((tools or registry.current()).get, (part.name for part in parts))
    known = {tool.name: tool for tool in named if tool and may_call(tool)}
    return [
        Call(
            id=part.id,
            name=part.name[:_LONGEST_NAME],
            arguments=json.loads(part.arguments),
            known=part.name in known,
            writes=part.name in known and not known[part.name].reads,
        )
        for part in parts
    ]


async def run_round(run: Run, answer: record.Round, calls: list[Call], offered: Sequence[str]) -> bool:
    """Records a round and runs its calls. False if the turn now waits for a decision."""
    tools, first = (run.offer and run.offer.tools) or registry.current(), calls[0]
    # Most calls need neither a decision nor a look at the record, and so no step of their own to begin.
    begin = first.known and not (_asks(first, tools) or _may_repeat(run, first) or run.interruption)
    await run.commit(record.keep_round, answer, calls, begin=begin)
    run.answer = None
    if first.state == CallState.RUNNING:
        await _execute(run, first, tools)
    done = await _run_calls(run, tools, calls, offered)
    if run.made is not None:
        run.made.update(map(repeats.signature, calls))
    return done


async def resume_calls(run: Run) -> bool:
    """Goes on from the record. False if the turn now waits for a decision."""
    tools = await db.read(registry.current)
    return await _run_calls(run, tools, await _unsettled(run))


async def _unsettled(run: Run) -> list[Call]:
    return await db.until_done(lambda: db.read(record.unsettled, run.turn))


async def _run_calls(run: Run, tools: Registry, todo: list[Call], offered: Sequence[str] = ()) -> bool:
    while todo := [call for call in todo if call.state in UNSETTLED]:
        run.check()
        if not tools.others and any(call.known and not tools.get(call.name) for call in todo):
            async with run.interruptible():  # The turn goes on after a wait, with a call to another server.
                tools = await other_servers.tools_for(_caller(run, todo[0], tools))
        if todo[0].undecided:
            await run.commit(record.wait_for_decision)
        elif not todo[0].known:
            await run.commit(record.settle, todo[0], _unknown(todo[0].name, offered, tools))
        else:
            await _advance(run, todo, tools)
        if run.turn.status == TurnStatus.waiting:
            return False
        if any(call.state == CallState.WAITING for call in todo):  # Only those can be changed by the user.
            todo = await _unsettled(run)
    return True


async def _advance(run: Run, todo: list[Call], tools: Registry) -> None:
    call, turn = todo[0], run.turn
    if outcome := record.refusal(call):
        run.notes.bad_rounds = 0
        await run.commit(record.settle, call, outcome)
    elif outcome := await _done_before(run, call):
        run.notes.repeated = sorted({*run.notes.repeated, call.name})
        if outcome.state != CallState.FAILED:  # Insisting on a call that fails counts as a bad round.
            run.notes.bad_rounds = 0
        await run.commit(record.decide_and_settle, call, Decision.REPEAT, outcome)
    elif call.decision or not _asks(call, tools):
        await run.commit(record.begin, call)
        if call.state == CallState.RUNNING:  # If not, a Stop came first.
            await _execute(run, call, tools)
    elif call.name in turn.preapproved:
        await run.commit(lambda step: record.decide(call, Decision.PREAPPROVED))
    elif turn.attended:
        await _ask_user(run, todo, tools)
    else:
        run.notes.bad_rounds = 0
        await run.commit(record.decide_and_settle, call, Decision.DENIED, _NOBODY_TO_ASK)


def _may_repeat(run: Run, call: Call) -> bool:
    return run.made is None or repeats.signature(call) in run.made


async def _done_before(run: Run, call: Call) -> Outcome | None:
    if call.decision or not _may_repeat(run, call):
        return None
    return await db.until_done(lambda: db.read(repeats.answer_to, run.turn, call))


def _unknown(name: str, offered: Sequence[str], tools: Registry) -> Outcome:
    if failure := tools.failure_of(name):
        return record.failure(failure)
    near = difflib.get_close_matches(name, offered, n=1, cutoff=_NEAR)
    advice = (
        f"Search with {TOOL_FINDER}." if TOOL_FINDER in offered else "Use only the tools that you were given."
    )
    advice = f"Did you mean {near[0]!r}?" if near else advice
    return record.failure(f"There is no tool called {name!r}. {advice}")


def _asks(call: Call, tools: Registry) -> bool:
    tool = tools.get(call.name)
    return call.known and tool is not None and tool.asks


async def _ask_user(run: Run, todo: list[Call], tools: Registry) -> None:
    """Asks about all calls up to the first write that needs no approval, which could change previews."""

    def needs_decision(call: Call) -> bool:
        return _asks(call, tools) and call.name not in run.turn.preapproved

    previews: list[tuple[Call, ShownPreview]] = []
    for call in takewhile(lambda call: needs_decision(call) or not call.writes, todo):
        if call.state != CallState.PENDING or not needs_decision(call) or await _done_before(run, call):
            continue
        shown = await running.preview(_caller(run, call, tools), call.name, call.arguments)
        if isinstance(shown, ShownPreview):
            previews.append((call, shown))
        elif call is todo[0]:  # It could not run, so there is nothing to approve.
            await _settle(run, call, shown)
            return
    await run.commit(record.ask_user, previews)


async def _execute(run: Run, call: Call, tools: Registry) -> None:
    outcome = await _outcome(run, call, tools)
    try:
        await _settle(run, call, outcome)
    except TurnLost:  # The thread may be gone, but what happened still belongs in the audit trail.
        await db.until_done(lambda: db.write(record.audit, call.pk, outcome=outcome.state))
        raise


async def _outcome(run: Run, call: Call, tools: Registry) -> Outcome:
    """The site's own tool runs to its end, so that its change is recorded. Stop waits for no other server."""
    approved = (
        None if call.preview is None else ShownPreview(call.preview, call.preview_state, call.skipped or ())
    )
    act = partial(running.call, _caller(run, call, tools), call.name, call.arguments, approved)
    if not ((tool := tools.get(call.name)) and tool.server):
        return await act()
    try:
        async with run.interruptible():
            return await act()
    except Interrupted:
        if run.interruption != "stop":
            raise
        stopped = f"The turn was stopped before “{tool.server}” answered."
        return outcomes.failed(stopped) if tool.reads else outcomes.unknown(stopped)


async def _settle(run: Run, call: Call, outcome: Outcome) -> None:
    if not outcome.bad_arguments:
        run.notes.bad_rounds = 0
    await run.commit(record.settle, call, outcome)


def _caller(run: Run, call: Call, tools: Registry) -> Caller:
    return Caller(run.turn.user_id, call.turn_id, call.pk, run.notes.reads_only, tools, run.threads)
