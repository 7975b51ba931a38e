"""Gets one answer from providers that may fail: fallbacks, retries, and making the prompt suit the model."""

import asyncio
import hashlib
import logging
import random
from collections.abc import Iterable, Mapping, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace

from django.contrib.auth import get_user_model

from ai import conf
from ai.core.events import Usage
from ai.core.parts import NotePart, TextPart, files_in, notes_in, results_in, text_of
from ai.core.text import clip, estimate_tokens
from ai.engine import record
from ai.engine.prompt import attachments, building, fitting, guidance, notes
from ai.engine.prompt.building import Material
from ai.engine.record import Round
from ai.engine.run import Failure, Run
from ai.models import Choice, Provider, Thread, Turn, db, prepared
from ai.providers import exchange
from ai.providers.interface import (
    PDFS,
    PICTURES,
    SEALED,
    THESE_FILES,
    Prompt,
    ProviderError,
    Reply,
    Stream,
    ToolSpec,
    maker_of,
)
from ai.tools import registry
from ai.tools.attached import FILE_READER
from ai.tools.tool import GUIDE_READER, Tool

logger = logging.getLogger("ai.turns")

RETRIES = 3
LONGEST_WAIT = 120  # Seconds. A provider that asks for more is passed over at once.
_FIRST_BACKOFF = 0.5
_MOST_ADJUSTMENTS = 12
_SHRINK = 0.7
_WORTH_A_FALLBACK = ("rate_limit", "unavailable", "timeout")
_SMALLEST_SUMMARY_BUDGET = 1000
# A CPU is silent for minutes over a long prompt, and the embedded model answers one request at a time.
_EMBEDDED_PATIENCE = 5
_TELL_AN_ADMINISTRATOR = "Try again, and tell an administrator if it keeps happening."


class Target:
    """A model to ask, with what is known about it and the tools that it may use."""

    def __init__(self, choice: Choice, thread_tokens: int | None = None) -> None:
        provider, learned = choice.provider, choice.provider.learned_about(choice.model)
        self.choice = choice
        self.endpoint = replace(
            provider.endpoint(choice.model), refused_fields=frozenset(learned.get("refused_fields", ()))
        )
        self.stated_tokens: int | None = learned.get("context_tokens")  # As the provider's errors gave it.
        self.thread_tokens = thread_tokens  # Our own guess, which holds only for this thread's text.
        self.reads_only = provider.tool_access == Provider.ToolAccess.READS
        self.tools: dict[str, Tool] = {}  # Those that its prompt lists.

    def may_call(self, tool: Tool) -> bool:
        return self.choice.provider.tool_access == Provider.ToolAccess.ALL or (self.reads_only and tool.reads)

    def equip(self, at_hand: Iterable[Tool]) -> None:
        self.tools = {tool.name: tool for tool in at_hand if self.may_call(tool)}
        if registry.current().has_guides and not any(tool.has_guide for tool in self.tools.values()):
            self.tools.pop(GUIDE_READER, None)  # It would only tell of tools that this model may not use.

    @property
    def about_tools(self) -> str | None:
        return str(registry.current().toolbox.instructions) if self.tools else None

    @property
    def constrained(self) -> bool:
        return bool(self.tools) and self.choice.provider.tool_calling == Provider.ToolCalling.CONSTRAINED

    @property
    def specs(self) -> list[ToolSpec]:
        return guidance.specs(self.tools) if self.constrained else [tool.spec for tool in self.tools.values()]

    @property
    def context_tokens(self) -> int | None:
        sizes = (self.choice.provider.context_tokens, self.stated_tokens, self.thread_tokens)
        return min(filter(None, sizes), default=None)

    @property
    def takes(self) -> tuple[bool, bool]:
        """Whether it takes pictures, and whether PDFs, as they are."""
        provider, refused = self.choice.provider, self.endpoint.refused_fields
        takes = provider.files or ("pictures" if provider.protocol == Provider.Protocol.CHAT else "all")
        if self.constrained or provider.embedded or THESE_FILES in refused:
            takes = "none"
        return takes != "none" and PICTURES not in refused, takes == "all" and PDFS not in refused

    def rendering(self, files: Mapping[str, attachments.Loaded]) -> attachments.Rendering:
        can_read_on, were_refused = FILE_READER in self.tools, THESE_FILES in self.endpoint.refused_fields
        return attachments.Rendering(files, *self.takes, can_read_on, self.context_tokens, were_refused)

    def stream(self, prompt: Prompt) -> Stream:
        patience = _EMBEDDED_PATIENCE if self.choice.provider.embedded else 1
        return exchange.stream(self.endpoint, prompt, idle_timeout=conf.current().idle_timeout * patience)


def targets_for(turn: Turn, offered: list[Choice], thread: Thread) -> list[Target]:
    """The turn's model, and then its fallbacks."""
    chain = [choice for choice in offered if choice.id == turn.model]
    if not chain and not turn.model_picked:  # The default was changed while the turn was open.
        chain = offered[:1]
    if not offered:
        raise Failure("no_provider", "No model is set up now. A superuser can add a provider in the admin.")
    if not chain:
        raise Failure(
            "no_provider", f"The model {turn.model!r} is no longer offered. Pick another and retry."
        )
    unused = {choice.provider.pk: choice for choice in reversed(offered)}  # Each provider's first model.
    del unused[chain[0].provider.pk]
    while fallback := unused.pop(chain[-1].provider.fallback_id or 0, None):
        chain.append(fallback)
    return [Target(choice, (thread.context_tokens or {}).get(choice.id)) for choice in chain]


async def ask(run: Run, targets: Sequence[Target], material: Material) -> tuple[Round, Target]:
    while True:
        target = targets[min(run.notes.fallbacks_used, len(targets) - 1)]
        try:
            return await _ask_model(run, target, material), target
        except ProviderError as error:
            if _has_output(run) or error.kind not in _WORTH_A_FALLBACK or target is targets[-1]:
                await _keep_remedy_for_superusers(run, error)
                raise
            run.notes.fallbacks_used += 1
            logger.warning("turn=%s goes to the fallback: %s", run.turn.pk, error.kind)
            await run.commit(record.fall_back, target.choice.id, targets[run.notes.fallbacks_used].choice)


async def _keep_remedy_for_superusers(run: Run, error: ProviderError) -> None:
    """Others cannot change a provider or a setting. The log has the remedy for whomever they tell."""
    if not error.remedy:
        return
    logger.warning("turn=%s got no answer (%s). %s", run.turn.pk, error.kind, error.remedy)
    user = await db.until_done(
        lambda: db.read(get_user_model()._default_manager.filter(pk=run.turn.user_id).first)
    )
    if not getattr(user, "is_superuser", False):
        error.remedy = _TELL_AN_ADMINISTRATOR


async def _ask_model(run: Run, target: Target, material: Material) -> Round:
    """Adjusts the prompt after each refusal that says how, and remembers what the model needed."""
    known = (target.endpoint.refused_fields, target.stated_tokens, target.thread_tokens)
    prompt = await _fitted_prompt(run, target, material)
    for adjustments_left in reversed(range(_MOST_ADJUSTMENTS)):
        try:
            answer = await _with_retries(run, target, prompt)
            break
        except ProviderError as error:
            if _has_output(run) or not adjustments_left or not _adjust(target, prompt, error):
                raise
            refused, prompt = prompt, await _fitted_prompt(run, target, material)
            if error.kind == "context" and prompt.tokens >= refused.tokens:
                prompt = await _fitted_prompt(run, target, material, squeeze=True)
                if prompt.tokens >= refused.tokens:
                    raise
        finally:
            run.notes.retrying = ""
    # These are stored only after a success. A message that could never fit must not shrink its thread.
    if material.newly_summarised:
        await run.commit(record.keep_summary, material.newly_summarised, material.summary)
    if known != (target.endpoint.refused_fields, target.stated_tokens, target.thread_tokens):
        with suppress(*db.OUTAGE):  # What is not stored now is learned again later.
            await db.write(_remember, target, run.turn.thread_id)
    return answer


def _news(run: Run, material: Material, *, may_call: bool) -> list[NotePart]:
    turn, current, told = run.turn, material.exchanges[-1], material.told
    now = notes.setting(run.offer.briefing if run.offer else None, material.page)
    # What was told before a summary has gone with those exchanges.
    news = notes.news(told, now, is_first_round=not turn.rounds, anew=bool(material.newly_summarised))
    if not turn.rounds:
        news += [note for note in material.changes if note not in told]
    news += [note for note in notes.of_schema(turn.output_schema) if note not in current.parts]
    last_role, last = current.messages[-1]
    if run.notes.unreadable:
        news.append(notes.of_unreadable(run.notes.unreadable, current.question, may_call=may_call))
    elif run.notes.misfit and (
        last_role == "assistant" or not any(each.kind == notes.MISFIT for each in notes_in(current.parts))
    ):
        news.append(notes.of_misfit(run.notes.misfit, current.question))
    elif run.must_answer and results_in(last):
        news.append(notes.of_last_round())
    return news


def _prompt(run: Run, target: Target, material: Material) -> Prompt:
    constraint = (
        guidance.constraint(run, target.tools, material.exchanges[-1]) if target.constrained else None
    )
    may_call = bool(constraint.allowed if constraint else target.tools and not run.must_answer)
    material.news = _news(run, material, may_call=may_call)
    render = target.rendering(material.files)
    maker = maker_of(target.endpoint)
    messages = building.valid_messages(material, maker=maker, with_tools=bool(target.tools), render=render)
    attached = {file.id for file in files_in(material.exchanges[-1].parts)}
    run.round_notes = material.news
    run.notices = [
        text for id, text in render.notices.items() if id in attached or text not in material.noticed
    ]
    system = building.system_message(material, about_tools=target.about_tools)
    cache_key = hashlib.sha256(run.turn.thread_id.encode()).hexdigest()[:32]
    return Prompt(system, messages, target.specs, may_call, constraint, cache_key=cache_key)


async def _fitted_prompt(run: Run, target: Target, material: Material, *, squeeze: bool = False) -> Prompt:
    """Shortens the prompt. If the context size is a guess, only `squeeze` drops the previous exchange."""
    prompt = _prompt(run, target, material)
    if not target.context_tokens or prompt.tokens <= fitting.budget(target.context_tokens, target.endpoint):
        return prompt
    budget = fitting.budget(target.context_tokens, target.endpoint)
    room = budget - (prompt.tokens - sum(map(fitting.size, material.exchanges)))
    # A step that frees little room would have to be taken again at the next turn.
    wanted = room * 3 // 4 if await asyncio.to_thread(fitting.shorten_old_results, material, room) else room
    is_guess = target.context_tokens != target.choice.provider.context_tokens
    if count := fitting.exchanges_to_summarise(
        material, room, wanted, keep_previous=is_guess and not squeeze
    ):
        room += estimate_tokens(material.summary)
        await _summarise(run, target, material, count, max(budget, _SMALLEST_SUMMARY_BUDGET))
        room -= estimate_tokens(material.summary)
    fitting.shorten_current_results(material, room)
    return _prompt(run, target, material)


async def _summarise(run: Run, target: Target, material: Material, count: int, budget: int) -> None:
    """Replaces the oldest exchanges with a summary, or with an excerpt if the model writes none."""
    answer, length = Round(target.choice.id), fitting.summary_tokens(budget)
    with suppress(ProviderError):
        await _send(run, target, fitting.summary_prompt(material, count, budget), answer)
    written = text_of(answer.reply.parts).strip() if answer.reply else ""
    material.summary = clip(written, length) or fitting.excerpt(material, count, length)
    material.newly_summarised = material.exchanges[count - 1].last_turn
    await run.commit(record.charge, answer)
    del material.exchanges[:count]


async def _with_retries(run: Run, target: Target, prompt: Prompt) -> Round:
    for retry in range(RETRIES):
        try:
            return await _attempt(run, target, prompt)
        except ProviderError as error:
            backoff = _FIRST_BACKOFF * 2**retry * random.uniform(0.8, 1.2)
            pause = max(error.retry_after or 0, backoff)
            if run.pace and error.kind == "rate_limit":
                run.pace.slow_down(pause)
            if _has_output(run) or not error.retryable or pause > LONGEST_WAIT:
                raise
            if run.turn.attended and run.notes.retrying != error.kind:
                run.notes.retrying = error.kind
                await run.commit(lambda step: None)  # A step stores the notes, where the page reads them.
        async with run.interruptible():
            await asyncio.sleep(pause)
    return await _attempt(run, target, prompt)


async def _attempt(run: Run, target: Target, prompt: Prompt) -> Round:
    if notices := [each for each in run.notices if each not in (run.turn.notices or ())]:
        await run.commit(record.tell_user, notices)
    answer = run.answer = Round(target.choice.id, notes=run.round_notes)
    await _send(run, target, prompt, answer)
    return answer


async def _send(run: Run, target: Target, prompt: Prompt, answer: Round) -> None:
    """Makes one request, within the time that a round may take."""
    seconds = conf.current().round_timeout
    async with run.interruptible():
        if run.pace:
            await run.pace.wait()
        answer.prompt_estimate = prompt.tokens
        try:
            async with asyncio.timeout(seconds), aclosing(target.stream(prompt)) as stream:
                # In a task of its own, or each read would resume all the coroutines that lead here.
                await asyncio.create_task(_collect(run, stream, answer))
        except TimeoutError:
            late = f"The provider did not finish its answer in {seconds:g} seconds. Retry, or ask for less."
            raise ProviderError(late, kind="timeout") from None
        except ProviderError as error:
            answer.usage = Usage(**error.usage) if error.usage else None
            if not answer.has_output:
                answer.prompt_estimate = 0  # A refused request costs no allowance.
            raise


async def _collect(run: Run, stream: Stream, answer: Round) -> None:
    is_watched = answer is run.answer  # A summary is not.
    async for item in stream:
        if isinstance(item, Reply):
            answer.reply, answer.usage = item, item.usage
            continue
        for piece in item:
            kept = answer.text_pieces if isinstance(piece, TextPart) else answer.reasoning_pieces
            kept.append(piece.text)
        if is_watched:
            run.show(item)


def _adjust(target: Target, refused: Prompt, error: ProviderError) -> bool:
    endpoint = target.endpoint
    if error.kind == "refused_field" and error.field and error.field not in endpoint.refused_fields:
        target.endpoint = replace(endpoint, refused_fields=endpoint.refused_fields | {error.field})
        return True
    if error.kind == "context":
        if stated := error.context_tokens:
            target.stated_tokens = stated
        # If the prompt seemed to fit, our estimate is too low for this text. That says nothing of others'.
        if not stated or fitting.budget(target.context_tokens or stated, endpoint) >= refused.tokens:
            fixed = refused.fixed_tokens
            guess = fitting.context_for(fixed + int((refused.tokens - fixed) * _SHRINK), endpoint)
            target.thread_tokens = min(guess, target.thread_tokens or guess)
        return True
    return False


def _remember(target: Target, thread_id: str) -> None:
    refused = sorted(target.endpoint.refused_fields - {THESE_FILES, SEALED})
    target.choice.provider.learn(
        target.choice.model, refused_fields=refused, context_tokens=target.stated_tokens
    )
    if target.thread_tokens and (thread := prepared.first(Thread, pk=thread_id, lock=True)):
        thread.context_tokens = {**(thread.context_tokens or {}), target.choice.id: target.thread_tokens}
        prepared.update(thread, ["context_tokens"])


def _has_output(run: Run) -> bool:
    return run.answer is not None and run.answer.has_output
