"""Streams that only Responses has."""

import json

import pytest

from ai.testing import Reply, says
from tests.providers.helpers import ask, events

CALL = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "list_flows", "arguments": "{}"}


def thought(id, **fields):
    return {"type": "reasoning", "id": id, "summary": [], "encrypted_content": f"sealed-{id}", **fields}


def message(id, text, **fields):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {
        "type": "message",
        "id": id,
        "role": "assistant",
        "status": "completed",
        "content": content,
    } | fields


def done(item, place=0):
    return {"type": "response.output_item.done", "output_index": place, "item": item}


def completed(*output, **fields):
    return {"type": "response.completed", "response": {"status": "completed", "output": output, **fields}}


def streamed(*items):
    return events(*(done(item, place) for place, item in enumerate(items)), completed(*items))


async def sent_back(provider, reply):
    script = provider.script(reply, says("So."))
    await ask(provider, "responses", script, (await ask(provider, "responses", script)).history)
    return script.requests[1]["input"][1:-1]


@pytest.mark.parametrize("second", ["Then.", ""], ids=["two-messages", "a-blank-one"])
async def test_reasoning_goes_back_unchanged_before_the_item_that_followed_it(provider, second):
    first = message("msg_1", "First. ", phase="commentary")
    items = [thought("rs_1"), first, thought("rs_2"), message("msg_2", second, phase="final_answer"), CALL]
    assert await sent_back(provider, streamed(*items)) == items


async def test_reasoning_with_no_seal_stays_here_and_so_do_the_ids_that_point_to_it(provider):
    (call,) = await sent_back(provider, streamed(thought("rs_1", encrypted_content=None), CALL))
    assert (call["call_id"], "id" in call) == ("call_1", False)


async def test_a_seal_that_comes_only_at_the_end_is_kept(provider):
    unsealed = done(thought("rs_1", encrypted_content=None))
    reply = events(unsealed, done(CALL, 1), completed(thought("rs_1"), CALL))
    assert await sent_back(provider, reply) == [thought("rs_1"), CALL]


async def test_calls_that_share_a_place_are_all_kept(provider):
    other = CALL | {"id": "fc_2", "call_id": "call_2", "name": "get_flow"}
    got = await ask(provider, "responses", events(done(CALL), done(other), done(CALL), completed()))
    assert [name for name, _ in got.calls] == ["list_flows", "get_flow"]


async def test_text_counts_once_whether_it_comes_in_pieces_or_whole(provider):
    first, second = message("msg_1", "One. "), message("msg_2", "Two.")
    piece = {"type": "response.output_text.delta", "delta": "One. "}
    got = await ask(provider, "responses", events(piece, done(first), completed(first, second)))
    assert got.text == "One. Two."


async def test_a_response_that_is_not_streamed_is_read(provider):
    output = [{"type": "web_search_call"}, message("msg_1", "So."), CALL]
    got = await ask(
        provider, "responses", Reply([json.dumps({"object": "response", "output": output}).encode()])
    )
    assert (got.text, got.calls) == ("So.", [("list_flows", {})])


async def test_an_error_event_gives_its_words(provider):
    error = {"type": "error", "code": "rate_limit_exceeded", "message": "Try again in 2s."}
    got = await ask(provider, "responses", events({"type": "response.created"}, error))
    assert (got.error.kind, got.error.retry_after) == ("rate_limit", 2)


async def test_reasoning_that_is_only_in_the_total_is_counted(provider):
    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 115}
    got = await ask(provider, "responses", events(completed(message("msg_1", "So."), usage=usage)))
    assert (got.reply.usage.completion_tokens, got.reply.usage.reasoning_tokens) == (105, 100)
