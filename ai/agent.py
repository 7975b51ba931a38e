"""The loop of a turn: ask the model, run its calls, record each step."""

import asyncio
import logging
import time
from typing import Any

from ai import client, conf, db, stats
from ai.errors import without_text
from ai.events import Usage
from ai.prompt import schema
from ai.record import rounds
from ai.record.journal import TurnLost
from ai.record.rounds import Answer
from ai.steps import asking, calling, setup
from ai.steps.composing import Request
from ai.steps.run import Failure, Interrupted, Run

logger = logging.getLogger("ai.turns")

RESTARTED = "The server stopped before this answer was finished. Retry to go on from here."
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
    answer, target = await asking.ask(run, prepared, _stream)
    if not answer.tool_calls:
        return not await _conclude(run, answer)
    await run.journal.commit(rounds.keep_round, answer, calling.requests_of(answer, target, prepared.toolbox))
    run.answer = None
    return await calling.run_calls(run)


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


async def _stream(run: Run, target: setup.Target, request: Request, answer: Answer) -> None:
    """One request to the provider. Its pieces go into `answer`, and out to the watchers."""

    def on_piece(type: str, parts: list[str], text: str) -> None:
        if not text:
            return
        parts.append(text)
        if not request.quiet:
            run.journal.piece(type, text)
            run.crowding.pieces += 1
            if run.began:
                stats.first_piece_seconds.observe(time.monotonic() - run.began)
                run.began = None

    async with run.interruptible():
        if run.pace:
            await run.pace.wait()
        answer.prompt_estimate = request.tokens
        stream = client.stream_completion(
            messages=request.messages,
            tools=request.tools,
            endpoint=target.endpoint,
            idle_timeout=conf.current().idle_timeout,
            on_reasoning=lambda text: on_piece("reasoning", answer.reasoning, text),
            rest=run.crowding.rest,
        )
        try:
            async for item in stream:
                if isinstance(item, str):
                    on_piece("delta", answer.text, item)
                else:
                    _take_message(answer, item)
        except client.ProviderError as error:
            answer.usage = _usage(error.usage)
            if not (answer.text or answer.reasoning):
                answer.prompt_estimate = 0  # A refused request costs no allowance.
            raise


def _take_message(answer: Answer, message: dict[str, Any]) -> None:
    answer.message, answer.usage = message, _usage(message.get("usage"))
    if message.get("content"):
        answer.text[:] = [message["content"]]


def _usage(reported: dict[str, int] | None) -> Usage | None:
    return Usage(**reported) if reported else None
