"""The scripted provider reads all three protocols, and refuses what the real ones refuse."""

import httpx
import pytest

from ai.testing import ScriptedProvider, calls_together, says
from tests.providers.helpers import ask, each_protocol, each_sealing_protocol, user

HI = {"role": "user", "content": "Hi"}
MARKED = {"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}
RESULT = {"type": "tool_result", "tool_use_id": "a", "content": "1"}
CALL = {"type": "function_call", "call_id": "a", "name": "f", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "a", "output": "1"}
THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": []}
VALID = {"messages": {"max_tokens": 9, "messages": [HI]}, "responses": {"store": False, "input": "Hi"}}


def used(**fields):
    block = {"type": "tool_use", "id": "a", "name": "f", "input": {}, **fields}
    return {"role": "assistant", "content": [block]}


def sent(*blocks):
    return {"role": "user", "content": list(blocks)}


REFUSED = [
    ("messages", {"max_tokens": None}, "no cap"),
    ("messages", {"tools": [{"type": "function"}]}, "input_schema"),
    ("messages", {"messages": [sent(*[MARKED] * 4)], "system": [MARKED]}, "cache marks"),
    ("messages", {"messages": [HI | {"role": "system"}, HI]}, "a role other"),
    ("messages", {"messages": [HI | {"content": " "}]}, "empty text"),
    ("messages", {"messages": [HI, used()]}, "does not end"),
    ("messages", {"messages": [HI, used(), HI]}, "not first"),
    ("messages", {"messages": [HI, used(), sent(MARKED, RESULT)]}, "not first"),
    ("messages", {"messages": [HI, used(input="{}"), sent(RESULT)]}, "no object"),
    ("messages", {"messages": [HI, used(id="f:0"), sent(RESULT)]}, "odd or repeated"),
    ("messages", {"messages": [HI, *[used(), sent(RESULT)] * 2]}, "odd or repeated"),
    ("responses", {"store": None}, "left with the provider"),
    ("responses", {"previous_response_id": "resp_1"}, "left with the provider"),
    ("responses", {"tools": [{"type": "function", "function": {}}]}, "a tool in the shape"),
    ("responses", {"input": [HI | {"role": "tool"}]}, "a message in the shape"),
    ("responses", {"input": [HI, CALL]}, "no output"),
    ("responses", {"input": [HI, OUTPUT]}, "answers no call"),
    ("responses", {"input": [HI, CALL | {"call_id": "a" * 65}]}, "64"),
    ("responses", {"input": [HI, THOUGHT, CALL, OUTPUT]}, "could not be verified"),
    ("responses", {"input": [HI, THOUGHT | {"encrypted_content": "x"}, HI]}, "following item"),
]


@pytest.fixture(scope="module")
def http(provider):
    with httpx.Client(base_url=provider.url, trust_env=False) as client:
        yield client


@pytest.mark.parametrize(("protocol", "change", "why"), REFUSED)
def test_an_invalid_request_is_refused_and_noted(provider, http, protocol, change, why):
    assert http.post(protocol, json=VALID[protocol]).status_code == 200
    assert http.post(protocol, json=VALID[protocol] | change).status_code == 400
    assert why in provider.faults.pop()


@each_protocol
async def test_a_request_reads_the_same_in_every_protocol(provider, protocol):
    script = provider.script(calls_together(("list_flows", {}), ("get_flow", {}), text="Wait."), says("So."))
    first = await ask(provider, protocol, script)
    assert (await ask(provider, protocol, script, first.history)).text == "So."
    assert [(message["role"], message["content"]) for message in script.messages[:3]] == [
        ("system", "Be brief."),
        ("user", script.prompt),
        ("assistant", "Wait."),
    ]
    called = [call["function"]["name"] for call in script.messages[2]["tool_calls"]]
    assert called == script.tool_results == ["list_flows", "get_flow"]
    assert script.tool_names == ["get_flow", "list_flows"]


@each_sealing_protocol
async def test_thinking_that_another_provider_sealed_is_refused(provider, protocol):
    with ScriptedProvider() as other:
        theirs = await ask(other, protocol, says("So.", reasoning="Hm."))
    refused = await ask(provider, protocol, says("No."), [*theirs.history, user("And?")])
    assert (refused.error.kind, refused.error.field) == ("refused_field", "sealed_thinking")
    assert provider.faults.pop()
