"""What holds for every stream. The examples are the same on every run."""

import itertools
import json

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ai.core.text import clean
from ai.providers.failures import failure
from ai.testing import history_fault
from tests.client.helpers import CASES, assemble, data, entry, texts, writes_of

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)

BODIES = [b"".join(writes_of(case)) for case in CASES.values()]
cuts = st.lists(st.integers(0, 2000), max_size=12)
names = st.sampled_from(
    """content reasoning reasoning_content reasoning_details thinking_blocks refusal tool_calls function_call
    function name arguments index id type text data signature extra_content error message code loc usage
    prompt_tokens x_groq finish_reason delta choices n_ctx""".split()  # noqa: SIM905
)
words = st.sampled_from(
    ["", "{}", '{"a":', "1}", "<think>", "</think>", "\ud83d", "\0", "length", "get_flow"]
)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | words | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=4),
    max_leaves=8,
)
fields = st.dictionaries(names, values, max_size=3)


def cut(whole, places):
    ends = [0, *sorted(place % (len(whole) + 1) for place in places), len(whole)]
    return [whole[start:end] for start, end in itertools.pairwise(ends)]


def summary(outcome):
    return outcome.pieces, outcome.thoughts, outcome.message, str(outcome.error)


def assert_usable(outcome):
    """Either a `ProviderError`, or a message that can be stored and sent back."""
    json.dumps(summary(outcome), ensure_ascii=False, allow_nan=False).encode()
    assert "\0" not in outcome.text + outcome.reasoning + str(outcome.error)
    if outcome.error:
        return
    content = outcome.message["content"] or ""
    assert content == outcome.text or (
        outcome.text.startswith(outcome.reasoning + "</think>") and outcome.text.endswith(content)
    )
    if calls := outcome.message["tool_calls"]:
        results = [{"role": "tool", "tool_call_id": call["id"]} for call in calls]
        assert history_fault([outcome.message, *results]) is None
        assert all(name and isinstance(arguments, dict) for name, arguments in outcome.calls)


def test_every_case_gives_the_same_byte_by_byte():
    for body in BODIES:
        singly = assemble(*(bytes([byte]) for byte in body), end=b"")
        assert summary(singly) == summary(assemble(body, end=b""))


@seeded
@given(st.sampled_from(BODIES), st.sampled_from([b"\n", b"\r\n", b"\r"]), cuts)
def test_no_way_of_cutting_the_bytes_changes_the_message(body, ending, places):
    pieces = cut(body.replace(b"\n", ending), places)
    assert summary(assemble(*pieces, end=b"")) == summary(assemble(body, end=b""))


@seeded
@given(st.lists(words | st.sampled_from(["<", "\n", " ", "\ude80", "a"]), max_size=8).map("".join), cuts)
def test_no_way_of_cutting_the_text_changes_answer_or_reasoning(text, places):
    whole, pieces = assemble(*texts(text)), assemble(*texts(*cut(text, places)))
    assert (pieces.text, pieces.reasoning) == (whole.text, whole.reasoning)


@seeded
@given(st.dictionaries(names, st.text(max_size=6) | st.dictionaries(names, words)), cuts, st.booleans())
def test_no_way_of_cutting_the_arguments_changes_the_call(arguments, places, name_repeats):
    arguments = json.loads(clean(json.dumps(arguments, ensure_ascii=False)).replace("\\u0000", ""))
    first, *rest = cut(json.dumps(arguments), places)
    name = "get_flow" if name_repeats else None
    got = assemble(entry("get_flow", first, index=0), *(entry(name, part, index=0) for part in rest))
    assert got.calls == [("get_flow", arguments)]


@seeded
@given(st.sampled_from(BODIES), st.integers(0, 2000), st.integers(0, 20), st.binary(max_size=20))
def test_any_bytes_give_a_message_or_a_provider_error(body, place, removed, noise):
    place %= len(body) + 1
    assert_usable(assemble(body[:place], noise, body[place + removed :], end=b""))
    assert_usable(assemble(noise))


@seeded
@given(st.lists(st.tuples(fields, fields, fields), max_size=3))
def test_any_json_in_any_field_gives_a_message_or_a_provider_error(parts):
    assert_usable(assemble(*(data({"choices": [{"delta": c, **b}], **a}) for a, b, c in parts)))


@seeded
@given(st.lists(st.tuples(words, words | values, st.integers(0, 2) | st.none(), words), max_size=6))
def test_any_entries_give_valid_calls_or_a_provider_error(entries):
    assert_usable(assemble(*(entry(name, text, index=index, id=key) for name, text, index, key in entries)))


@seeded
@given(values, st.integers(400, 599), words | st.text(max_size=8))
def test_any_refusal_gives_a_storable_sentence(body, status, delay):
    error = failure(json.dumps(body), status=status, headers={"retry-after": delay})
    assert str(error) == clean(str(error)) and f"HTTP {status}" in str(error)
    assert error.retry_after is None or 0 <= error.retry_after < float("inf")
