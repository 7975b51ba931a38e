"""Whole turns on each protocol, and threads that move between them. The worker runs in this process.

Most tests loop over the protocols, since emptying the database after a test costs more than a turn.
"""

import asyncio
import json
import threading
from functools import partial
from itertools import permutations

import pytest

from ai.engine import asking, service, worker
from ai.engine.admission import Question
from ai.models import DailyFailure, DailyUsage, Provider, Thread, db
from ai.models.provider import choices
from ai.testing import DONE, Reply, ScriptedProvider, calls_together, chunk, refuses, says
from tests.providers.helpers import PROTOCOLS, each_sealing_protocol, events
from tests.support import until

pytestmark = pytest.mark.django_db(transaction=True)

GONE = refuses(429, "Tomorrow", {"Retry-After": "86400"})


@pytest.fixture
def thread(django_user_model, provider):
    """Each protocol has a provider, whose one model has the protocol's name."""
    for protocol in PROTOCOLS:
        Provider.objects.create(name=protocol, model=protocol, protocol=protocol, api_base=provider.url)
    yield Thread.objects.create(owner=django_user_model.objects.create_user("someone"))
    db.close_connections()


@pytest.fixture
async def _worker(thread, monkeypatch):
    monkeypatch.setattr(asking, "_FIRST_BACKOFF", 0.001)
    worker.start()
    yield
    await worker.shutdown(0)


with_worker = pytest.mark.usefixtures("_worker")


async def start(thread, message, model, **fields):
    return (
        await service.start(thread.owner, thread.pk, Question(message=message, model=model, **fields))
    ).turn


async def answer(thread, message, model, **fields):
    return await service.wait((await start(thread, message, model, **fields)).pk)


async def change(name, **fields):
    await Provider.objects.filter(name=name).aupdate(**fields)


def thinks_and_calls(protocol):
    return calls_together(("list_flows", {}), reasoning=f"thought-by-{protocol}")


def is_thinking(here, turn):
    run = here.runs.get(turn.pk)
    return run and run.answer and run.answer.has_output


def thinkers_in(request):
    return [protocol for protocol in PROTOCOLS if f"thought-by-{protocol}" in json.dumps(request)]


@with_worker
async def test_a_thread_moves_by_choice_and_thinking_goes_back_only_to_its_maker(thread, provider):
    for number, protocol in enumerate(PROTOCOLS * 2, 1):
        script = provider.script(thinks_and_calls(protocol), says(f"Answer {number}."))
        assert (await answer(thread, script.prompt, protocol)).text == f"Answer {number}."
        assert [thinkers_in(request) for request in script.requests] == [
            [protocol] * (number > 3),
            [protocol],
        ]
        assert len(script.tool_results) == number
        assert all(f"Answer {earlier}." in str(script.messages) for earlier in range(1, number))


@with_worker
async def test_a_fallback_takes_over_between_two_rounds_and_is_named(thread, provider):
    for first, second in permutations(PROTOCOLS, 2):
        await Provider.objects.aupdate(fallback=None)
        await change(first, fallback=await Provider.objects.aget(name=second), notice="Of the first.")
        await change(second, notice="Of the second.")
        script = provider.script(thinks_and_calls(first), GONE, says("So."))
        turn = await answer(await Thread.objects.acreate(owner=thread.owner), script.prompt, first)
        assert [request["model"] for request in script.requests] == [first, first, second]
        assert [thinkers_in(request) for request in script.requests] == [[], [first], []]
        assert (turn.text, turn.answered_by, len(script.tool_results)) == ("So.", second, 1)
        assert turn.notices == [f"{first} was not available, so {second} answered. Of the second."]
    outages = {(row.cause, row.model, row.turns) async for row in DailyFailure.objects.all()}
    assert outages == {("fallback", protocol, 2) for protocol in PROTOCOLS}


@with_worker
async def test_a_seal_is_left_out_when_its_maker_refuses_it_or_has_another_address(thread, provider):
    stale = refuses(400, "Invalid `signature` in `thinking` block", code="invalid_encrypted_content")
    for protocol in ("responses", "messages"):
        script = provider.script(thinks_and_calls(protocol), stale, says("So."))
        assert [(await answer(thread, script.prompt, protocol)).text for _ in range(2)] == ["So."] * 2
        assert [thinkers_in(request) for request in script.requests] == [[], [protocol], [], [protocol]]
        with ScriptedProvider() as other:
            await change(protocol, api_base=other.url)
            await answer(thread, (script := other.script(says("So."))).prompt, protocol)
        assert (thinkers_in(script.requests[0]), other.faults) == ([], [])


@with_worker
async def test_a_turn_outlasts_a_rate_limit_and_its_tokens_are_recorded(thread, provider):
    counts = ("prompt_tokens", "completion_tokens", "cached_tokens", "reasoning_tokens")
    for protocol in PROTOCOLS:
        busy = refuses(429, "Slow down"), refuses(529, "Overloaded")
        script = provider.script(*busy, says("So.", usage=(100, 30, 90, 20)))
        assert (await answer(thread, script.prompt, protocol)).text == "So."
        assert script.requests[0] == script.requests[2]
        assert await DailyUsage.objects.values_list(*counts).aget(model=protocol) == (100, 30, 90, 20)


@with_worker
async def test_reasoning_that_is_only_in_the_total_is_spent(thread, provider):
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115}
    reply = Reply([chunk({"content": "So."}, "stop"), *events({"choices": [], "usage": usage}).writes, DONE])
    await answer(thread, provider.script(reply).prompt, "chat")
    assert await DailyUsage.objects.values_list("completion_tokens", "reasoning_tokens").aget() == (105, 100)


@with_worker
async def test_structured_output_is_asked_for_again_until_it_fits(thread, provider):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    for protocol in PROTOCOLS[1:]:
        script = provider.script(says('{"n": "many"}'), says('{"n": 2}'))
        assert (await answer(thread, script.prompt, protocol, output_schema=schema)).output == {"n": 2}
        await change(protocol, tool_calling="constrained")
        script = provider.script(says('{"tool": "reply", "text": {"n": 3}}'))
        assert (await answer(thread, script.prompt, protocol, output_schema=schema)).output == {"n": 3}


@with_worker
async def test_a_thread_goes_on_after_a_stop_in_the_middle_of_thinking(thread, provider):
    for protocol in PROTOCOLS[1:]:
        script = provider.script(Reply([chunk({"reasoning_content": "Hm"}), threading.Event()]))
        turn = await start(thread, script.prompt, protocol)
        await asyncio.to_thread(until, partial(is_thinking, worker.current(), turn), 10, "the first piece")
        await service.stop(thread.owner, turn.pk)
        assert (await service.wait(turn.pk)).status == "stopped"
        assert await asyncio.to_thread(script.hung_up.wait, 10)
        assert (await answer(thread, provider.script(says("So.")).prompt, protocol)).text == "So."


@with_worker
@each_sealing_protocol
async def test_a_thread_goes_on_past_the_models_context(thread, protocol):
    with ScriptedProvider(default=says("A summary of old turns.")) as small:
        await change(protocol, api_base=small.url)
        small.context_characters = 25_000
        for n in range(4):
            script = small.script(says(f"Answer {n}."))
            assert (await answer(thread, f"{'word ' * 1400}{script.prompt}", protocol)).text == f"Answer {n}."
    assert "Summary of the earlier conversation" in script.messages[0]["content"]
    assert not small.faults


def test_a_models_id_keeps_its_meaning_whoever_is_the_default_or_enabled(thread):
    def meanings():
        return {choice.id: choice.provider.name for choice in choices() if choice.model == "chat"}

    Provider.objects.filter(name="messages").update(model="chat")
    assert meanings() == {"chat": "chat", "chat@messages": "messages"}
    Provider.objects.filter(name="messages").update(is_default=True)
    assert meanings() == {"chat": "chat", "chat@messages": "messages"}
    Provider.objects.filter(name="chat").update(enabled=False)
    assert meanings() == {"chat@messages": "messages"}
