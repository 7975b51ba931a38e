"""Calls that a model writes into its text, and text that only looks like them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ai.providers import call_markup, text_calls
from ai.providers.chat.reader import offered_tools
from ai.providers.text_calls import HeldText
from ai.testing import DONE, chunk, says
from tests.client.helpers import TOOLS, ask, assemble, data, entry, texts
from tests.client.test_properties import seeded

ARGS = '{"name": "demo"}'
GET = f'{{"name": "get_flow", "arguments": {ARGS}}}'
LIST = '{"name": "list_flows", "arguments": {}}'
QWEN = "<function=get_flow>\n<parameter=name>\ndemo\n</parameter>\n</function>"
HARMONY = f"<|channel|>commentary to=functions.get_flow <|constrain|>json<|message|>{ARGS}<|call|>"


def whole_and_by_character(text):
    return assemble(*texts(text)), assemble(*texts(*text))


@pytest.mark.parametrize(
    "text",
    [
        f"\n{GET}\n",
        f"<tool_call>\n{GET}\n</tool_call>",
        f"<tool_call>{GET}",
        f"<think>Hm.</think>\n\n<tool_call>{GET}</tool_call><|im_end|>",
        f"```json\n{GET}\n```",
        f"```\n[{GET}]\n```",
        f'{{"arguments": {ARGS}, "name": "functions.get_flow"}}',
        f'{{"type": "function", "function": "get_flow", "parameters": {ARGS}}}',
        json.dumps({"id": "a", "type": "function", "function": {"name": "get_flow", "arguments": ARGS}}),
        f'{{"tool_calls": [{{"function": {GET}}}]}}',
        "<tool_call>{'name': 'get_flow', 'arguments': {'name': 'demo',}}</tool_call>",
        f'<|python_tag|>{{"name": "get_flow", "parameters": {ARGS}}}<|eom_id|>',
        f"<function=get_flow>{ARGS}</function>",
        f"<function=get_flow{ARGS}</function>",
        f"[TOOL_CALLS] [{GET}]",
        f"[TOOL_CALLS]get_flow[ARGS]{ARGS}",
        f"[TOOL_CALLS]get_flow[CALL_ID]a1b2c3d4e[ARGS]{ARGS}",
        f"[TOOL_CALLS]get_flow{ARGS}",
        f"<|tool_call|>[{GET}]",
        QWEN,
        f"<tool_call>\n{QWEN}\n</tool_call>",
        "<tool_call>get_flow\n<arg_key>name</arg_key>\n<arg_value>demo</arg_value>\n</tool_call>",
        '<invoke name="get_flow">\n<parameter name="name">demo</parameter>\n</invoke>',
        '[get_flow(name="demo")]',
        "```tool_code\nget_flow(name='demo')\n```",
        f"<｜tool▁call▁begin｜>function<｜tool▁sep｜>get_flow\n```json\n{ARGS}\n```<｜tool▁call▁end｜>",
        f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>get_flow<｜tool▁sep｜>{ARGS}<｜tool▁call▁end｜>",
        f"<|tool_call_begin|>functions.get_flow:0<|tool_call_argument_begin|>{ARGS}<|tool_call_end|>",
        HARMONY,
        f"<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant{HARMONY}",
    ],
)
def test_an_answer_that_is_only_a_call_is_a_call(text):
    for got in whole_and_by_character(text):
        assert (got.calls, got.pieces, got.message["content"]) == ([("get_flow", {"name": "demo"})], [], None)


@pytest.mark.parametrize(
    "text",
    [
        f"[{GET}, {LIST}]",
        f"{GET}; {LIST}",
        f'<tool_call>{GET}</tool_call>\n<tool_call>{{"name": "list_flows"}}</tool_call>',
        f"[TOOL_CALLS]get_flow[ARGS]{ARGS}[TOOL_CALLS]list_flows[ARGS]{{}}",
        f"{QWEN}\n<function=list_flows>\n</function>",
        '[get_flow(name="demo"), list_flows()]',
    ],
)
def test_several_calls_keep_their_order_and_get_ids(text):
    for got in whole_and_by_character(text):
        assert (got.calls, got.pieces) == ([("get_flow", {"name": "demo"}), ("list_flows", {})], [])
        assert len({call["id"] for call in got.message["tool_calls"]}) == 2


def test_arguments_may_hold_markup_and_long_numbers():
    arguments = {"name": 'a</think>b </tool_call> ``` "}', "id": 2**64 + 1}
    text = f"<tool_call>{json.dumps({'name': 'get_flow', 'arguments': arguments})}</tool_call>"
    for got in whole_and_by_character(text):
        assert got.calls == [("get_flow", arguments)]


def test_parameters_in_tags_get_the_types_of_the_schema():
    optional = {"anyOf": [{"type": "string"}, {"type": "null"}]}
    properties = {"code": {"type": "string"}, "kg": {"type": "number"}, "zip": optional, "note": optional}
    tools = [{"function": {"name": "ship", "parameters": {"properties": properties}}}]
    given = {"code": "12", "kg": "12", "zip": "75001", "note": "null", "fast": "True", "to": '["FR"]'}
    text = "".join(f"<parameter={key}>\n{value}\n</parameter>" for key, value in given.items())
    assert assemble(*texts(f"<function=ship>{text}</function>"), tools=tools).calls == [
        ("ship", {"code": "12", "kg": 12, "zip": "75001", "note": None, "fast": True, "to": ["FR"]})
    ]


@pytest.mark.parametrize(
    "text",
    [
        f"It says <tool_call>{GET}</tool_call>",
        f"<tool_call>{GET}</tool_call> is what it says.",
        f"<tool_call>{GET[:-1]}</tool_call> lacks a brace.",
        f"```json\n{GET}\n```\nSend that.",
        f"`{GET}`",
        "<tool_call> is a tag.",
        "<function=get_flow> begins a call.",
        '<tool_call>{"name": "drop_all", "arguments": {"name": "get_flow"}}</tool_call>',
        '<tool_call>{"name": "drop_all", "arguments": {</tool_call>',
        f'[{GET}, {{"name": "drop_all", "arguments": {{}}}}]',
        '{"name": "get_flow"}',
        '{"name": "get_flow", "age": 3}',
        '{"name": "get_flow", "parameters": ["name"]}',
        '{"name": "get_flow", "description": "Reads a flow.", "parameters": {}}',
        '{"name": "get_flow',
        '```python\nget_flow(name="demo")\n```',
        "[get_flow](https://example.com)",
        "<tool_call>" * 16 + GET,
        "[]",
        "{}",
    ],
)
def test_what_only_looks_like_a_call_stays_text(text):
    for got in whole_and_by_character(text):
        assert (got.calls, got.text, got.message["content"]) == ([], text, text)


@pytest.mark.parametrize(
    "text",
    [
        f"<tool_call>{GET[:-1]}</tool_call>",
        f"<tool_call>{GET}}}</tool_call>",
        f"<tool_call>{LIST}</tool_call><tool_call>{GET[:-6]}",
        '<tool_call>{name: "get_flow", arguments: {}}</tool_call>',
        '<tool_call>{"name": "get_flow", "flow": "demo"}</tool_call>',
        '<tool_call>{"name": "get_flow", "arguments": "demo"}</tool_call>',
        '{"name": "get_flow", "arguments": {"name": demo}}',
        "<function=get_flow>name is demo</function>",
        "<function=get_flow><parameter=name>demo</function>",
        "<function=get_flow><parameter=name>demo<parameter=a>1</parameter></function>",
        '[get_flow("demo")]',
        '[get_flow(name=open("x"))]',
        "[TOOL_CALLS]get_flow[ARGS]" + '{"a":' * 2000,
    ],
    ids=lambda text: text[:70],
)
def test_a_botched_call_is_an_error_and_no_answer(text):
    for got in whole_and_by_character(text):
        assert (got.error.kind, got.pieces) == ("bad_arguments", []) and "get_flow" in str(got.error)


@pytest.mark.parametrize(
    "start",
    [
        "g",
        "```p",
        "```\nx",
        "[1",
        "[se",
        "[[1",
        "{{",
        '{"age":',
        '```json\n[{"name": "Ada"',
        "<b",
        f"{GET} I",
    ],
)
def test_text_flows_from_the_character_that_rules_out_a_call(start):
    held = HeldText(offered_tools(TOOLS))
    assert "".join(piece for character in start for piece in held.add(character)) == start


def test_a_long_call_is_read_in_linear_time(monkeypatch):
    sizes, reader = [], text_calls._CallParser
    monkeypatch.setattr(
        text_calls,
        "_CallParser",
        lambda text, *rest, **named: sizes.append(len(text)) or reader(text, *rest, **named),
    )
    got = assemble(*texts('{"name": "get_flow", "arguments": {"name": "', *["0123456789"] * 10_000, '"}}'))
    assert got.calls == [("get_flow", {"name": "0123456789" * 10_000})] and sum(sizes) < 11 * 100_000


@pytest.mark.parametrize("reason", ["length", "content_filter"])
def test_a_round_that_was_cut_short_keeps_its_text_and_runs_nothing(reason):
    got = assemble(*texts(QWEN[:-12]), chunk({}, reason))
    assert (got.calls, got.text, got.message["finish"]) == ([], QWEN[:-12], reason)


def test_a_call_that_comes_both_ways_runs_once():
    assert assemble(*texts(GET), entry("get_flow", ARGS)).calls == [("get_flow", {"name": "demo"})]


def test_a_call_after_thinking_with_only_a_closing_tag_is_a_call():
    got = assemble(*texts("Look it up.", "</think>\n", f"<tool_call>{LIST}</tool_call>"))
    assert (got.calls, got.reasoning, got.message["content"]) == ([("list_flows", {})], "Look it up.", None)


async def test_with_no_tools_a_call_is_text(provider):
    got = await ask(provider, [*texts("{", GET[1:]), DONE], tools=[])
    assert (got.pieces, got.calls) == (["{", GET[1:]], [])


async def test_held_text_is_no_silence(provider):
    got = await ask(provider, says(*LIST, gap=0.04), idle_timeout=1)
    assert (got.calls, got.pieces) == ([("list_flows", {})], [])


@pytest.mark.parametrize("end", [data({"error": "it broke"}), b""])
async def test_held_text_is_released_when_the_stream_fails(provider, end):
    got = await ask(provider, [*texts(GET), end])
    assert got.text == GET and got.error


@pytest.mark.parametrize(
    ("pieces", "name"),
    [
        (["get_flow<|channel|>commentary"], "get_flow"),
        (["get_flow", "<|channel|>", "commentary"], "get_flow"),
        (["get_flow <|constrain|>json"], "get_flow"),
        (["functions.get_flow:0"], "get_flow"),
        (["[TOOL_CALLS]get_flow"], "get_flow"),
        (["assistant<|channel|>commentary to=functions.get_flow"], "get_flow"),
        (["functions.get_flows<|end|>"], "get_flows"),
        (["get_flow_v2<|end|>"], None),
        (["github.get_flow"], None),
        (["forget_flow"], None),
        (["get_flow<|channel|>get_flows"], None),
        (["assistant<|channel|>analysis"], None),
    ],
)
def test_a_name_loses_its_tokens_and_never_becomes_another_tools(pieces, name):
    tools = [{"function": {"name": each}} for each in ("get", "get_flow", "get_flows", "analysis")]
    got = assemble(*(entry(piece, index=0) for piece in pieces), entry(arguments="{}", index=0), tools=tools)
    assert got.calls == [(name or "".join(pieces), {})]


parts = st.sampled_from(
    [GET, LIST, ARGS, QWEN, "get_flow", "(", ")", "{", "}", '"', " ", "so", "<tool_call>"]
)
tokens = st.sampled_from([*call_markup.OPENINGS, *call_markup.AFTER_NAME, *call_markup.ENDINGS])


@seeded
@given(st.lists(parts | tokens, min_size=1, max_size=6).map("".join))
def test_any_markup_is_calls_or_unchanged_text_however_it_is_cut(text):
    whole, cut = whole_and_by_character(text)
    assert (cut.text, cut.message, str(cut.error)) == (whole.text, whole.message, str(whole.error))
    assert whole.text == ("" if whole.error or whole.calls else text)
