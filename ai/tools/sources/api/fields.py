"""Lays an operation's path, query and body fields out as one object of arguments, and writes them back."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import urlencode

import httpx
from django.core.exceptions import ImproperlyConfigured

from ai.tools.dispatch import is_json
from ai.tools.routes import PLACE
from ai.tools.schemas import BODY, Schema, follow, inline, is_file, without_read_only
from ai.tools.toolbox import Document

FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"


@dataclass(frozen=True)
class Field:
    place: Literal["path", "query", "body", "whole body"]
    name: str
    schema: Schema
    required: bool
    separator: str = ""
    """Joins a list's items in the query. Without one, the name is repeated."""
    deep: bool = False
    """An object in the query is written `name[key]=value`."""


@dataclass(frozen=True)
class Body:
    media_type: str
    schema: Schema
    required: bool


def read_body(document: Document, operation: Mapping[str, Any]) -> Body | None:
    body = follow(document, operation.get("requestBody", {}))
    if not (content := body.get("content")):
        return None
    usable = [kind for kind in content if is_json(kind)] + [
        kind for kind in (FORM, MULTIPART) if kind in content
    ]
    if not usable:
        raise ImproperlyConfigured(f"it takes {', '.join(content)}, and a tool can send only JSON or a form")
    return Body(usable[0], inline(document, content[usable[0]].get("schema")), body.get("required", False))


def lay_out(document: Document, path: str, parameters: list[Any], body: Body | None) -> dict[str, Field]:
    """The fields by argument name. Of two with one name, the later is called `query_NAME` or `body_NAME`."""
    fields: dict[str, Field] = {}
    for field in (*_parameters(document, path, parameters), *(_body_fields(body) if body else ())):
        name = re.sub(r"[^A-Za-z0-9_.-]+", "_", field.name)[:50]
        while name in fields:
            name = f"{field.place.split()[-1]}_{name}"
        fields[name] = field
    return fields


def _parameters(document: Document, path: str, parameters: list[Any]) -> Iterator[Field]:
    described = {(each["in"], each["name"]): each for each in (follow(document, p) for p in parameters)}
    for name in PLACE.findall(path):
        parameter = described.get(("path", name), {"schema": {"type": "string"}})
        yield Field("path", name, _parameter_schema(document, parameter), required=True)
    for (place, name), parameter in described.items():
        if place == "query":
            style = parameter.get("style", "form")
            separator = {"spaceDelimited": " ", "pipeDelimited": "|"}.get(style, ",")
            yield Field(
                "query",
                name,
                _parameter_schema(document, parameter),
                required=parameter.get("required", False),
                separator="" if parameter.get("explode", style == "form") else separator,
                deep=style == "deepObject",
            )


def _parameter_schema(document: Document, parameter: Mapping[str, Any]) -> Schema:
    schema = without_read_only(inline(document, parameter.get("schema")))
    if parameter.get("description"):
        schema["description"] = str(parameter["description"])
    # An address has no null: such a parameter is left out.
    if isinstance(schema.get("type"), list):
        schema["type"] = [kind for kind in schema["type"] if kind != "null"]
    if "enum" in schema:
        schema["enum"] = [value for value in schema["enum"] if value is not None]
    return schema


def _body_fields(body: Body) -> Iterator[Field]:
    if "properties" not in body.schema or "anyOf" in body.schema:
        yield Field("whole body", BODY, without_read_only(body.schema), body.required)
        return
    writable = without_read_only(body.schema)
    for name, schema in writable["properties"].items():
        if is_file(schema):
            raise ImproperlyConfigured(f"it needs the file “{name}”, and a tool cannot upload files")
        yield Field("body", name, schema, name in writable.get("required", ()))


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def query_pairs(field: Field, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _pairs(f"{field.name}[{key}]" if field.deep else key, item)
    elif isinstance(value, list) and value and field.separator:
        yield field.name, field.separator.join(map(as_text, value))
    else:
        yield from _pairs(field.name, value)


def _pairs(name: str, value: Any) -> Iterator[tuple[str, str]]:
    for item in value if isinstance(value, list) else [value]:
        if item is not None:
            yield name, as_text(item)


def encode_body(media_type: str, value: Any) -> tuple[str, bytes]:
    """The content type and the content."""
    if is_json(media_type):
        return media_type, json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()
    fields = value if isinstance(value, dict) else {}
    pairs = [pair for name, item in fields.items() for pair in _pairs(name, item)]
    if media_type == FORM:
        return media_type, urlencode(pairs).encode()
    # httpx writes a multipart body only for files. A file with no name is an ordinary field.
    request = httpx.Request("POST", "/", files=[(name, (None, text.encode())) for name, text in pairs])
    return request.headers.get("content-type", FORM), request.read()
