"""The reported quirks in streams/, and the shape that each named provider's stream has."""

import json
import subprocess
import sys

import pytest

from ai.client import Assembler, ProviderError
from ai.testing import DONE, Reply, chunk, says
from tests.client.helpers import CASES, ask, data, entry, texts, writes_of
from tests.support import ROOT


@pytest.mark.parametrize("name", CASES)
async def test_a_reported_quirk_comes_back_right(provider, name):
    case, expect = CASES[name], CASES[name]["expect"]
    headers = {"Content-Type": case["content_type"], **case["headers"]}
    script = provider.script(Reply(writes_of(case), case["status"], headers), says("Next round."))
    got = await ask(provider, script)

    assert got.text == (expect["content"] or "")
    if expect["error"] is not None:
        assert got.message is None and expect["error"] in str(got.error)
        return
    assert got.calls == [(call["name"], call["arguments"]) for call in expect["tool_calls"]]
    assert got.message["content"] == expect["content"]
    assert got.reasoning == (expect["reasoning"] or "")
    assert got.message["usage"] == expect["usage"]
    assert got.message["finish"] == ("stop" if got.calls else expect["finish"])
    if calls := got.message["tool_calls"]:
        said = {"role": "assistant", "content": expect["content"], "tool_calls": calls, **got.message["echo"]}
        results = [{"role": "tool", "tool_call_id": call["id"], "content": "{}"} for call in calls]
        assert (await ask(provider, script, history=[said, *results])).text == "Next round."
        assert all(needed in json.dumps(script.requests[1]) for needed in expect["echo"])


USAGE = {"prompt_tokens": 9, "completion_tokens": 4}
SHAPES = {
    "openai": [
        chunk({"role": "assistant", "content": "", "refusal": None}),
        *texts("On ", "it."),
        entry("get_flow", "", index=0, id="call_a", type="function"),
        entry("list_flows", "", index=1, id="call_b", type="function"),
        entry(arguments='{"name":', index=0),
        entry(arguments="{}", index=1),
        entry(arguments='"demo"}', index=0),
        chunk({}, "tool_calls"),
        data({"choices": [], "usage": USAGE}),
    ],
    "azure": [
        data({"id": "", "choices": [], "prompt_filter_results": [{"prompt_index": 0}]}),
        *texts("On it."),
        data({"choices": [{"index": 0, "finish_reason": None, "content_filter_results": {"error": {}}}]}),
        entry("get_flow", '{"name":"demo"}', index=0, id="call_a"),
        entry("list_flows", "{}", index=1, id="call_b"),
        chunk({}, "tool_calls", (9, 4)),
    ],
    "ollama": [
        *texts("On it."),
        entry("get_flow", '{"name":"demo"}', index=0, id="call_a"),
        entry("list_flows", "{}", index=0, id="call_b"),
        chunk({"role": "assistant", "content": ""}, "stop", (9, 4)),
    ],
    "anthropic": [
        b'event: ping\ndata: {"type": "ping"}\n\n',
        *texts("On it."),
        entry("get_flow", "", index=1, id="toolu_a"),
        entry(arguments='{"name": ', index=1),
        entry(arguments='"demo"}', index=1),
        entry("list_flows", "", index=2, id="toolu_b"),
        chunk({}, "tool_calls", (9, 4)),
    ],
    "openrouter": [
        b": OPENROUTER PROCESSING\n\n",
        chunk({"content": "On it.", "reasoning": None, "reasoning_details": []}),
        b": OPENROUTER PROCESSING\n\n",
        entry("get_flow", '{"name":"demo"}', index=0, id="a"),
        entry("list_flows", "{}", index=1, id="b"),
        chunk({}, "tool_calls"),
        chunk({"content": ""}, None, (9, 4)),
    ],
    "gemini": [
        chunk({"content": "On it."}, usage=(9, 1)),
        entry("get_flow", '{"name":"demo"}', id=""),
        entry("list_flows", "{}", id=""),
        chunk({}, "stop", (9, 4)),
    ],
}


@pytest.mark.parametrize("name", SHAPES)
async def test_each_providers_shape_gives_the_same_message(provider, name):
    got = await ask(provider, [*SHAPES[name], DONE])
    assert (got.text, got.message["usage"]) == ("On it.", USAGE)
    assert got.calls == [("get_flow", {"name": "demo"}), ("list_flows", {})]


def test_the_assembler_takes_lines_and_keeps_arguments_as_sent():
    assembler = Assembler()
    writes = [b": waiting", b"", chunk({"reasoning": "Hm."}), *texts("On ", "it.")]
    writes += [entry("get_flow", '{"name":  "demo"}', id="a"), b"data: not json", DONE]
    assert [assembler.feed(write.decode().strip()) for write in writes] == [
        "",
        "",
        "",
        "On ",
        "it.",
        "",
        "",
        "",
    ]
    call = {"id": "a", "type": "function", "function": {"name": "get_flow", "arguments": '{"name":  "demo"}'}}
    assert assembler.message() == {"role": "assistant", "content": "On it.", "tool_calls": [call]}


def test_an_assembler_that_was_fed_nothing_has_an_empty_message():
    assert Assembler().message() == {"role": "assistant", "content": None, "tool_calls": None}


def test_the_assembler_raises_on_the_line_that_reports_an_error():
    with pytest.raises(ProviderError, match="it broke"):
        Assembler().feed('data: {"error": {"message": "it broke"}, "choices": []}')


def test_the_client_needs_no_django():
    program = "import sys, ai.client, ai.testing; sys.exit('django' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=False).returncode == 0
