"""The loop of a turn: ask the model, run its calls, record each step."""

import asyncio
import logging

from ai import client, conf, db
from ai.core.errors import without_text
from ai.prompt import briefing, schema
from ai.record import rounds
from ai.record.journal import TurnLost
from ai.record.rounds import Answer
from ai.steps import asking, calling, leading, setup
from ai.steps.run import MOST_BOTCHED, Failure, Interrupted, Run

logger = logging.getLogger("ai.turns")

RESTARTED = "The server stopped before this answer was finished. Retry to go on from here."
_BOTCHED = "The model kept calling tools wrongly. Retry, ask in other words, or pick another model."
_BROKEN = "Something went wrong on the server. Retry, or ask an administrator to look at its log."


async def run_turn(run: Run, admitted: setup.Admitted | None) -> None:
    """Takes a turn to its end, or to a wait for approval. Without `admitted`, it goes on after one."""
    commit = run.journal.commit
    try:
        if admitted or await calling.run_calls(run):
            while await _one_round(run, admitted):
                admitted = None
    except Interrupted:
        if run.interruption == "stop":
            await commit(rounds.stop, run.answer)
        else:
            await commit(rounds.fail, run.answer, "shutdown", RESTARTED)
    except client.ProviderError as error:
        await commit(rounds.fail, run.answer, error.kind, str(error))
    except Failure as failure:
        await commit(rounds.fail, run.answer, failure.cause, str(failure))
    except TurnLost:
        raise
    except Exception as error:
        logger.error("turn=%s raised %s", run.journal.turn.pk, without_text(error))
        await commit(rounds.fail, run.answer, "internal", _BROKEN)


async def _one_round(run: Run, admitted: setup.Admitted | None) -> bool:
    """True when the model is to be asked again."""
    turn, most = run.journal.turn, conf.current().max_rounds
    run.check()
    if turn.rounds >= most:
        raise Failure("rounds", f"The model gave no answer in {most} rounds. Retry, or ask for less at once.")
    prepared = await db.until_done(lambda: db.read(setup.load, turn, admitted))
    await _brief(run, prepared)
    try:
        answer, target = await asking.ask(run, prepared)
    except client.ProviderError as error:
        await _ask_again_if_unreadable(run, error)
        return True
    run.unreadable, run.offered = "", list(target.tools)
    if not answer.tool_calls:
        return not await _conclude(run, answer)
    if run.botched > MOST_BOTCHED:
        raise Failure("bad_arguments", _BOTCHED)
    if target.constrained:
        run.due = leading.read_first(answer.tool_calls, target.tools, prepared.history)
    await run.journal.commit(rounds.keep_round, answer, calling.requests_of(answer, target, prepared.toolbox))
    run.answer = None
    return await calling.run_calls(run)


async def _brief(run: Run, prepared: setup.Setup) -> None:
    """Only once, so that each request begins as the last did, and the provider's cache holds."""
    hook = prepared.toolbox.toolbox.briefing
    if hook and run.briefing is None and any(target.tools for target in prepared.targets):
        async with run.interruptible():
            run.briefing = await briefing.fetch(hook, run.journal.turn.user_id)


async def _ask_again_if_unreadable(run: Run, error: client.ProviderError) -> None:
    run.botched += 1
    if error.kind != "bad_arguments" or run.must_answer or run.answer is None:
        raise error
    await run.journal.commit(rounds.keep_round, run.answer, [])
    run.answer, run.unreadable = None, str(error)


async def _conclude(run: Run, answer: Answer) -> bool:
    """Ends the turn with this answer, unless it misses the output schema for the first time."""
    output, wanted = None, run.journal.turn.output_schema
    if wanted is not None:
        try:
            output = await asyncio.to_thread(schema.fit, answer.content, wanted)
        except schema.Misfit as misfit:
            if run.correction:
                raise Failure("schema", f"The answer does not fit the schema: {misfit}.") from None
            await run.journal.commit(rounds.keep_round, answer, [])
            run.answer, run.correction = None, str(misfit)
            return False
    await run.journal.commit(rounds.complete, answer, output)
    return True
