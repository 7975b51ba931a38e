"""What flows give, and how they fail. Everything goes through a real worker."""

import json
import re

import pytest
import zen
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from fluksio.flows.engine import guards, pool
from fluksio.flows.engine.expressions import FUNCTIONS, Expression
from fluksio.flows.first_run import EXAMPLES
from tests.flows.documents import flow, formula, table, template
from tests.support import ROOT


def run(document, **inputs):
    assert pool.shared.do({"document": document}, "tests") == {"issues": []}
    return pool.shared.do({"document": document, "inputs": inputs}, "tests")


def result_of(expression):
    return run(flow(formula("out", expression)))


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("0.1 + 0.2", 0.3),
        ("100 * 1.8 + 32", 212),
        ("1 / 3", 0.3333333333333333),
        ("9007199254740993 + 2", 9007199254740995),
        ("[1.50 * 2, 1 / 3, {a: 0.1 + 0.2}]", [3, 0.333333333333333, {"a": 0.3}]),
        ("[-2 ^ 2, len('é')]", [4, 2]),  # The oddities that the manual warns of.
        ("false", False),
        ("''", ""),
        ("[]", []),
        ("'流 é \"x\" 1/0'", '流 é "x" 1/0'),
        ("0 == 0 ? 5 : 1 / 0", 5),
        ("8 / ({}).missing ?? 2", 4),
        ("map([1..3], 6 / #)", [6, 3, 2]),
        ("map([1, 2] as each, 2 / each)", [2, 1]),
        ("`half is ${1 / 2}, a third ${round(1 / 3, 1)}`", "half is 0.50, a third 0.3"),
        ("4 / 2 in [1..6 / 3]", True),
        ("d('2026-01-31').add(1, 'day')", "2026-02-01T00:00:00Z"),
    ],
)
def test_a_formula_gives_its_exact_value(expression, expected):
    assert json.dumps(result_of(expression)["outputs"]["out"]) == json.dumps(expected)


@pytest.mark.parametrize(
    "expression",
    [
        "1 / 0",
        "5 % 0",
        "1 / 0 == 1",
        "[1 / 0]",
        "{a: 1 / (2 - 2)}",
        "string(1 / 0.0)",
        "`${1 / 0}`",
        "(1 / 0) ?? 2",
        "0 ^ -1",
        "1 + (2 - 2) ^ -0.5 * 3",
        "map([1, 0], # ^ -2)",
    ],
)
def test_dividing_by_zero_fails_wherever_it_hides(expression):
    fault = result_of(expression)["fault"]
    assert fault.startswith("Node 'out'") and "division by zero" in fault


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("null", "no value"),
        ("[1][5]", "no value"),
        ("({a: 1}).b", "no value"),
        ("d('soon')", "invalid date"),
        ("[1..5]", "range"),
        ("10 ^ 29", "too large"),
        ("(-1) ^ 0.5", "negative number"),
        ("true and 1 / min([-8]) ^ (1 / 3) > 0", "negative number"),
        ("'4' ^ 0.5", "needs numbers"),
        ("1e27 * 1e27", "too large"),
        ("[2 ^ 60]", "to be exact"),
        ("'a' + 1", "string(x)"),
        ("'a' < 1", "two numbers"),
        ("1 ? 2 : 3", "true or false"),
        ("avg([])", "Empty array"),
        ("map([1..60000], #)", "larger than 256 KiB"),
    ],
)
def test_a_formula_without_a_usable_value_names_its_node_and_the_cause(expression, cause):
    fault = result_of(expression)["fault"]
    assert fault.startswith("Node 'out'") and cause in fault


arithmetic = st.recursive(
    st.sampled_from(
        ["1", "2", "7", "0.5", "-3", "[4, 5][1]", "({k: 8}).k", "len('ab')", "2 ^ 2", "(null ?? 3)"]
    ),
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, st.sampled_from("+-*//%"), inner),
        st.builds("{}/{}".format, inner, inner),
        st.builds("{}^-2".format, st.sampled_from(["2", "-3", "1 - 2", "[4][0]", "null ?? 2"])),
        st.builds("{} ^ 2".format, inner),
        st.builds("({})".format, inner),
        st.builds("max([{}, {}])".format, inner, inner),
        st.builds("({} > 1 ? {} : 2)".format, inner, inner),
    ),
    max_leaves=8,
)


@given(arithmetic)
@settings(max_examples=300, derandomize=True, deadline=None)
def test_guarding_divisions_and_powers_changes_no_other_result(source):
    try:
        guarded = zen.evaluate_expression(guards.guarded(Expression(source)))
    except RuntimeError as error:
        assume(not any(f"`{function}`" in str(error) for function in guards.FAILURES))
        raise
    assert guarded == zen.evaluate_expression(source)


@pytest.mark.parametrize(
    ("power", "exactly"),
    [
        ("9 ^ 0.5", "3"),
        ("(3 ^ 2 + 4 ^ 2) ^ 0.5", "5"),
        ("8 ^ (1 / 3)", "2"),
        ("1e20 ^ 0.5", "1e10"),
        ("0.0625 ^ -0.25", "2"),
        ("0 ^ 0.5", "0"),
        ("string(16 ^ 0.5)", "'4'"),
        ("2 ^ 3 ^ 2", "512"),
        ("1 - (-2) ^ 3.0", "9"),
        ("({'in': 2}).in ^ 2", "4"),
        ("round(2 ^ 0.5, 20)", "1.4142135623730950488"),
    ],
)
def test_a_power_with_a_short_value_is_exact(power, exactly):
    assert result_of(f"{power} == {exactly}")["outputs"] == {"out": True}


def test_every_function_that_is_offered_exists():
    for name in FUNCTIONS:
        assert None in (zen.validate_expression(f"{name}(a)"), zen.validate_expression(f"{name}(a, b)")), name


def test_nodes_run_in_the_order_that_they_need_and_keep_all_digits_between_them():
    document = flow(formula("whole", "third * 3", "third"), formula("third", "1 / 3"), outputs=["whole"])
    result = run(document)
    assert result["outputs"] == {"whole": 1}
    assert [step["id"] for step in result["trace"]] == ["third", "whole"]


SIZES = [{"when": "n < 10", "then": "'small'"}, {"when": "n < 100", "then": "n * 2"}, {"then": False}]


@pytest.mark.parametrize(("n", "value", "row"), [(1, "small", 1), (10, 20, 2), (100, False, 3)])
def test_a_tables_first_matching_row_wins(n, value, row):
    trace = run(flow(table("size", SIZES, "n"), n="number"), n=n)["trace"]
    assert trace == [{"id": "size", "type": "table", "value": value, "row": row}]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([{"when": "1 > 2", "then": 1}], "no row matches"),
        ([{"when": "1", "then": 1}], "row 1: `when` must give"),
    ],
)
def test_a_table_without_an_answer_fails_and_keeps_the_trace_so_far(rows, cause):
    result = run(flow(formula("first", "1"), table("pick", rows, "first")))
    assert result["fault"].startswith(f"Node 'pick': {cause}")
    assert [step["id"] for step in result["trace"]] == ["first"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" Hi {{ who }}!\n", " Hi {{ 1 + 1 }}!\n"),
        ("{{ 1.50 * 2 }}", "3"),
        ("${{1 / 10000000}} {{ 1 > 0 }} {{ [1, 'a'] }}", '$0.0000001 true [1,"a"]'),
        ("{{ '}}' }}{{ {a: 1}}}", '}}{"a":1}'),
        ("It's plain", "It's plain"),
    ],
)
def test_a_template_fills_its_places_once_and_always_gives_text(text, expected):
    assert run(flow(template("out", text, "who"), who="text"), who="{{ 1 + 1 }}")["outputs"] == {
        "out": expected
    }


TYPED = flow(
    formula("out", "1"),
    outputs=["n", "t", "b", "items", "o"],
    n=("number", 0),
    t=("text", ""),
    b=("boolean", False),
    items=("list", []),
    o=("object", {}),
)


def test_absent_and_null_inputs_take_their_defaults():
    assert run(TYPED, n=None)["outputs"] == {"n": 0, "t": "", "b": False, "items": [], "o": {}}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("n", each) for each in ("5", True, 1e29, -(10**40))],
        ("t", 5),
        ("b", 1),
        ("items", {}),
        ("items", [{"deep": 1e300}]),
        ("items", json.loads("[" * 33 + "]" * 33)),
        ("o", []),
        ("stranger", 1),
    ],
)
def test_an_input_that_does_not_fit_is_named(name, value):
    assert f"nput '{name}'" in run(TYPED, **{name: value})["fault"]


def test_a_missing_input_is_named():
    assert run(flow(formula("out", "n", "n"), n="number"))["fault"].startswith("Input 'n': it is missing")


def test_values_that_double_from_node_to_node_are_stopped():
    doubling = [formula(f"n{i + 1}", f"n{i} + n{i}", f"n{i}") for i in range(60)]
    assert run(flow(*doubling, n0="text"), n0="x")["fault"] == "Node 'n18': its value is larger than 256 KiB."


def test_many_large_values_are_stopped():
    copies = [formula(f"n{i}", "big", "big") for i in range(10)]
    assert run(flow(*copies, big="text"), big="x" * 250_000)["fault"].startswith("Node 'n4': with it")


@pytest.mark.parametrize(
    ("name", "inputs", "outputs"),
    [
        ("shipping-price", {"weight_kg": 1}, {"price": 4.9, "zone": "home"}),
        (
            "shipping-price",
            {"weight_kg": 3, "country": "fr", "express": True},
            {"price": 26.4, "zone": "europe"},
        ),
        ("shipping-price", {"weight_kg": 9, "order_total": 100}, {"price": 0, "zone": "home"}),
        ("temperature", {"celsius": -40}, {"fahrenheit": -40, "kelvin": 233.15}),
        (
            "ticket-routing",
            {"subject": "Wrong INVOICE", "plan": "pro"},
            {"team": "billing", "hours": 8, "note": "Sent to billing. Expect an answer within 8 h."},
        ),
    ],
)
def test_the_examples_are_sound_and_right(name, inputs, outputs):
    assert run(EXAMPLES[name], **inputs)["outputs"] == outputs


def test_the_manuals_document_runs():
    manual = (ROOT / "docs/flows.md").read_text(encoding="utf-8")
    document = json.loads(re.search(r"```json\n(.*?)```", manual, re.DOTALL)[1])
    assert run(document, kg=2)["outputs"] == {"price": 6, "note": "Pay 6 EUR"}
