"""Schemas, long results and diffs, with no site."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import settings as trials
from hypothesis import strategies as st

from ai.tools import ToolError, diff
from ai.tools.arguments import checked
from ai.tools.results import shorten
from ai.tools.schemas import inline, reduce

ACCEPTED = {"type", "description", "properties", "required", "items", "enum", "anyOf"}
ACCEPTED |= {"minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"}
quickly = trials(max_examples=100, derandomize=True, deadline=None, database=None)


def or_null(kind, description):
    return {"anyOf": [{"type": kind}, {"type": "null"}], "description": description}


def ref(name):
    return {"$ref": f"#/{name}"}


def nodes(schema):
    yield schema
    for child in (*schema.get("properties", {}).values(), *schema.get("anyOf", ())):
        yield from nodes(child)
    if "items" in schema:
        yield from nodes(schema["items"])


DOCUMENT = {
    "Colour": {"type": "string", "enum": ["red", "blue"], "title": "Colour"},
    "Blank": {"enum": [""]},
    "Null": {"enum": [None]},
    "Loop": ref("Loop"),
    "Cat": {"properties": {"kind": {"const": "cat"}, "lives": {"type": "integer"}}, "required": ["lives"]},
    "Dog": {"properties": {"kind": {"const": "dog"}, "good": {"type": "boolean"}}, "required": ["good"]},
}


@pytest.mark.parametrize(
    ("schema", "reduced"),
    [
        (
            {"allOf": [ref("Colour")], "description": "Hue"},
            {"type": "string", "enum": ["red", "blue"], "description": "Hue"},
        ),
        (
            {"anyOf": [{"type": "integer"}, {"type": "null"}]},
            or_null("integer", "May be null."),
        ),
        ({"type": "string", "nullable": True}, or_null("string", "May be null.")),
        ({"type": ["string", "number"]}, {"anyOf": [{"type": "string"}, {"type": "number"}]}),
        (
            {"oneOf": [ref("Colour"), ref("Blank"), ref("Null")]},
            or_null("string", 'One of: ["red", "blue", "", null].'),
        ),
        ({"type": "integer", "enum": [1, 2]}, {"type": "integer", "description": "One of: [1, 2]."}),
        (
            {"type": "number", "minimum": 0, "exclusiveMinimum": True},
            {"type": "number", "description": "Above: 0."},
        ),
        ({"type": "integer", "maximum": 2**63 - 1, "format": "int64"}, {"type": "integer"}),
        (
            {
                "oneOf": [{"type": "string", "format": "email"}, {"type": "string", "maxLength": 0}],
                "nullable": True,
            },
            or_null("string", "Format: email. May be null."),
        ),
        ({"type": "array"}, {"type": "array", "items": {}}),
        ({"type": "string", "properties": {"a": {}}, "$schema": "x"}, {"type": "string"}),
        (
            {"type": "object", "additionalProperties": {"type": "number"}, "propertyNames": {}},
            {"type": "object", "description": 'Each value: {"type":"number"}.'},
        ),
        (
            {"properties": {"title": {"type": "string"}, "$ref": True}, "required": ["title", "gone"]},
            {
                "type": "object",
                "properties": {"title": {"type": "string"}, "$ref": {}},
                "required": ["title"],
            },
        ),
        (ref("Loop"), {"description": "A nested Loop, shaped like the one that holds it."}),
    ],
)
def test_a_schema_is_reduced_to_what_providers_accept(schema, reduced):
    assert reduce(inline(DOCUMENT, schema)) == reduced


def test_every_tool_of_both_apis_uses_only_accepted_keywords(offer):
    operations = [endpoint.id for endpoint in offer("get_note").api_source.api.operations]
    box = offer(*operations)
    assert box.problems == [
        "The tool 'upload' is left out: it needs the file “file”, and a tool cannot upload files."
    ]
    for tool in box.tools.values():
        parameters = tool.spec.parameters
        assert all(re.fullmatch(r"[\w.-]{1,64}", name) for name in (tool.name, *parameters["properties"]))
        assert all(
            node.keys() <= ACCEPTED and isinstance(node.get("type", ""), str) for node in nodes(parameters)
        )


def test_references_that_multiply_do_not_blow_a_schema_up():
    document = {f"L{n}": {"properties": {f"f{i}": ref(f"L{n + 1}") for i in range(10)}} for n in range(30)}
    assert 10 < len(list(nodes(reduce(inline(document, ref("L0")))))) < 1500


def test_of_several_shapes_the_error_is_about_the_one_that_was_meant():
    schema = inline(DOCUMENT, {"properties": {"pet": {"oneOf": [ref("Cat"), ref("Dog")]}}})
    with pytest.raises(ToolError, match=r'pet\.good must be of type boolean, not "very"'):
        checked(schema, {"pet": {"kind": "dog", "good": "very", "lives": 1}})


long_text = st.builds(lambda text, times: text * times, st.text(max_size=4), st.integers(0, 400))
values = st.recursive(
    st.none() | st.integers() | long_text,
    lambda inner: (
        st.builds(lambda items, times: items * times, st.lists(inner, max_size=3), st.integers(1, 8))
        | st.dictionaries(long_text, inner, max_size=8)
    ),
    max_leaves=15,
)


@quickly
@given(values, st.integers(500, 3000))
def test_any_result_becomes_json_within_the_limit_that_is_whole_or_says_it_is_not(value, limit):
    text = shorten(value, limit)
    assert len(text) <= limit
    assert json.loads(text) == value or "_shortened" in json.loads(text)


def test_one_huge_item_does_not_hide_the_others():
    kept = json.loads(shorten([{"id": 1, "text": "x" * 99999}, {"id": 2}], 2000))["data"]
    assert [item["id"] for item in kept] == [1, 2]


def patched(lines, difference):
    result, position = [], 0
    for line in difference.split("\n")[2:]:
        if hunk := re.match(r"@@ -(\d+),(\d+)", line):
            start = int(hunk[1]) - (hunk[2] != "0")
            result, position = result + lines[position:start], start
        else:
            result += [line[1:]] * (line[0] != "-")
            position += line[0] != "+"
    return result + lines[position:]


@quickly
@given(*[st.lists(st.sampled_from("aaab"), max_size=30)] * 2)
def test_a_diff_turns_the_one_text_into_the_other(old, new):
    assert patched(old, diff("\n".join(old), "\n".join(new))) == new


def test_a_small_change_in_a_huge_text_is_a_small_diff():
    old = [str(n) for n in range(50_000)]
    new = [*old[:30_000], "changed", *old[30_001:]]
    difference = diff("\n".join(old), "\n".join(new))
    assert (len(difference.split("\n")), patched(old, difference)) == (11, new)
