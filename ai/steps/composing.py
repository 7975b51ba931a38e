"""Builds a round's request, and makes room for it when the thread has outgrown the model."""

import asyncio
from contextlib import suppress

from ai.client import Endpoint, ProviderError
from ai.prompt import fitting, history, system
from ai.prompt.size import clip, estimate_tokens
from ai.record import rounds
from ai.record.rounds import Answer
from ai.steps import leading
from ai.steps.run import Run
from ai.steps.setup import Setup, Target
from ai.steps.streaming import Request, send
from ai.tools.schemas import Schema

_ROOM_FOR_THE_ANSWER = 4096
_SMALLEST_SUMMARY_BUDGET = 1000


def budget(context_tokens: int, endpoint: Endpoint) -> int:
    """The part of a context that a request may fill."""
    return context_tokens - min(endpoint.max_output_tokens or _ROOM_FOR_THE_ANSWER, context_tokens // 4)


def context_for(request_tokens: int, endpoint: Endpoint) -> int:
    """The inverse of `budget`."""
    return request_tokens + min(endpoint.max_output_tokens or _ROOM_FOR_THE_ANSWER, request_tokens // 3)


async def compose(run: Run, setup: Setup, target: Target, *, squeeze: bool = False) -> Request:
    """A learned size is a guess, so only the provider's refusal (`squeeze`) costs the previous exchange."""
    request = _request(run, setup, target)
    if target.context_tokens is None or request.tokens <= budget(target.context_tokens, target.endpoint):
        return request
    allowed = budget(target.context_tokens, target.endpoint)
    past = setup.history
    room = allowed - (request.tokens - sum(map(fitting.size, past.exchanges)))
    await asyncio.to_thread(fitting.shorten_old_results, past, room)
    is_guess = target.context_tokens != target.choice.provider.context_tokens
    if count := fitting.exchanges_to_summarise(past, room, keep_previous=is_guess and not squeeze):
        room += estimate_tokens(past.summary)
        await _summarise(run, past, count, allowed, target)
        room -= estimate_tokens(past.summary)
    fitting.shorten_current_results(past, room)
    return _request(run, setup, target)


def _request(run: Run, setup: Setup, target: Target) -> Request:
    past, about_tools = setup.history, setup.toolbox.instructions if target.tools else None
    prompt = system.compose(
        setup.added, about_tools=about_tools, briefing=run.briefing or (), summary=past.summary
    )
    wire = history.to_wire(
        past.exchanges, origin=target.origin, with_tools=bool(target.tools), correction=run.correction
    )
    allowed = _allowed(run, target, past)
    if run.unreadable:
        question = past.exchanges[-1][0].content
        wire = history.with_unreadable_call(wire, question, run.unreadable, may_call=bool(allowed))
    elif run.must_answer:
        wire = history.with_last_call(wire)
    advice = leading.advice(run.due, allowed, target.tools, past) if target.constrained else ""
    messages = [{"role": "system", "content": prompt}, *wire]
    return Request.of(messages, target.specs, allowed=allowed, advice=advice)


def _allowed(run: Run, target: Target, past: history.History) -> dict[str, Schema]:
    if run.must_answer:
        return {}
    if target.constrained:
        return leading.allowed(run, target.tools, past)
    return {name: tool.target.schema for name, tool in target.tools.items()}


async def _summarise(run: Run, past: history.History, count: int, allowed: int, target: Target) -> None:
    allowed = max(allowed, _SMALLEST_SUMMARY_BUDGET)
    answer, length = Answer(model=target.choice.id), fitting.summary_tokens(allowed)
    with suppress(ProviderError):  # The thread goes on all the same, with an excerpt.
        await send(
            run, target, Request.of(fitting.summary_request(past, count, allowed), [], quiet=True), answer
        )
    written = answer.content.strip() if answer.message else ""
    past.summary = clip(written, length) or fitting.excerpt(past, count, length)
    past.newly_summarised = past.exchanges[count - 1][-1].turn_id
    await run.journal.commit(rounds.charge, answer)
    del past.exchanges[:count]
