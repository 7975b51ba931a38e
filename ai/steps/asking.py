"""Gets one answer out of providers that fail: retries, fallbacks, and what their errors teach."""

import asyncio
import logging
import random
from contextlib import suppress
from dataclasses import replace

from ai import db
from ai.client import ProviderError
from ai.record import rounds
from ai.record.rounds import Answer
from ai.steps import composing
from ai.steps.run import Run
from ai.steps.setup import Setup, Target
from ai.steps.streaming import Request, send

logger = logging.getLogger("ai.turns")

RETRIES = 3
LONGEST_WAIT = 120  # Seconds. A provider that asks for more is passed over at once.
_FIRST_BACKOFF = 0.5
_MOST_ADJUSTMENTS = 12
_SHRINK = 0.7
_WORTH_A_FALLBACK = ("rate_limit", "unavailable", "timeout")


async def ask(run: Run, setup: Setup) -> tuple[Answer, Target]:
    while True:
        target = setup.targets[min(run.fallbacks_used, len(setup.targets) - 1)]
        try:
            return await _ask_model(run, setup, target), target
        except ProviderError as error:
            if _has_output(run) or error.kind not in _WORTH_A_FALLBACK or target is setup.targets[-1]:
                raise
            run.fallbacks_used += 1
            logger.warning("turn=%s goes to the fallback: %s", run.journal.turn.pk, error.kind)


async def _ask_model(run: Run, setup: Setup, target: Target) -> Answer:
    """Asks until the request suits the model, and remembers what it took."""
    known = (target.endpoint.refused_fields, target.context_tokens)
    request = await composing.compose(run, setup, target)
    for adjustments_left in reversed(range(_MOST_ADJUSTMENTS)):
        try:
            answer = await _with_retries(run, target, request)
            break
        except ProviderError as error:
            if _has_output(run) or not adjustments_left or not _adjust(target, request, error):
                raise
            refused, request = request, await composing.compose(run, setup, target)
            if error.kind == "context" and request.tokens >= refused.tokens:
                request = await composing.compose(run, setup, target, squeeze=True)
                if request.tokens >= refused.tokens:
                    raise
    # Only now: one message that could never fit must shrink neither its thread nor everyone's context.
    if turn_id := setup.history.newly_summarised:
        await run.journal.commit(rounds.keep_summary, turn_id, setup.history.summary)
    if known != (target.endpoint.refused_fields, target.context_tokens):
        await _remember(target)
    return answer


async def _attempt(run: Run, target: Target, request: Request) -> Answer:
    answer = run.answer = Answer(model=target.choice.id, origin=target.origin)
    await send(run, target, request, answer)
    return answer


async def _with_retries(run: Run, target: Target, request: Request) -> Answer:
    for retry in range(RETRIES):
        try:
            return await _attempt(run, target, request)
        except ProviderError as error:
            backoff = _FIRST_BACKOFF * 2**retry * random.uniform(0.8, 1.2)
            pause = max(error.retry_after or 0, backoff)
            if run.pace and error.kind == "rate_limit":
                run.pace.slow_down(pause)
            if _has_output(run) or not error.retryable or pause > LONGEST_WAIT:
                raise
        async with run.interruptible():
            await asyncio.sleep(pause)
    return await _attempt(run, target, request)


def _adjust(target: Target, refused: Request, error: ProviderError) -> bool:
    endpoint = target.endpoint
    if error.kind == "refused_field" and error.field and error.field not in endpoint.refused_fields:
        target.endpoint = replace(endpoint, refused_fields=endpoint.refused_fields | {error.field})
        return True
    if error.kind == "context":
        limit = error.context_tokens
        # A stated size that the request seemed to fit means that our estimate is too low for this model.
        if not limit or composing.budget(limit, endpoint) >= refused.tokens:
            fixed = refused.fixed_tokens
            limit = composing.context_for(fixed + int((refused.tokens - fixed) * _SHRINK), endpoint)
        target.context_tokens = min(limit, target.context_tokens or limit)
        return True
    return False


async def _remember(target: Target) -> None:
    with suppress(*db.OUTAGE):  # It can be learned again.
        await db.write(
            target.choice.provider.learn,
            target.choice.model,
            refused_fields=sorted(target.endpoint.refused_fields),
            context_tokens=target.context_tokens,
        )


def _has_output(run: Run) -> bool:
    return run.answer is not None and bool(run.answer.text or run.answer.reasoning)
