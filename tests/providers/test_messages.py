"""Streams that only Messages has."""

import json

from ai.testing import Reply, says
from tests.providers.helpers import ask, events

THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "one"}
HIDDEN = {"type": "redacted_thinking", "data": "two"}
USE = {"type": "tool_use", "id": "toolu_1", "name": "get_flow", "input": {"name": "a"}}


def text(words):
    return {"type": "text", "text": words}


def streamed(*blocks, reason="end_turn", first=None, last=None):
    return events(
        {"type": "message_start", "message": {"content": [], "usage": first}},
        {"type": "ping"},
        *(
            {"type": "content_block_start", "index": n, "content_block": each}
            for n, each in enumerate(blocks)
        ),
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": last},
        {"type": "message_stop"},
    )


async def test_thinking_goes_back_unchanged_between_the_same_texts_and_calls(provider):
    blocks = [THOUGHT, text("First. "), HIDDEN, text("Then."), USE, THOUGHT, USE | {"id": "toolu_2"}]
    script = provider.script(streamed(*blocks, text("\n"), reason="tool_use"), says("So."))
    await ask(provider, "messages", script, (await ask(provider, "messages", script)).history)
    assert script.requests[1]["messages"][1]["content"] == blocks


async def test_a_providers_own_tools_are_passed_over(provider):
    search = USE | {"type": "server_tool_use", "name": "web_search"}
    got = await ask(provider, "messages", streamed(search, {"type": "web_search_tool_result"}, text("So.")))
    assert (got.text, got.calls) == ("So.", [])


async def test_the_cache_is_added_to_the_prompt_and_a_gateways_total_is_no_reasoning(provider):
    first = {"input_tokens": 5, "cache_read_input_tokens": 80, "cache_creation_input_tokens": 15}
    last = {"input_tokens": None, "output_tokens": 7, "total_tokens": 107}
    got = await ask(provider, "messages", streamed(text("So."), first=first, last=last))
    counts = {"prompt_tokens": 100, "completion_tokens": 7, "cached_tokens": 80, "cache_write_tokens": 15}
    assert got.reply.usage.reported() == counts


async def test_a_message_that_is_not_streamed_is_read(provider):
    whole = {"type": "message", "content": [THOUGHT, text("So."), USE], "stop_reason": "tool_use"}
    got = await ask(provider, "messages", Reply([json.dumps(whole).encode()]))
    assert (got.reasoning, got.text, got.calls) == ("Hm.", "So.", [("get_flow", {"name": "a"})])


async def test_a_stream_of_pings_alone_is_worth_another_try(provider):
    assert (await ask(provider, "messages", events({"type": "ping"}))).error.retryable


async def test_a_call_id_that_messages_would_refuse_is_replaced(provider):
    odd = USE | {"id": "functions.get_flow:0"}
    history = (await ask(provider, "messages", streamed(odd, reason="tool_use"))).history
    assert (await ask(provider, "messages", says("So."), history)).text == "So."
