"""Turns an OpenAPI schema into one that stands alone, and that into one that every provider accepts."""

import json
import re
from collections.abc import Mapping
from decimal import Decimal
from enum import Enum
from typing import Any
from urllib.parse import unquote

from django.core.exceptions import ImproperlyConfigured

Schema = dict[str, Any]
BODY = "body"  # The argument that holds a request's whole body, where that is not one plain object.

_DEPTHS = (12, 6, 4, 3, 2)
_MAX_NODES = 1500
_LIMITS = ("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems")
_EXCLUSIVE = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}
_COPIED = ("type", "description", "enum", "default", "format", "pattern", "readOnly", *_LIMITS, *_EXCLUSIVE)
# Providers disagree on these keywords, so the model reads them as words.
_IN_WORDS = {
    "format": "Format",
    "pattern": "Pattern",
    "exclusiveMinimum": "Above",
    "exclusiveMaximum": "Below",
    "default": "Default",
}


class TooBig(Exception):
    pass


def follow(document: Mapping[str, Any], node: Mapping[str, Any]) -> Mapping[str, Any]:
    """What a node's `$ref` points to, or the node itself."""
    if "$ref" not in node:
        return node
    target: Any = document
    try:
        for part in node["$ref"].removeprefix("#/").split("/"):
            target = target[unquote(part).replace("~1", "/").replace("~0", "~")]
    except (KeyError, TypeError):
        raise ImproperlyConfigured(f"its schema refers to {node['$ref']}, which is not there") from None
    return target if isinstance(target, Mapping) else {}


def raw_fields(document: Mapping[str, Any], node: Any, depth: int = 4) -> dict[str, Any]:
    """Like `fields_of`, for a node as the document has it. It is far quicker than inlining the node."""
    if not (depth and isinstance(node, Mapping)):
        return {}
    node = follow(document, node)
    inner = [*node.get("allOf", ()), *node.get("anyOf", ()), *node.get("oneOf", ()), node.get("items")]
    found = {name: field for each in inner for name, field in raw_fields(document, each, depth - 1).items()}
    return found | dict(node.get("properties") or {})


def schema_name(node: Any) -> str:
    """The name of the schema that a node refers to, without the words that only say which form it is."""
    if not isinstance(node, Mapping):
        return ""
    if "$ref" in node:
        name = node["$ref"].rpartition("/")[2]
        return re.sub(
            r"^(Brief|Nested|Minimal|Simple)(?=[A-Z])|(?<=.)(Out|Schema|Detail|Response)$", "", name
        )
    inner = [*node.get("allOf", ()), *node.get("anyOf", ()), *node.get("oneOf", ()), node.get("items")]
    return next(filter(None, map(schema_name, inner)), "")


def inline(document: Mapping[str, Any], schema: Any, *, at_any_size: bool = True) -> Schema:
    """Plain JSON Schema with no references, `allOf` or nested read-only fields.

    It never refuses what the original allows: where recursion or sheer size cuts it short, anything fits.
    Without `at_any_size`, it raises `TooBig` if even the first level is huge.
    """
    for depth in _DEPTHS:
        try:
            return _Inliner(document, depth, _MAX_NODES).visit(schema, 0, ())
        except TooBig:
            continue
    return _Inliner(document, 1, float("inf") if at_any_size else _MAX_NODES).visit(schema, 0, ())


class _Inliner:
    def __init__(self, document: Mapping[str, Any], max_depth: int, nodes: float) -> None:
        self.document = document
        self.max_depth = max_depth
        self.nodes_left = nodes

    def visit(self, node: Any, depth: int, inside: tuple[str, ...]) -> Schema:
        self.nodes_left -= 1
        if self.nodes_left < 0:
            raise TooBig
        if not isinstance(node, Mapping):
            return {}
        parts = [self.visit(part, depth, inside) for part in node.get("allOf", ())]
        if "$ref" in node:
            parts.append(self.referred(node, depth, inside))
        if choices := node.get("anyOf") or node.get("oneOf"):
            parts.append(_either([self.visit(choice, depth, inside) for choice in choices]))
        schema = _merged([*parts, _keywords(node), self.children(node, depth, inside)])
        if depth:
            schema = without_read_only(schema)
        return _or_null(schema) if node.get("nullable") else schema

    def referred(self, node: Mapping[str, Any], depth: int, inside: tuple[str, ...]) -> Schema:
        reference, target = node["$ref"], follow(self.document, node)
        if reference not in inside:
            return self.visit(target, depth, (*inside, reference))
        again = f"A nested {reference.rpartition('/')[2]}, shaped like the one that holds it."
        return {**_keywords(target), "description": again}

    def children(self, node: Mapping[str, Any], depth: int, inside: tuple[str, ...]) -> Schema:
        if depth >= self.max_depth:
            return {}
        found: Schema = {}
        if fields := node.get("properties"):
            found["properties"] = {name: self.visit(item, depth + 1, inside) for name, item in fields.items()}
            # A model has no files to send.
            for name in [name for name, field in found["properties"].items() if is_file(field)]:
                if name not in node.get("required", ()):
                    del found["properties"][name]
        if node.get("required"):
            found["required"] = list(node["required"])
        if "prefixItems" in node:
            found["items"] = _either([self.visit(item, depth + 1, inside) for item in node["prefixItems"]])
        elif "items" in node:
            found["items"] = self.visit(node["items"], depth + 1, inside)
        if node.get("additionalProperties", False) is not False:
            found["additionalProperties"] = self.visit(node["additionalProperties"], depth + 1, inside)
        return found


def _keywords(node: Mapping[str, Any]) -> Schema:
    schema = {key: _as_json(node[key]) for key in _COPIED if key in node}
    if "description" in schema:
        schema["description"] = str(schema["description"] or "")
    if "const" in node:
        schema["enum"] = [_as_json(node["const"])]
    if "type" not in schema and "properties" in node:
        schema["type"] = "object"
    for exclusive, limit in _EXCLUSIVE.items():
        # In OpenAPI 3.0 these are flags on the limit.
        if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and limit in schema:
            schema[exclusive] = schema.pop(limit)
    return schema


def _as_json(value: Any) -> Any:
    """A document that is made in this process holds Python's own values, such as decimals and lazy text."""
    if isinstance(value, list | tuple | set):
        return [_as_json(item) for item in value]
    if isinstance(value, Mapping):
        return {str(name): _as_json(item) for name, item in value.items()}
    if isinstance(value, Enum):
        return _as_json(value.value)
    if isinstance(value, Decimal):
        return float(value)
    return value if isinstance(value, str | int | float | None) else str(value)


def _merged(parts: list[Schema]) -> Schema:
    whole: Schema = {}
    for part in parts:
        fields = {**whole.get("properties", {}), **part.get("properties", {})}
        required = list(dict.fromkeys([*whole.get("required", ()), *part.get("required", ())]))
        whole |= part | {
            key: value for key, value in (("properties", fields), ("required", required)) if value
        }
    return whole


def _either(choices: list[Schema]) -> Schema:
    real = [choice for choice in choices if choice.get("type") != "null" and choice.get("enum") != [None]]
    if len(real) == 1:
        schema = real[0]
    elif real and all("enum" in choice for choice in real):
        described = {key: choice[key] for choice in real for key in ("description",) if key in choice}
        schema = {**described, "enum": [value for choice in real for value in choice["enum"]]}
    else:
        schema = {"anyOf": real} if real else {}
    return _or_null(schema) if len(real) < len(choices) else schema


def _or_null(schema: Schema) -> Schema:
    schema = dict(schema)
    if "type" in schema:
        schema["type"] = [*(kind for kind in types(schema) if kind != "null"), "null"]
    if "enum" in schema and None not in schema["enum"]:
        schema["enum"] = [*schema["enum"], None]
    if "anyOf" in schema:
        schema["anyOf"] = [*schema["anyOf"], {"type": "null"}]
    return schema


def types(schema: Schema) -> list[str]:
    """The types that an inlined schema names; none if it takes any."""
    named = schema.get("type", [])
    if isinstance(named, str):
        return [named]
    if not named and "enum" in schema:
        kinds = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
        return list(dict.fromkeys(kinds[type(value)] for value in schema["enum"] if type(value) in kinds))
    return list(named)


def fields_of(schema: Schema) -> dict[str, Schema]:
    """The fields of an object, of a list's objects, or of a choice between such."""
    inner = [*schema.get("anyOf", ()), *([schema["items"]] if "items" in schema else ())]
    found = {name: field for each in inner for name, field in fields_of(each).items()}
    return found | dict(schema.get("properties", {}))


def all_fields(schema: Schema) -> dict[str, Schema]:
    """A tool's arguments, and the fields of its `body`."""
    return fields_of(schema["properties"].get(BODY, {})) | dict(schema["properties"])


def is_file(schema: Schema) -> bool:
    return "binary" in (schema.get("format"), schema.get("items", {}).get("format"))


def without_read_only(schema: Schema) -> Schema:
    """The schema less the fields that only the server sets."""
    fixed = {name for name, field in schema.get("properties", {}).items() if field.get("readOnly")}
    if not fixed:
        return schema
    return {
        **schema,
        "properties": {name: field for name, field in schema["properties"].items() if name not in fixed},
        "required": [name for name in schema.get("required", ()) if name not in fixed],
    }


def reduce(schema: Schema) -> Schema:
    """An inlined schema in the few keywords that all providers accept."""
    kinds = [kind for kind in types(schema) if kind != "null"]
    choices = [choice for choice in schema.get("anyOf", ()) if choice.get("type") != "null"]
    # drf-spectacular describes an e-mail address that may be blank as a choice of two strings.
    if len(filled := [choice for choice in choices if choice.get("maxLength") != 0]) == 1 and not kinds:
        whole = {key: value for key, value in (filled[0] | schema).items() if key != "anyOf"}
        return reduce(_or_null(whole) if len(choices) < len(schema["anyOf"]) else whole)
    if len(kinds) > 1 and "enum" not in schema:
        choices = [{"type": kind, **_pick(schema, "items", "properties", "required")} for kind in kinds]
    reduced: Schema = {}
    if choices and not schema.get("properties"):
        reduced["anyOf"] = [reduce(choice) for choice in choices]
    elif len(kinds) == 1:
        reduced = {"type": kinds[0], **_pick(schema, *_LIMITS), **_reduced_content(schema, kinds[0])}
    description = _describe(schema, reduced)
    if reduced and _is_nullable(schema):  # Not as a list of types, which Gemini refuses.
        reduced = {"anyOf": [*reduced.get("anyOf", [reduced]), {"type": "null"}]}
    if description:
        reduced["description"] = description
    return reduced


def _is_nullable(schema: Schema) -> bool:
    return "null" in types(schema) or {"type": "null"} in schema.get("anyOf", ())


def _pick(schema: Schema, *keys: str) -> Schema:
    # Database integer ranges, which Django REST framework spells out, tell a model nothing.
    return {key: schema[key] for key in keys if key in schema and not _is_huge(schema[key])}


def _is_huge(value: Any) -> bool:
    return isinstance(value, int | float) and abs(value) >= 2**31 - 1


def _reduced_content(schema: Schema, kind: str) -> Schema:
    if kind == "array":
        return {"items": reduce(schema.get("items", {}))}
    if kind == "string" and "enum" in schema:
        values = [value for value in schema["enum"] if value is not None]
        return {"enum": values} if all(values) else {}
    if kind == "object" and (fields := schema.get("properties")):
        required = [name for name in schema.get("required", ()) if name in fields]
        content = {"properties": {name: reduce(field) for name, field in fields.items()}}
        return {**content, "required": required} if required else content
    return {}


def _describe(schema: Schema, reduced: Schema) -> str:
    notes = [
        f"{word}: {_plain(schema[key])}."
        for key, word in _IN_WORDS.items()
        if schema.get(key) not in (None, "", [], {}, "int32", "int64", "float", "double")
    ]
    if "enum" in schema and "enum" not in reduced:
        notes.append(f"One of: {json.dumps(schema['enum'], ensure_ascii=False, default=str)}.")
    elif _is_nullable(schema):
        notes.append("May be null.")
    if values := schema.get("additionalProperties"):
        notes.append(f"Each value: {_plain(reduce(values))}.")
    said = schema.get("description", "").strip()
    return f"{said}\n{' '.join(notes)}".strip()


def _plain(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)
