"""The loop of a turn: ask the model, run its calls, and record each step."""

import asyncio
import logging
from dataclasses import replace

from ai import conf
from ai.core.errors import AllowanceSpent, without_text
from ai.core.parts import calls_in, text_of
from ai.engine import asking, calling, db, limits, output_schema, record
from ai.engine.asking import Target
from ai.engine.prompt import building, guidance
from ai.engine.prompt.building import Material
from ai.engine.record import Round
from ai.engine.run import MOST_BAD_ROUNDS, Admitted, Failure, Interrupted, Run, TurnLost
from ai.models import Thread, Turn, choices
from ai.providers.interface import ProviderError
from ai.tools import briefing, registry

logger = logging.getLogger("ai.turns")

RESTARTED = "The server stopped before this answer was finished. Retry to go on from here."
_BAD_CALLS = "The model kept calling tools wrongly. Retry, ask in other words, or pick another model."
_BROKEN = "Something went wrong on the server. Retry, or ask an administrator to look at its log."


async def run_turn(run: Run, admitted: Admitted | None) -> None:
    """Takes a turn to its end, or to a wait for approval. Without `admitted`, it resumes after a wait."""
    try:
        if admitted or await calling.run_calls(run):
            while await _one_round(run, admitted):
                admitted = None
    except Interrupted:
        if run.interruption == "stop":
            await run.commit(record.stop, run.answer)
        else:
            await run.commit(record.fail, run.answer, "shutdown", RESTARTED)
    except ProviderError as error:
        await run.commit(record.fail, run.answer, error.kind, str(error))
    except Failure as failure:
        await run.commit(record.fail, run.answer, failure.cause, str(failure))
    except TurnLost:
        raise
    except Exception as error:
        logger.error("turn=%s raised %s", run.turn.pk, without_text(error))
        await run.commit(record.fail, run.answer, "internal", _BROKEN)


async def _one_round(run: Run, admitted: Admitted | None) -> bool:
    """True when the model is to be asked again."""
    most = conf.current().max_rounds
    run.check()
    if run.turn.rounds >= most:
        raise Failure("rounds", f"The model gave no answer in {most} rounds. Retry, or ask for less at once.")
    targets, material = await db.until_done(lambda: db.read(_load, run.turn, admitted))
    await _fetch_briefing(run, targets)
    try:
        answer, target = await asking.ask(run, targets, material)
    except ProviderError as error:
        await _ask_again_if_unreadable(run, error)
        return True
    run.unreadable = ""
    if not calls_in(answer.parts):
        return not await _conclude(run, answer)
    if run.bad_rounds > MOST_BAD_ROUNDS:
        raise Failure("bad_arguments", _BAD_CALLS)
    if target.constrained and answer.reply:
        parts, run.due = guidance.read_first(answer.parts, target.tools, material.exchanges[-1])
        answer.reply = replace(answer.reply, parts=parts)
    await run.commit(record.keep_round, answer, calling.rows_for(calls_in(answer.parts), target.tools))
    run.answer = None
    return await calling.run_calls(run, offered=list(target.tools))


def _load(turn: Turn, admitted: Admitted | None) -> tuple[list[Target], Material]:
    """Reads all that one round needs, in one visit to the database's threads."""
    offered, page = admitted or _admit_again(turn)
    return asking.targets_for(turn, offered), building.load(turn, page)


def _admit_again(turn: Turn) -> Admitted:
    try:
        limits.check_allowance(turn.user_id)
    except AllowanceSpent as refusal:
        raise Failure("allowance", str(refusal)) from None
    page = Thread.objects.filter(pk=turn.thread_id).values_list("context", flat=True).first()
    return Admitted(choices(), page or "")


async def _fetch_briefing(run: Run, targets: list[Target]) -> None:
    """It is fetched only once, so that each prompt begins as the last did and the provider's cache holds."""
    hook = registry.current().toolbox.briefing
    if hook and run.briefing is None and any(target.tools for target in targets):
        async with run.interruptible():
            run.briefing = await briefing.fetch(hook, run.turn.user_id)


async def _ask_again_if_unreadable(run: Run, error: ProviderError) -> None:
    run.bad_rounds += 1
    if error.kind != "bad_arguments" or run.must_answer or run.answer is None:
        raise error
    await run.commit(record.keep_round, run.answer)
    run.answer, run.unreadable = None, str(error)


async def _conclude(run: Run, answer: Round) -> bool:
    """Ends the turn with this answer, unless it misses the output schema for the first time."""
    output, wanted = None, run.turn.output_schema
    if wanted is not None:
        try:
            output = await asyncio.to_thread(output_schema.fit, text_of(answer.parts), wanted)
        except output_schema.Misfit as misfit:
            if run.misfit:
                raise Failure("schema", f"The answer does not fit the schema: {misfit}.") from None
            await run.commit(record.keep_round, answer)
            run.answer, run.misfit = None, str(misfit)
            return False
    await run.commit(record.complete, answer, output)
    return True
