"""One operation of the site's API: what it takes, and the request that given arguments make."""

import difflib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

from django.core.exceptions import ImproperlyConfigured

from ai.tools.arguments import checked
from ai.tools.dispatch import SiteRequest, is_json
from ai.tools.hooks import ToolError
from ai.tools.routes import PLACE, Route, by_template, default_language, match, serving
from ai.tools.schemas import Schema, follow, raw_fields, schema_name
from ai.tools.sources.api.fields import Body, Field, as_text, encode_body, lay_out, query_pairs, read_body
from ai.tools.toolbox import Document

_METHODS = ("get", "post", "put", "patch", "delete")
_MAX_PATH_ARGUMENT = 2000


@dataclass(frozen=True, eq=False)
class ApiOperation:
    """Its attributes are worked out on first use, since most operations of a large API are never tools."""

    method: str
    path: str
    document: Document
    site_routes: Mapping[str, list[Route]]

    @property
    def described(self) -> Mapping[str, Any]:
        found: Mapping[str, Any] = self.document["paths"][self.path][self.method.lower()]
        return found

    @property
    def address(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def id(self) -> str:
        return str(self.described.get("operationId") or self.address)

    @property
    def description(self) -> str:
        summary, text = (str(self.described.get(key) or "").strip() for key in ("summary", "description"))
        # django-ninja makes a summary of the function's name, which says nothing new.
        if text and summary.lower().replace(" ", "_") in self.id.lower():
            summary = ""
        # drf-spectacular describes all operations of a view alike, so the address tells them apart.
        return "\n".join(filter(None, (summary, text, f"({self.address})")))

    @cached_property
    def routes(self) -> list[Route]:
        routes = serving(self.site_routes, self.path)
        if not routes:
            raise ImproperlyConfigured(f"no URL pattern of this site serves {self.path}")
        if any(route.is_own for route in routes):
            raise ImproperlyConfigured(
                "it is the assistant's own route, by which a model could approve itself"
            )
        return routes

    @cached_property
    def body(self) -> Body | None:
        body = read_body(self.document, self.described)
        if body and self.method == "DELETE" and "properties" in body.schema.get("items", {}):
            return replace(body, schema={**body.schema, "items": _for_deleting(body.schema["items"])})
        return body

    @cached_property
    def fields(self) -> dict[str, Field]:
        shared = self.document["paths"][self.path].get("parameters", ())
        return lay_out(self.document, self.path, [*shared, *self.described.get("parameters", ())], self.body)

    @cached_property
    def schema(self) -> Schema:
        schema = {
            "type": "object",
            "properties": {name: field.schema for name, field in self.fields.items()},
            "required": [name for name, field in self.fields.items() if field.required],
        }
        if self.body and "additionalProperties" in self.body.schema and not self._takes_whole_body:
            schema["additionalProperties"] = self.body.schema["additionalProperties"]
        return schema

    @property
    def _takes_whole_body(self) -> bool:
        return any(field.place == "whole body" for field in self.fields.values())

    @cached_property
    def _answered_only(self) -> set[str]:
        """Fields that the site gives out and does not take back."""
        names = set(self.body.schema.get("properties", ())) if self.body else set()
        return (names | self.answer_fields.keys()) - set(self.fields)

    @cached_property
    def _answer(self) -> Any:
        """The schema of a successful answer, as the document has it."""
        answers = (
            content.get("schema")
            for status, response in self.described.get("responses", {}).items()
            for kind, content in follow(self.document, response).get("content", {}).items()
            if str(status).startswith("2") and is_json(kind)
        )
        return next(answers, None)

    @cached_property
    def answer_fields(self) -> dict[str, Any]:
        return raw_fields(self.document, self._answer)

    @property
    def kind(self) -> str:
        """What it answers with, such as `IPAddress`, or else its path's last word."""
        segments = [segment for segment in self.path.split("/") if segment and "{" not in segment]
        return schema_name(self._answer) or "".join(segments[-1:]).removesuffix("s")

    def without_answered(self, arguments: Any) -> Any:
        """A PUT is what was read, edited and sent back, so it may still hold read-only fields."""
        if self.method != "PUT" or not isinstance(arguments, Mapping):
            return arguments
        return {name: item for name, item in arguments.items() if name not in self._answered_only}

    def check(self, arguments: Any) -> dict[str, Any]:
        valid = checked(self.schema, self.without_answered(arguments))
        self.own_path(valid)
        return valid

    def request(self, arguments: Mapping[str, Any], if_match: str = "") -> SiteRequest:
        """The request for checked arguments."""
        query = [
            pair
            for name, field in self.fields.items()
            if field.place == "query" and name in arguments
            for pair in query_pairs(field, arguments[name])
        ]
        headers, content = {"if-match": if_match} if if_match else {}, b""
        if self.body and (value := self.body_value(arguments)) is not None:
            headers["content-type"], content = encode_body(self.body.media_type, value)
        return SiteRequest(self.method, self.own_path(arguments), urlencode(query), headers, content)

    def path_values(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        in_path = (name for name, field in self.fields.items() if field.place == "path")
        return {name: arguments[name] for name in in_path if name in arguments}

    def body_value(self, arguments: Mapping[str, Any]) -> Any:
        body = {}
        for name, value in arguments.items():
            field = self.fields.get(name)
            if field and field.place == "whole body":
                return value
            if not field or field.place == "body":
                body[field.name if field else name] = value
        return None if self._takes_whole_body else body

    def own_path(self, arguments: Mapping[str, Any]) -> str:
        """Fill the path in, and let Django's resolver confirm that it still leads to this operation."""
        values = {self.fields[name].name: as_text(item) for name, item in self.path_values(arguments).items()}
        for name, text in values.items():
            parts = set(text.replace("\\", "/").split("/"))
            if parts & {"", ".", ".."} or len(text) > _MAX_PATH_ARGUMENT or min(text) < " ":
                raise ToolError(
                    f"Invalid arguments: {name} must be one name or id, not empty and not a path."
                )
        path = PLACE.sub(lambda place: values[place[1]], self.path)
        with default_language():
            found = match(path)
        # A slash is allowed only where the route takes it as part of that one value.
        slashed = [text for text in values.values() if "/" in text]
        is_here = found and any(route.took(found) for route in self.routes)
        if not (found and is_here and all(text in found.kwargs.values() for text in slashed)):
            names = " and ".join(values) or "path"
            raise ToolError(f"Invalid arguments: nothing at {self.path} can have that {names}.")
        return path


def _for_deleting(item: Schema) -> Schema:
    """Generators describe a bulk delete's items as whole rows with no id, though only the id is needed."""
    if "id" in item["properties"]:
        return item
    return {"type": "object", "properties": {"id": {"type": ["integer", "string"]}}, "required": ["id"]}


class Api:
    """Every operation in the site's OpenAPI documents."""

    def __init__(self, documents: Iterable[Document], routes: list[Route]) -> None:
        indexed = by_template(routes)
        self.operations = [
            ApiOperation(method.upper(), path, document, indexed)
            for document in documents
            for path, operations in document.get("paths", {}).items()
            for method in _METHODS
            if method in operations
        ]
        self._items = {
            found[1].rstrip("/"): operation
            for operation in self.operations
            if operation.method == "GET" and (found := re.fullmatch(r"(.*/)\{[^{}/]+\}/?", operation.path))
        }
        self._by_key: dict[str, list[ApiOperation]] = {}
        for operation in self.operations:
            for key in {operation.id, operation.address}:
                self._by_key.setdefault(key, []).append(operation)

    def find(self, key: str) -> ApiOperation:
        """The operation with this id or address."""
        found = self._by_key.get(key, [])
        if len(found) == 1:
            return found[0]
        if found:
            addresses = " or ".join(repr(operation.address) for operation in found)
            raise ImproperlyConfigured(f"several operations are called {key!r}; write {addresses}")
        close = difflib.get_close_matches(key, self._by_key) or [k for k in self._by_key if k.endswith(key)]
        guess = f" (did you mean {' or '.join(map(repr, close[:3]))}?)" if close else ""
        raise ImproperlyConfigured(f"the site's API has no operation {key!r}{guess}")

    def at(self, method: str, path: str) -> ApiOperation | None:
        return next(iter(self._by_key.get(f"{method} {path}", ())), None)

    def item_of(self, operation: ApiOperation) -> ApiOperation | None:
        """The GET of one row of the collection at this operation's path, if that is a collection."""
        return self._items.get(operation.path.rstrip("/"))

    @cached_property
    def by_kind(self) -> dict[str, list[ApiOperation]]:
        """The GETs of one row that need only its id, by the name of the schema that they answer with."""
        found: dict[str, list[ApiOperation]] = {}
        for operation in self._items.values():
            if operation.path.count("{") == 1:
                found.setdefault(operation.kind.lower(), []).append(operation)
        return found

    def reader_of(self, operation: ApiOperation) -> ApiOperation | None:
        """The GET that shows the thing which a write acts on, if there is one."""
        path = operation.path
        if operation.method != "POST" and (same := self._by_key.get(f"GET {path}")):
            return same[0]
        # `POST /tickets/{id}/close/` acts on `/tickets/{id}/`. A list is no such thing: it always changes.
        thing = path[: path.rfind("}") + 1]
        found = self._by_key.get(f"GET {thing}") or self._by_key.get(f"GET {thing}/")
        return found[0] if thing and found else None
