"""The loop of a turn: ask the model, run its calls, and record each step."""

import asyncio
import logging
from dataclasses import replace
from typing import NamedTuple

from ai import conf
from ai.core.errors import AllowanceSpent, without_text
from ai.core.parts import Part, calls_in, text_of
from ai.engine import asking, calling, limits, output_schema, record
from ai.engine.asking import Target
from ai.engine.prompt import building, guidance
from ai.engine.prompt.building import Material
from ai.engine.record import Round
from ai.engine.run import MOST_BAD_ROUNDS, Admitted, Failure, Interrupted, Notes, Run, TurnLost
from ai.models import Provider, Thread, Turn, choices, db, prepared
from ai.providers.interface import ProviderError
from ai.tools import offering, other_servers, registry
from ai.tools.context import Caller
from ai.tools.offering import Offer
from ai.tools.registry import Registry
from ai.tools.tool import Tool

logger = logging.getLogger("ai.turns")

_BAD_CALLS = "The model kept calling tools wrongly. Retry, ask in other words, or pick another model."
_BROKEN = "Something went wrong on the server. Retry, or ask an administrator to look at its log."


class _Loaded(NamedTuple):
    targets: list[Target]
    material: Material
    conversation: list[Part]
    at_hand: list[Tool]
    servers: list[other_servers.Server]  # Those still to be asked for their tools.


async def run_turn(run: Run, admitted: Admitted | None) -> None:
    """Takes a turn to its end or to a wait for approval. Without `admitted`, it goes on from the record."""
    try:
        if admitted or await calling.resume_calls(run):
            history = building.History()
            while await _one_round(run, admitted, history):
                admitted = None
    except Interrupted:
        if run.interruption == "stop":
            await run.commit(record.stop, run.answer)
        else:
            await run.commit(record.let_go, run.answer)
    except ProviderError as error:
        await run.commit(record.fail, run.answer, error.kind, str(error))
    except Failure as failure:
        await run.commit(record.fail, run.answer, failure.cause, str(failure))
    except TurnLost:
        raise
    except Exception as error:
        logger.error("turn=%s raised %s", run.turn.pk, without_text(error))
        await run.commit(record.fail, run.answer, "internal", _BROKEN)
    finally:
        run.threads.dismiss_idle()


async def _one_round(run: Run, admitted: Admitted | None, history: building.History) -> bool:
    """True when the model is to be asked again."""
    run.check()
    if run.turn.model == Turn.NO_MODEL and not (run.turn.unheard or run.turn.steered_at):
        await run.commit(record.complete, None)
        return run.turn.is_open
    if run.turn.unheard:
        run.notes = Notes(fallbacks_used=run.notes.fallbacks_used)
        await run.commit(record.hear)
    if run.rounds_left <= 0:
        most = conf.current().max_rounds
        raise Failure("rounds", f"The model gave no answer in {most} rounds. Retry, or ask for less at once.")
    loaded = await db.until_done(lambda: db.read(_load, run.turn, admitted, run.offer, history))
    await _equip(run, loaded)
    try:
        answer, target = await asking.ask(run, loaded.targets, loaded.material)
    except ProviderError as error:
        await _ask_again_if_unreadable(run, error)
        return True
    if loaded.material.newly_summarised:
        history.forget()
    run.notes.unreadable = ""
    if not calls_in(answer.parts):
        return not await _conclude(run, answer)
    if run.notes.bad_rounds > MOST_BAD_ROUNDS:
        raise Failure("bad_arguments", _BAD_CALLS)
    if target.constrained and answer.reply:
        parts, run.notes.due = guidance.read_first(answer.parts, target.tools, loaded.material.exchanges[-1])
        answer.reply = replace(answer.reply, parts=parts)
    run.notes.reads_only = target.reads_only
    run.notes.bad_rounds += 1  # It is set back to zero as soon as one of the calls proves sound.
    calls = calling.rows_for(calls_in(answer.parts), target.may_call, run.offer.tools if run.offer else None)
    return await calling.run_round(run, answer, calls, offered=list(target.tools))


def _load(turn: Turn, admitted: Admitted | None, offer: Offer | None, history: building.History) -> _Loaded:
    """Reads all that one round needs, in one visit to the database's threads."""
    offered, thread = admitted or _admit_again(turn)
    targets = asking.targets_for(turn, offered, thread)
    takes_pdfs = any(pdfs for _, pdfs in (target.takes for target in targets))
    material = building.load(turn, history, thread.context, with_pdfs=takes_pdfs)
    parts = [part for exchange in material.exchanges for part in exchange.parts]
    if material.summary:  # Files that only the summary names can still be read.
        parts = [*(file.as_part() for file in thread.files.defer("text")), *parts]
    tools = (offer and offer.tools) or registry.current()
    takes_tools = any(target.choice.provider.tool_access != Provider.ToolAccess.NONE for target in targets)
    servers = other_servers.listed() if takes_tools and offer is None else []
    return _Loaded(targets, material, parts, tools.at_hand(parts), servers)


def _admit_again(turn: Turn) -> Admitted:
    try:
        limits.check_allowance(turn.user_id)
    except AllowanceSpent as refusal:
        raise Failure("allowance", str(refusal)) from None
    if (thread := prepared.first(Thread, pk=turn.thread_id)) is None:
        raise TurnLost
    return Admitted(choices(), thread)


async def _equip(run: Run, loaded: _Loaded) -> None:
    """Fetches the offer only once, so that each prompt begins as the last did and can be cached."""
    targets, at_hand, caller = loaded.targets, loaded.at_hand, Caller(run.turn.user_id, run.turn.pk, "")
    if loaded.servers:
        tools = await _with_other_servers(run, caller, loaded.servers)
        caller, at_hand = replace(caller, tools=tools), await db.read(tools.at_hand, loaded.conversation)
    may_call = any(target.may_call(tool) for target in targets for tool in at_hand)
    if run.offer is None and (may_call or loaded.servers):
        async with run.interruptible():
            run.offer = await offering.fetch(caller, at_hand)
    withheld = run.offer.withheld if run.offer else ()
    for target in targets:
        target.equip(tool for tool in at_hand if tool.name not in withheld)


async def _with_other_servers(run: Run, caller: Caller, servers: list[other_servers.Server]) -> Registry:
    async with run.interruptible():
        tools = await other_servers.tools_for(caller, servers)
    if untold := [notice for notice in tools.notices if notice not in (run.turn.notices or ())]:
        await run.commit(record.tell_user, untold)
    return tools


async def _ask_again_if_unreadable(run: Run, error: ProviderError) -> None:
    run.notes.bad_rounds += 1
    if error.kind != "bad_arguments" or run.must_answer or run.answer is None:
        raise error
    run.notes.unreadable = str(error)
    await run.commit(record.keep_round, run.answer)
    run.answer = None


async def _conclude(run: Run, answer: Round) -> bool:
    """Ends the turn with this answer, unless it is the first to miss the schema or the user said more."""
    output, wanted = None, run.turn.output_schema
    if wanted is not None:
        try:
            output = await asyncio.to_thread(output_schema.fit, text_of(answer.parts), wanted)
        except output_schema.Misfit as misfit:
            if run.notes.misfit:
                raise Failure("schema", f"The answer does not fit the schema: {misfit}.") from None
            run.notes.misfit = str(misfit)
            await run.commit(record.keep_round, answer)
            run.answer = None
            return False
    await run.commit(record.complete, answer, output)
    run.answer = None
    return not run.turn.is_open
