"""What an operation is about, read from its address and document without building its schemas."""

import re
from contextlib import suppress

from django.core.exceptions import ImproperlyConfigured

from ai.tools.schemas import follow, raw_fields
from ai.tools.search import Topic
from ai.tools.sources.api.operations import ApiOperation

_ACTIONS = {"POST": "create", "PATCH": "change", "PUT": "replace", "DELETE": "delete"}
_USUAL = ("q", "search", "limit", "offset", "page", "page_size", "cursor", "ordering", "fields")
_TELLING = ("id", "name", "title", "status", "state", "type")


def topic_of(operation: ApiOperation, description: str) -> Topic:
    segments = [each for each in operation.path.split("/") if each and not re.fullmatch(r"api|v\d+", each)]
    *place, thing = [segment for segment in segments if "{" not in segment] or [operation.id]
    is_of_one = bool(segments) and "{" in segments[-1]
    action = _ACTIONS.get(operation.method, "read" if is_of_one else "list")
    is_bulk = action in ("change", "replace", "delete") and "{" not in operation.path
    text = f"{operation.id} {description}"
    parent = place[-1] if place and re.search(r"\}/[^{]", operation.path) else ""
    return Topic(thing, text, _argument_names(operation), action, " ".join(place), parent, is_bulk)


def _argument_names(operation: ApiOperation) -> list[str]:
    document, described = operation.document, operation.described
    names: list[str] = []
    with suppress(ImproperlyConfigured):  # The tool is left out once a search comes upon it.
        names += [follow(document, each).get("name", "") for each in described.get("parameters", ())]
        for content in follow(document, described.get("requestBody", {})).get("content", {}).values():
            names += raw_fields(document, content.get("schema"))
    return [name for name in names if "__" not in name]


def common_arguments(operation: ApiOperation) -> list[str]:
    """Paging and searching, then what a row is known by, then the other filters that are named as fields."""
    if operation.method != "GET":
        return list(_TELLING)
    answer = operation.answer_fields
    lists = [field for field in answer.values() if field.get("type") == "array" and "id" not in answer]
    row = raw_fields(operation.document, lists[0]) if lists else answer
    return [*_USUAL, *_TELLING, *row, *(name for name in operation.fields if "__" not in name)]
