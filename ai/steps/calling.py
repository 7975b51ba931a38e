"""A round's tool calls, in order: ask where needed, write down the intent, act, write down the outcome."""

import difflib
import json
from collections.abc import Iterable
from itertools import takewhile

from ai import db
from ai.core.events import TurnStatus
from ai.models import Call, CallState, Decision
from ai.record import calls, repeats
from ai.record.calls import Outcome
from ai.record.journal import TurnLost
from ai.record.rounds import Answer
from ai.record.step import Step
from ai.steps.run import Run
from ai.steps.setup import Target
from ai.tools import registry, running
from ai.tools.running import Caller, Shown, ToolResult

_LONGEST_NAME = 100
_NEAR = 0.9  # A slip of the pen. Less would offer remove_note to a model that made up rename_note.
_NOBODY_TO_ASK = calls.failure(
    "This call needs the user's approval, which cannot be given here, so it was denied and did not run.",
    CallState.DENIED,
)


def requests_of(answer: Answer, target: Target, toolbox: registry.Registry) -> list[calls.Request]:
    requests = []
    for wire in answer.tool_calls:
        name, arguments = wire["function"]["name"][:_LONGEST_NAME], json.loads(wire["function"]["arguments"])
        tool = target.tools.get(name)
        label = toolbox.label(name, arguments)
        requests.append(
            calls.Request(name, arguments, label, writes=bool(tool and not tool.reads), known=bool(tool))
        )
    return requests


async def run_calls(run: Run) -> bool:
    """True when every call has its result, and False when the turn now waits for a decision."""
    toolbox = await db.read(registry.current)
    run.botched += 1  # Until one of the calls proves sound.
    while todo := await db.until_done(lambda: db.read(calls.unsettled, run.journal.turn)):
        run.check()
        if todo[0].undecided:
            await run.journal.commit(calls.wait_for_decision)
        else:
            await _advance(run, todo, toolbox)
        if run.journal.turn.status == TurnStatus.waiting:
            return False
    return True


async def _advance(run: Run, todo: list[Call], toolbox: registry.Registry) -> None:
    call, turn = todo[0], run.journal.turn
    if not call.known:
        await run.journal.commit(calls.settle, call, _unknown(call.name, run.offered))
    elif outcome := calls.refusal(call):
        run.botched = 0
        await run.journal.commit(calls.settle, call, outcome)
    elif outcome := await _done_before(run, call):
        run.repeated.add(call.name)
        if outcome.state != CallState.FAILED:  # A model that insists on a failing call is botching it.
            run.botched = 0
        await run.journal.commit(calls.settle_repeat, call, outcome)
    elif call.decision or not _asks(call, toolbox):
        await _execute(run, call)
    elif turn.attended and call.name not in turn.preapproved:
        await _ask_user(run, todo, toolbox)
    elif call.name in turn.preapproved:
        await run.journal.commit(_decide_unattended, call, True)
    else:
        run.botched = 0
        await run.journal.commit(_decide_unattended, call, False)


async def _done_before(run: Run, call: Call) -> Outcome | None:
    turn = run.journal.turn
    if call.decision or not (turn.rounds > 1 or turn.is_retry):
        return None
    return await db.until_done(lambda: db.read(repeats.answer_to, turn, call))


def _unknown(name: str, offered: list[str]) -> Outcome:
    near = difflib.get_close_matches(name, offered, n=1, cutoff=_NEAR)
    advice = f"Did you mean {near[0]!r}?" if near else "Use only the tools that you were given."
    return calls.failure(f"There is no tool called {name!r}. {advice}")


def _asks(call: Call, toolbox: registry.Registry) -> bool:
    return call.known and call.name in toolbox.tools and toolbox.tools[call.name].asks


def _decide_unattended(step: Step, call: Call, approved: bool) -> None:
    calls.decide(call, Decision.PREAPPROVED if approved else Decision.DENIED)
    if not approved:
        calls.settle(step, call, _NOBODY_TO_ASK)


async def _ask_user(run: Run, todo: list[Call], toolbox: registry.Registry) -> None:
    """Asks at once about every call up to the next unasked write, which could change what later ones show."""

    def needs_decision(call: Call) -> bool:
        return _asks(call, toolbox) and call.name not in run.journal.turn.preapproved

    ahead = takewhile(lambda call: needs_decision(call) or not call.writes, todo)
    shown: list[tuple[Call, Shown]] = []
    for call in ahead:
        if call.state != CallState.PENDING or not needs_decision(call) or await _done_before(run, call):
            continue
        preview = await running.preview(_caller(run, call), call.name, call.arguments)
        if isinstance(preview, Shown):
            shown.append((call, preview))
        elif call is todo[0]:  # It could not run, so there is nothing to approve.
            await run.journal.commit(calls.settle, call, _outcome(run, preview))
            return
    await run.journal.commit(_ask_and_wait, shown)


def _ask_and_wait(step: Step, shown: Iterable[tuple[Call, Shown]]) -> None:
    for call, preview in shown:
        calls.ask(step, call, preview.preview, preview.state)
    calls.wait_for_decision(step)


async def _execute(run: Run, call: Call) -> None:
    await run.journal.commit(calls.begin, call)
    if call.state != CallState.RUNNING:  # A Stop got in first.
        return
    approved = Shown(call.preview, call.preview_state) if call.preview is not None else None
    outcome = _outcome(run, await running.call(_caller(run, call), call.name, call.arguments, approved))
    try:
        await run.journal.commit(calls.settle, call, outcome)
    except TurnLost:  # The thread may be gone, but what happened still belongs in the audit trail.
        await db.until_done(lambda: db.write(calls.audit, call.pk, outcome=outcome.state))
        raise


def _caller(run: Run, call: Call) -> Caller:
    return Caller(run.journal.turn.user_id, call.turn_id, call.pk)


def _outcome(run: Run, result: ToolResult) -> Outcome:
    if not result.botched:
        run.botched = 0
    state = CallState.OK if result.ok else CallState.UNKNOWN if result.unknown else CallState.FAILED
    return Outcome(state, result.content, result.error or "", result.change, result.undo, result.link)
