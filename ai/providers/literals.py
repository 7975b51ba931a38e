"""Reads the values in a call that was written as text: JSON, Python's literals, or bare words."""

import ast
import contextlib
from typing import Any

from ai.core.text import to_json
from ai.providers.json_text import objects, parse_exactly

_JSON_WORDS = {"true": True, "false": False, "null": None}


def read_value(source: str) -> Any:
    """Raises ValueError, like all here, for what cannot be read. Nothing is ever evaluated."""
    with contextlib.suppress(ValueError):
        return parse_exactly(source)
    return _literal(_expression(source))


def read_keywords(source: str) -> dict[str, Any]:
    """The arguments in `(a=1, b="x")`, or in `({"a": 1})`."""
    match _expression(f"tool{source}"):
        case ast.Call(args=[], keywords=keywords) if all(each.arg for each in keywords):
            return {str(each.arg): _literal(each.value) for each in keywords}
        case ast.Call(args=[ast.Dict() as only], keywords=[]):
            return dict(_literal(only))
    raise ValueError("The arguments have no names.")


def read_parameter(text: str, schema: object) -> Any:
    """Between tags nothing is quoted, so only the parameter's schema tells "12" from 12."""
    text = text.removeprefix("\n").removesuffix("\n")
    types = _types(schema)
    if "string" not in types or (text == "null" and "null" in types):
        with contextlib.suppress(ValueError):
            return read_value(text)
    return text


def _types(schema: object) -> list[object]:
    types: list[object] = []
    for each in objects(schema):
        declared = each.get("type")
        types += declared if isinstance(declared, list) else [declared]
        types += _types(each.get("anyOf") or each.get("oneOf"))
    return types


class _JsonWords(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(_JSON_WORDS[node.id]) if node.id in _JSON_WORDS else node


def _expression(source: str) -> ast.expr:
    try:
        return ast.parse(source.strip(), mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):  # The last is how the parser refuses deep nesting.
        raise ValueError("Not Python.") from None


def _literal(node: ast.expr) -> Any:
    try:
        return parse_exactly(to_json(ast.literal_eval(_JsonWords().visit(node))))
    except (TypeError, RecursionError, OverflowError):
        raise ValueError("Not a value that JSON has.") from None
