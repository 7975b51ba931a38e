"""What every protocol's adapter must read from the same script."""

import asyncio
import threading
from contextlib import aclosing

import pytest

from ai.core.parts import TextPart, text_of
from ai.testing import DONE, HANG_UP, Reply, calls_together, chunk, error_chunk, refuses, says
from tests.providers.helpers import KEY, ask, each_protocol, stream

pytestmark = each_protocol


async def test_text_and_reasoning_come_in_their_pieces(provider, protocol):
    got = await ask(provider, protocol, says("Grü", "ße 🙂", reasoning=["Let me", " see."]))
    assert [piece.text for piece in got.pieces] == ["Let me", " see.", "Grü", "ße 🙂"]
    assert (got.reasoning, text_of(got.reply.parts), got.reply.finish) == ("Let me see.", "Grüße 🙂", "stop")


async def test_a_piece_comes_before_the_end_and_leaving_closes_the_connection(provider, protocol):
    script = provider.script(says("First", threading.Event(), "Never"))
    async with aclosing(stream(provider, protocol, script)) as pieces:
        assert await anext(pieces) == [TextPart("First")]
    assert await asyncio.to_thread(script.hung_up.wait, 10)


async def test_parallel_calls_keep_their_order_and_their_own_arguments(provider, protocol):
    wanted = [("get_flow", {"name": "a"}), ("list_flows", {}), ("get_flow", {"name": "b"})]
    got = await ask(provider, protocol, calls_together(*wanted, text="Looking."))
    assert (got.text, got.calls) == ("Looking.", wanted)


async def test_arguments_may_come_in_fragments(provider, protocol):
    first = {"index": 0, "id": "a", "function": {"name": "get_flow", "arguments": '{"na'}}
    rest = {"index": 0, "function": {"arguments": 'me": "a"}'}}
    reply = Reply([chunk({"tool_calls": [first]}), chunk({"tool_calls": [rest]}, "tool_calls"), DONE])
    assert (await ask(provider, protocol, reply)).calls == [("get_flow", {"name": "a"})]


@pytest.mark.parametrize("arguments", ['{"name": "de', ""])
async def test_a_call_that_the_token_limit_cut_does_not_run(provider, protocol, arguments):
    call = {"index": 0, "id": "a", "function": {"name": "get_flow", "arguments": arguments}}
    got = await ask(provider, protocol, Reply([chunk({"tool_calls": [call]}, "length"), DONE]))
    assert (got.calls, got.reply.finish) == ([], "length")


@pytest.mark.parametrize("finish", ["length", "content_filter"])
async def test_an_answer_that_was_cut_short_says_why(provider, protocol, finish):
    got = await ask(provider, protocol, says("Half", finish=finish))
    assert (got.text, got.reply.finish) == ("Half", finish)


async def test_cached_and_reasoning_tokens_are_part_of_the_counts(provider, protocol):
    got = await ask(provider, protocol, says("So.", usage=(100, 30, 90, 20)))
    counts = {"prompt_tokens": 100, "completion_tokens": 30, "cached_tokens": 90, "reasoning_tokens": 20}
    assert got.reply.usage.reported() == counts


@pytest.mark.parametrize(
    ("ending", "kind"),
    [
        (error_chunk("Overloaded", "overloaded_error"), "unavailable"),
        (error_chunk("Slow down", "rate_limit_exceeded"), "rate_limit"),
        (error_chunk("Your input exceeds the context window", "context_length_exceeded"), "context"),
        (error_chunk("This was blocked", "misalignment_policy_violation"), "moderation"),
        (error_chunk(f"Incorrect API key: {KEY}"), "auth"),
        (HANG_UP, "unavailable"),
        (b"", "unavailable"),
    ],
    ids=["overloaded", "rate", "context", "policy", "key", "broken", "unfinished"],
)
async def test_a_failure_inside_the_stream_keeps_the_text_so_far(provider, protocol, ending, kind):
    got = await ask(provider, protocol, Reply([chunk({"content": "Half"}), ending]))
    assert (got.text, got.reply, got.error.kind) == ("Half", None, kind)
    assert KEY not in str(got.error)


async def test_a_rate_limit_says_how_long_to_wait(provider, protocol):
    error = (await ask(provider, protocol, refuses(429, "Slow down", {"Retry-After": "7"}))).error
    assert (error.kind, error.retryable, error.retry_after) == ("rate_limit", True, 7)


@pytest.mark.parametrize(
    "words",
    [
        "prompt is too long: 213462 tokens > 200000 maximum",
        "input length and `max_tokens` exceed context limit: 197000 + 16384 > 200000, decrease input length",
    ],
)
async def test_an_overflow_gives_the_limit_and_not_the_requests_size(provider, protocol, words):
    error = (await ask(provider, protocol, refuses(400, words))).error
    assert (error.kind, error.context_tokens) == ("context", 200_000)


async def test_a_403_from_moderation_is_not_taken_for_a_bad_key(provider, protocol):
    flagged = await ask(provider, protocol, refuses(403, 'Your input was flagged for "violence"'))
    assert flagged.error.kind == "moderation"
    assert "refused the content" in str(flagged.error) and "key" not in str(flagged.error)
    assert (await ask(provider, protocol, refuses(403, "Forbidden"))).error.kind == "auth"
