"""An API's things, fields and values in words for people. Names come from the site, never from the model."""

import re
from contextlib import suppress
from typing import Any

from django.utils.translation import gettext as _

from ai.core.text import to_json
from ai.tools.context import CallContext
from ai.tools.hooks import ToolError
from ai.tools.schemas import Schema, all_fields, raw_fields, schema_name, types
from ai.tools.sources.api.operations import Api, ApiOperation
from ai.tools.things import field_in_words, name_of

_VERBS = {"GET": "Read", "POST": "Add", "PUT": "Change", "PATCH": "Change", "DELETE": "Delete"}
_GENERATED = ("_list", "_retrieve", "_create", "_update", "_destroy")
_MOST_NAMED = 20  # Of one list of related things.


def operation_in_words(api: Api, operation: ApiOperation) -> str:
    """Empty unless the id is a generator's, like `ipam_prefixes_create`, and the thing's kind is known."""
    item = api.item_of(operation) or (
        api.at("GET", operation.path) if operation.path.rstrip("/").endswith("}") else None
    )
    if not (item and operation.id.endswith(_GENERATED)):
        return ""
    if operation.path == item.path or operation.method == "POST":
        return f"{_VERBS[operation.method]} {kind_in_words(item)}"
    verb = "List" if operation.method == "GET" else _VERBS[operation.method]
    return f"{verb} {operation.path.rstrip('/').rpartition('/')[2].replace('-', ' ').replace('_', ' ')}"


def kind_in_words(reader: ApiOperation) -> str:
    words = field_in_words(reader.kind)
    return words if words[1:2].isupper() else words[:1].lower() + words[1:]


def thing_in_words(reader: ApiOperation, address: dict[str, Any], data: Any) -> str:
    if name := name_of(data):
        return name
    name = " ".join([field_in_words(reader.kind), *map(str, list(address.values())[-1:])])
    plain = (
        key
        for key, field in reader.answer_fields.items()
        if field.get("type") == "string" and "format" not in field
    )
    first = next((key for key in plain if key not in address), "")
    hint = data.get(first) if isinstance(data, dict) else None
    return f"{name} ({hint})" if isinstance(hint, str) and 0 < len(hint) <= 40 and hint not in name else name


class Values:
    """The values of one kind of thing's fields."""

    def __init__(self, call: CallContext, api: Api, reader: ApiOperation, writer: ApiOperation) -> None:
        self._call, self._api, self._reader = call, api, reader
        self._schemas = all_fields(writer.schema)

    def text(self, name: str, value: Any) -> str:
        if isinstance(value, list):
            named = [self.text(name, item) for item in value[:_MOST_NAMED]]
            return ", ".join([*named, *map(plain_text, value[_MOST_NAMED:])])
        schema = self._schemas.get(name, {})
        if label := _choice_labels(schema).get(str(value)):
            return label
        return (
            plain_text(value)
            if _is_free_form(schema)
            else self._related(name, value, schema) or as_read(value)
        )

    def claimed(self, name: str, value: Any) -> str:
        """For a value that a model gave, whose names mean nothing."""
        if isinstance(value, list):
            return ", ".join(self.claimed(name, item) for item in value)
        if isinstance(value, dict):
            return self._related(name, value.get("id"), self._schemas.get(name, {})) or to_json(value)
        return self.text(name, value)

    def _related(self, name: str, id: Any, schema: Schema) -> str:
        if type(id) not in (int, str) or id == "":
            return ""
        field = name.removesuffix("_ids").removesuffix("_id")
        declared = self._reader.answer_fields.get(field)
        kind = schema_name(declared) if raw_fields(self._reader.document, declared) else ""
        readers = self._api.by_kind.get((kind or _guessed_kind(field, schema)).lower(), [])
        with suppress(ToolError):
            if len(readers) == 1 and readers[0] not in self._call.registry.api_source.listed_as_writes:
                address = readers[0].check({next(iter(readers[0].fields)): id})
                if found := name_of(self._call.send(readers[0].request(address)).raise_for_status().data):
                    # Where only the field's name points to that kind of thing, the id stays in sight.
                    return found if kind else f"{found} ({id})"
        return ""


def _guessed_kind(field: str, schema: Schema) -> str:
    """REST framework gives a plain number a range, and a related row's id none."""
    item = schema.get("items", schema)
    is_id = ("integer" in types(item) and "maximum" not in item) or item.get("format") == "uuid"
    return (field.removesuffix("s") if "items" in schema else field).replace("_", "") if is_id else ""


def _is_free_form(schema: Schema) -> bool:
    return (
        bool(schema)
        and not schema.keys() & {"anyOf", "properties", "items", "enum"}
        and set(types(schema)) <= {"object", "null"}
    )


def _choice_labels(schema: Schema) -> dict[str, str]:
    """drf-spectacular lists them in the description."""
    described = "\n".join(each.get("description", "") for each in (schema, schema.get("items", {})))
    return {
        value: label for value, label in re.findall(r"(?m)^\* `(.+?)` - (.+)$", described) if value != "None"
    }


def as_read(value: Any) -> str:
    """A value of the site's own answer."""
    if isinstance(value, list):
        return ", ".join(map(as_read, value))
    if isinstance(value, dict) and value.keys() == {"value", "label"}:
        return str(value["label"])
    return name_of(value) or plain_text(value)


def plain_text(value: Any) -> str:
    if isinstance(value, bool):
        return _("Yes") if value else _("No")
    return "" if value is None else value if isinstance(value, str) else to_json(value)
