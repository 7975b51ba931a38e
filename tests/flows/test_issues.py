"""A save tells what is wrong with a draft, where, and how to mend it."""

import pytest

from fluksio.flows.engine import limits, pool
from tests.flows.documents import flow, formula, node, table, template


def issues_of(document):
    return pool.shared.do({"document": document}, "tests")["issues"]


def computing(expression):
    return flow(formula("out", expression, "price"), price="number", tax="number")


@pytest.mark.parametrize(
    ("document", "at", "words"),
    [
        (flow(node("out", "python", {"code": "1"})), "out", "no node type 'python'"),
        (flow(formula("out", "1"), when="date"), "when", "no type 'date'"),
        (flow(formula("out", "1"), n=("number", "5")), "n", "default: '5' is not of the type number"),
        (flow(formula("out", "1"), formula("out", "2")), "out", "Duplicate id 'out'"),
        (flow(formula("n", "1"), n="number"), "n", "Duplicate id 'n'"),
        (flow(formula("net-price", "1")), "net-price", "letters a to z"),
        (flow(formula("in", "1")), "in", "word of the expression language"),
        (flow(formula("out", "1", "ghost")), "out", "requires: no input or node is named 'ghost'"),
        (flow(formula("out", "out", "out")), "out", "cycle: 'out' requires 'out'"),
        (flow(formula("a", "b", "b"), formula("b", "a", "a")), "a", "cycle: 'a' requires 'b' requires 'a'"),
        (flow(formula("out", "1"), outputs=[]), "", "no output"),
        (flow(formula("out", "1"), outputs=["nowhere"]), "nowhere", "Output 'nowhere'"),
        (computing("prise * 2"), "out", "Did you mean 'price'?"),
        (computing("price > 1 ? True : false"), "out", "Did you mean 'true'?"),
        (computing("price * tax"), "out", "add 'tax' to the node's `requires`"),
        (computing("`${tax}`"), "out", "add 'tax'"),
        (computing("price > 1 ? tax : 0"), "out", "add 'tax'"),
        (computing("map([1] as tax, tax)"), "out", "another name after `as`"),
        (computing("$root"), "out", "named '$root'"),
        (computing(" "), "out", "empty"),
        (computing("price +"), "out", "cannot read 'price +'"),
        (computing("1 if price else 2"), "out", "test ? a : b"),
        (computing("price > 1 && price < 2"), "out", "Use and"),
        (computing("price = 1"), "out", "Use =="),
        (computing("price ** 2"), "out", "Use ^"),
        (computing("sqrt(price)"), "out", "no function 'sqrt'"),
        (computing("max(price, 1)"), "out", "max([a, b])"),
        (computing("'open"), "out", "never closed"),
        (computing("(price"), "out", "do not match"),
        (computing("(" * 33 + "1" + ")" * 33), "out", "nested 32 deep"),
        (computing("1+" * 2000 + "1"), "out", "4,000 characters"),
        (flow(node("out", "formula", {"formula": "1"})), "out", '{"expression":'),
        (flow(node("out", "formula", {"expression": ["1"]})), "out", "in a string"),
        (flow(node("out", "table", {"rules": [{}]})), "out", '{"rows":'),
        (flow(node("out", "table", {"rows": [{"then": 1}], "default": 0})), "out", '"default"'),
        (flow(table("out", [])), "out", "at least one row"),
        (flow(table("out", [["n > 1", 2]])), "out", "row 1: a row has `when` and `then`"),
        (flow(table("out", [{"when": {"n": "> 1"}, "then": 2}])), "out", "row 1: {"),
        (flow(table("out", [{"then": 1}, {"then": 2}])), "out", "row 2: it is never reached"),
        (flow(table("out", [{"then": "billing"}])), "out", "put it in quotes"),
        (flow(table("out", [{"then": "second line"}])), "out", "text in quotes"),
        (flow(node("out", "template", {"text": "Hi"})), "out", '{"template":'),
        (flow(template("out", "Hi {{ who")), "out", "never closed"),
        (flow(template("out", "Hi {{ who }}")), "out", "named 'who'"),
        *[(flow(template("out", text)), "out", "only {{") for text in ("{who}", "${who}", "{% if a %}")],
    ],
)
def test_a_mistake_is_one_issue_that_says_where_and_what(document, at, words):
    [issue] = issues_of(document)
    assert issue["at"] == at and words in issue["detail"]


@pytest.mark.parametrize(
    "expression",
    [
        "({tax: price, other: 1}).tax",
        "'tax' + \"tax\"",
        "map([1] as tax2, tax2)",
        "not (price in [1..2])",
        "`tax $ }`",
    ],
)
def test_keys_fields_texts_and_aliases_are_not_taken_for_names(expression):
    assert issues_of(computing(expression)) == []


def test_an_input_may_be_named_like_a_function():
    assert (
        issues_of(flow(formula("out", "count + len(type)", "count", "type"), count="number", type="text"))
        == []
    )


def test_params_left_empty_by_a_model_are_no_issue():
    assert issues_of(flow(node("out", "formula", {"expression": "1", "rows": [], "template": None}))) == []


def test_one_answer_tells_of_every_mistake_up_to_a_limit():
    assert [
        each["at"] for each in issues_of(flow(formula("a", "+"), formula("b", "x"), outputs=["c"]))
    ] == list("abc")
    assert len(issues_of(flow(*[formula(f"n{i}", "+") for i in range(100)]))) == limits.ISSUES
