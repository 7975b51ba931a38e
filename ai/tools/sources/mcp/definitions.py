"""Reads a tool as its server describes it, and keeps only what is well formed and of a bounded size."""

import hashlib
import json
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from ai.core.text import clean_json, to_json
from ai.models.mcp import LONGEST_TOOL_NAME
from ai.tools.schemas import Schema, TooBig, fields_of, inline, reduce
from ai.tools.tool import MAX_NAME

_MOST_CHARACTERS = 50_000  # Of a definition, and of its schema once the references are filled in.
_LONGEST_DESCRIPTION, _LONGEST_NOTE = 2000, 1000
_MOST_CHOICES = 300
_MOST_LEVELS = 16
_DEFINING = ("name", "title", "description", "inputSchema", "outputSchema", "annotations")
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")


class Unusable(Exception):
    """Its text says why a tool is left out."""


@dataclass(frozen=True)
class Definition:
    name: str  # The server's own name for the tool.
    text: str  # All that defines it, as JSON.
    fingerprint: str
    description: str
    schema: Schema
    argument_names: Mapping[str, str]  # The server's name for each argument, by the one that a model sees.
    size: int  # Of what a model is sent.


def read(listed: Mapping[str, Any]) -> Definition:
    """Raises `Unusable`."""
    name = listed["name"]
    if not (0 < len(name) <= LONGEST_TOOL_NAME and name.isprintable()):
        raise Unusable("its name is empty, too long or not printable")
    text = _as_text(listed)
    tool = json.loads(text)
    schema, names = _arguments(clean_json(listed["inputSchema"]))
    description = _clipped(tool.get("description") or tool.get("title") or name, _LONGEST_DESCRIPTION)
    size = len(description) + len(to_json(reduce(schema)))
    if size > _MOST_CHARACTERS:
        raise Unusable("its schema is too large")
    return Definition(name, text, _digest(text), description, schema, names, size)


def fingerprint(listed: Mapping[str, Any]) -> str:
    try:
        return _digest(_as_text(listed))
    except Unusable:
        return ""


def _as_text(listed: Mapping[str, Any]) -> str:
    try:
        defining = clean_json({key: listed[key] for key in _DEFINING if key in listed})
    except ValueError:
        raise Unusable("its definition is nested too deeply, or is not JSON") from None
    text = json.dumps(defining, ensure_ascii=False, sort_keys=True)
    if len(text) > _MOST_CHARACTERS:
        raise Unusable(f"its definition has more than {_MOST_CHARACTERS:,} characters")
    return text


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def plain_names(names: Collection[str], prefix: str = "") -> dict[str, str]:
    """For each name, one that all providers take. A digest tells apart those too long or too much alike."""
    plain: dict[str, str] = {}
    wanted = {name: re.sub(r"[^A-Za-z0-9_-]+", "_", name) for name in names}
    taken = set[str]()
    for name in sorted(names, key=lambda name: (wanted[name] != name, name)):
        given = (prefix + wanted[name]).rstrip("_")
        if len(given) > MAX_NAME or given in taken or len(given) <= len(prefix):
            given = f"{given[: MAX_NAME - 9]}_{_digest(name)[:8]}"
        if given not in taken:
            plain[name] = given
        taken.add(given)
    return plain


def _arguments(given: Mapping[str, Any]) -> tuple[Schema, dict[str, str]]:
    """Providers refuse a whole request if one tool's arguments are a choice of shapes, or oddly named."""
    document = _Sifter().document(given)
    try:
        whole = inline(document, document, at_any_size=False)
    except (TooBig, RecursionError):
        raise Unusable("its schema is too large") from None
    fields = fields_of(whole)
    names = plain_names(fields)
    schema: Schema = {
        "type": "object",
        "properties": {names[name]: field for name, field in fields.items() if name in names},
        "required": [names[name] for name in whole.get("required", ()) if name in names],
    }
    if "additionalProperties" in whole:
        schema["additionalProperties"] = whole["additionalProperties"]
    return schema, {plain: name for name, plain in names.items()}


def _is_short(value: Any) -> bool:
    return not isinstance(value, dict) and len(to_json(value)) <= 200


def _is_list_of(value: Any, fits: Callable[[Any], bool], most: int = _MOST_CHOICES) -> bool:
    return isinstance(value, list) and 0 < len(value) <= most and all(map(fits, value))


_KEYWORDS: dict[str, Callable[[Any], bool]] = {
    "type": lambda value: value in _TYPES or _is_list_of(value, _TYPES.__contains__, len(_TYPES)),
    "enum": lambda value: _is_list_of(value, lambda each: _is_short(each) and not isinstance(each, list)),
    "required": lambda value: _is_list_of(value, lambda each: isinstance(each, str)),
    "const": lambda value: _is_short(value) and not isinstance(value, list),
    "default": _is_short,
    "nullable": lambda value: value is True,
    # A model reads a pattern as words. It is never run here.
    **dict.fromkeys(("format", "pattern", "$ref"), lambda value: isinstance(value, str) and _is_short(value)),
    **dict.fromkeys(
        ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
        lambda value: type(value) in (int, float),
    ),
    **dict.fromkeys(
        ("minLength", "maxLength", "minItems", "maxItems"), lambda value: type(value) is int and value >= 0
    ),
}


class _Sifter:
    """Drops each keyword that is unknown or malformed. The server checks the arguments itself anyway."""

    def __init__(self) -> None:
        self._nodes: dict[str, Schema] = {}  # By the reference that leads to each.

    def document(self, given: Any) -> Schema:
        document = self._node(given, "#", _MOST_LEVELS)
        for node in self._nodes.values():
            target = node.get("$ref", "#")
            if target == "#" or target not in self._nodes or "[" in target:  # So nothing is ever fetched.
                node.pop("$ref", None)
        return document

    def _node(self, given: Any, place: str, levels: int) -> Schema:
        if not (levels and isinstance(given, dict)):
            return {}
        node = {key: given[key] for key, fits in _KEYWORDS.items() if key in given and fits(given[key])}
        self._nodes[place] = node
        if isinstance(given.get("description"), str):
            node["description"] = _clipped(given["description"], _LONGEST_NOTE)
        for key, inner in given.items():
            if key in ("items", "additionalProperties") and inner is not False:
                node[key] = self._node(inner, f"{place}/{key}", levels - 1)
            elif key in ("properties", "$defs", "definitions") and isinstance(inner, dict):
                node[key] = {
                    name: self._node(each, f"{place}/{key}/{_escaped(name)}", levels - 1)
                    for name, each in inner.items()
                }
            elif key in ("anyOf", "oneOf", "allOf", "prefixItems") and isinstance(inner, list):
                node[key] = [
                    self._node(each, f"{place}/{key}[{at}]", levels - 1) for at, each in enumerate(inner)
                ]
        return node


def _escaped(name: str) -> str:
    return name.replace("~", "~0").replace("/", "~1").replace("%", "%25")


def _clipped(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}…"
