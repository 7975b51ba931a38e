"""Tool calls, however a provider numbers, names, repeats or cuts them."""

import json
import re

import pytest

from ai.testing import chunk
from tests.client.helpers import ask, assemble, data, entry, texts

DEMO, OTHER = '{"name":"demo"}', '{"name":"other"}'
GET_DEMO, GET_OTHER = ("get_flow", {"name": "demo"}), ("get_flow", {"name": "other"})
LIST = ("list_flows", {})

SORTED = {
    "two identical whole calls with no id": ([entry("get_flow", DEMO)] * 2, [GET_DEMO] * 2),
    "two identical empty calls with no id": ([entry("list_flows", "{}")] * 2, [LIST] * 2),
    "an empty call and a full one with no id": (
        [entry("get_flow", "{}"), entry("get_flow", DEMO)],
        [("get_flow", {}), GET_DEMO],
    ),
    "two identical calls with their own ids": (
        [entry("get_flow", DEMO, index=0, id="a"), entry("get_flow", DEMO, index=0, id="b")],
        [GET_DEMO] * 2,
    ),
    "a whole call sent again under its id": ([entry("get_flow", DEMO, index=0, id="a")] * 3, [GET_DEMO]),
    "a named replay after fragments": (
        [entry("get_flow", '{"name":'), entry(arguments='"demo"}'), entry("get_flow", '{"name": "demo"}')],
        [GET_DEMO],
    ),
    "one id and index for different calls": (
        [entry("get_flow", DEMO, index=0, id="a"), entry("get_flow", OTHER, index=0, id="a")],
        [GET_DEMO, GET_OTHER],
    ),
    "the name once more after the arguments": ([entry("get_flow", DEMO), entry("get_flow", "")], [GET_DEMO]),
    "a second call in fragments with no id or index": (
        [entry("get_flow", DEMO), entry("get_flow", ""), entry(arguments=OTHER)],
        [GET_DEMO, GET_OTHER],
    ),
    "a call without arguments before another": (
        [entry("list_flows", "", index=0), entry("get_flow", DEMO, index=0)],
        [LIST, GET_DEMO],
    ),
    "interleaved by id alone": (
        [
            entry("get_flow", '{"name":', index=0, id="a"),
            entry("get_flow", '{"name":', index=0, id="b"),
            entry(arguments='"demo"}', index=0, id="a"),
            entry(arguments='"other"}', index=0, id="b"),
        ],
        [GET_DEMO, GET_OTHER],
    ),
    "a new index on every fragment": (
        [
            entry("get_flow", "", index=0),
            entry(arguments='{"name":', index=1),
            entry(None, '"demo"}', index=2),
        ],
        [GET_DEMO],
    ),
    "a new id and the name on every fragment": (
        [entry("get_flow", part, index=0, id=part) for part in ('{"name"', ':"de', 'mo"}')],
        [GET_DEMO],
    ),
    "the name after the arguments": ([entry(None, DEMO, index=0), entry("get_flow", index=0)], [GET_DEMO]),
    "a name that grows": ([entry("get_", index=0), entry("get_flow", DEMO, index=0)], [GET_DEMO]),
    "empty strings for id and name": (
        [entry("get_flow", "", index=0, id="a"), entry("", DEMO, index=0, id="")],
        [GET_DEMO],
    ),
    "indexes out of order and as text": (
        [entry("get_flow", OTHER, index="1", id=2), entry("get_flow", DEMO, index="0", id=1)],
        [GET_DEMO, GET_OTHER],
    ),
    "entries with nothing in them": (
        [entry("get_flow", DEMO, index=0), entry(index=1), chunk({"tool_calls": [None, 3, {}]})],
        [GET_DEMO],
    ),
    "the legacy function_call": (
        [chunk({"function_call": {"name": "get_flow"}}), chunk({"function_call": {"arguments": DEMO}})],
        [GET_DEMO],
    ),
    "a summary message after the deltas": (
        [
            entry("get_flow", DEMO, index=0),
            data({"choices": [{"message": {"tool_calls": [{"function": {"name": "get_flow"}}]}}]}),
        ],
        [GET_DEMO],
    ),
    "a placeholder with a space in it": (
        [entry("get_flow", "{ }", index=0, id="a"), entry("get_flow", DEMO, index=0, id="a")],
        [GET_DEMO],
    ),
    "a placeholder with the name repeated": (
        [entry("get_flow", "{}", index=0, id="a"), entry("get_flow", DEMO, index=0, id="a")],
        [GET_DEMO],
    ),
}


@pytest.mark.parametrize(("writes", "expected"), SORTED.values(), ids=SORTED)
def test_entries_are_sorted_into_the_calls_that_were_meant(writes, expected):
    got = assemble(*writes)
    assert got.calls == expected
    assert len({call["id"] for call in got.message["tool_calls"]} - {""}) == len(expected)


def in_fragments(*fragments):
    return [entry("get_flow", index=0, id="a"), *(entry(arguments=each, index=0) for each in fragments)]


@pytest.mark.parametrize(
    ("fragments", "expected"),
    [
        ([json.dumps(DEMO)], {"name": "demo"}),
        (["null"], {}),
        ([[]], {}),
        ([" ", "\n"], {}),
        ([{}, {"name": "demo"}], {"name": "demo"}),
        ([DEMO, "{}"], {"name": "demo"}),
        (["{}", '{"na', DEMO, DEMO], {"name": "demo"}),
        (['{"na', 'me":', DEMO], {"name": "demo"}),
        (['{"a":', '{"a":', "1}}"], {"a": {"a": 1}}),
        (['{"a":', "{}", "}"], {"a": {}}),
        (['{"a":"x\\', '"}', '"}'], {"a": 'x"}'}),
        (['{"a":"\ud83d', '\ude80"}'], {"a": "🚀"}),
        (['{"a\\u0000":["b\\u0000\\ud83d"]}'], {"a": ["b\ufffd"]}),
        (['{"a":"two\nlines"}'], {"a": "two\nlines"}),
        (['{"a":123456789012345678901234567890}'], {"a": 123456789012345678901234567890}),
    ],
)
def test_arguments_are_read_once_and_made_storable(fragments, expected):
    assert assemble(*in_fragments(*fragments)).calls == [("get_flow", expected)]


def test_long_cumulative_arguments_count_only_once_against_the_limit():
    whole = json.dumps({"text": "x" * 20_000})
    fragments = [whole[:end] for end in range(50, len(whole), 50)]
    assert assemble(*in_fragments(*fragments, whole)).calls == [("get_flow", json.loads(whole))]


@pytest.mark.parametrize(
    "fragments",
    [
        ["{'name': 'demo'}"],
        ["[1]"],
        ['"demo"'],
        ['{"a": NaN}'],
        ['{"a": 1e999}'],
        [DEMO, OTHER],
        ["{}", '{"name":'],
        ['{"a":', "[" * 64, "]" * 64, "}"],
        ['{"a":' + "[" * 50_000],
    ],
    ids=lambda fragments: "".join(fragments)[:30],
)
def test_arguments_that_would_have_to_be_guessed_fail_the_round(fragments):
    assert (
        assemble(entry("list_flows", "{}", index=5), *in_fragments(*fragments)).error.kind == "bad_arguments"
    )


def test_a_call_with_no_name_fails_the_round():
    assert assemble(entry(arguments=DEMO, index=0, id="a")).error.kind == "bad_arguments"


def test_a_call_that_is_announced_and_never_sent_fails_the_round():
    assert assemble(chunk({}, "tool_calls")).error.kind == "bad_arguments"


@pytest.mark.parametrize("cut", ["", "{}", '{"name":'])
def test_a_round_that_the_token_limit_cuts_inside_a_call_runs_none(cut):
    got = assemble(entry("get_flow", DEMO, index=0), entry("get_flow", cut, index=1), chunk({}, "length"))
    assert (got.calls, got.message["finish"]) == ([], "length")


def test_a_filtered_round_runs_no_call():
    assert assemble(entry("get_flow", DEMO), chunk({}, "content_filter")).calls == []


@pytest.mark.parametrize("writes", [['{"a":"' + "é" * 470_000 + '"}'], ['{"a":"'] + ["x" * 100_000] * 40])
def test_arguments_too_large_for_an_event_end_the_round_by_length(writes):
    got = assemble(*texts("Saving."), *in_fragments(*writes))
    assert (got.text, got.calls, got.message["finish"]) == ("Saving.", [], "length")


def test_endless_calls_are_refused():
    assert "128" in str(assemble(*(entry("list_flows", "{}", index=n) for n in range(200))).error)


async def test_invented_ids_suit_mistral_and_differ_between_requests(provider):
    reply = [entry("list_flows", "{}"), chunk({}, "stop")]
    ids = {(await ask(provider, reply)).message["tool_calls"][0]["id"] for _ in range(2)}
    assert len(ids) == 2 and all(re.fullmatch("[a-z0-9]{9}", each) for each in ids)


def test_signed_thinking_blocks_are_merged_and_kept_apart():
    pieces = [{"thinking": "One "}, {"thinking": "step."}, {"signature": "s1"}, {"thinking": "Two."}]
    got = assemble(*(chunk({"thinking_blocks": [{"type": "thinking", **piece}]}) for piece in pieces))
    assert got.reasoning == "One step.Two."
    assert got.message["echo"]["thinking_blocks"] == [
        {"type": "thinking", "thinking": "One step.", "signature": "s1"},
        {"type": "thinking", "thinking": "Two."},
    ]


def test_encrypted_blocks_that_share_an_index_stay_whole():
    blocks = [{"type": "reasoning.encrypted", "index": 0, "data": each} for each in "ab"]
    got = assemble(*(chunk({"reasoning_details": [block]}) for block in blocks))
    assert got.message["echo"] == {"reasoning_details": blocks}
