"""Takes back a change that went through the API, by what was read before and after it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from django.utils.translation import gettext as _

from ai.tools.context import CallContext
from ai.tools.hooks import Answer, ToolError
from ai.tools.schemas import BODY, Schema, fields_of, types
from ai.tools.sources.api import inserts
from ai.tools.sources.api.operations import Api, ApiOperation
from ai.tools.things import field_in_words

GONE = (404, 410)
_SCALARS = {"string", "integer", "number", "boolean"}
_UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)
_CHANGED_SINCE = "It was changed again since then, so this can no longer be undone."


def updater_of(api: Api, reader: ApiOperation) -> ApiOperation | None:
    return api.at("PATCH", reader.path) or api.at("PUT", reader.path)


def body_fields(operation: ApiOperation) -> dict[str, Schema]:
    """By the names that they have in the request."""
    if BODY in operation.fields and operation.fields[BODY].place == "whole body":
        return fields_of(operation.fields[BODY].schema)
    return {field.name: field.schema for field in operation.fields.values() if field.place == "body"}


def stored_name(data: Mapping[str, Any], name: str) -> str | None:
    """Where an answer has a field that is written under this name: `site` for `site_id`."""
    return next((each for each in (name, name.removesuffix("_id")) if each in data), None)


def as_written(data: Mapping[str, Any], fields: Mapping[str, Schema]) -> dict[str, Any]:
    """What was read, in the form that the API takes: a choice as its value, and a related thing as its id."""
    return {
        name: _written(data[key], schema)
        for name, schema in fields.items()
        if (key := stored_name(data, name))
    }


def _written(value: Any, schema: Schema) -> Any:
    choices = [schema, *schema.get("anyOf", ())]
    if isinstance(value, list):
        return [
            _written(item, next((each["items"] for each in choices if "items" in each), {})) for item in value
        ]
    if isinstance(value, dict) and any(_SCALARS & set(types(each)) for each in choices):
        return value.get("id", value.get("value", value))
    if isinstance(value, dict) and (fields := fields_of(schema)):
        return as_written(value, fields)
    return value


def restorable(data: Mapping[str, Any], fields: Mapping[str, Schema]) -> dict[str, Any]:
    """Those of `as_written` that are safe to send. The others serve only to notice a change."""
    return {
        name: _written(data[key], schema)
        for name, schema in fields.items()
        if (key := stored_name(data, name)) and _fits(data[key], schema, must_be_id=key != name)
    }


def _fits(value: Any, schema: Schema, *, must_be_id: bool) -> bool:
    """A related thing that is read as its name gives no id, even if the name is a number."""
    choices = [schema, *schema.get("anyOf", ())]
    kinds = {kind for each in choices for kind in types(each)} - {"null"}
    if isinstance(value, list):
        item: Schema = next((each["items"] for each in choices if "items" in each), {})
        return all(_fits(each, item, must_be_id=must_be_id) for each in value)
    if isinstance(value, dict) and (must_be_id or (kinds and kinds <= _SCALARS)):
        return "id" in value or ("value" in value and not must_be_id)
    if isinstance(value, dict):
        fields = fields_of(schema)
        return bool(_SCALARS & kinds) or restorable(value, fields).keys() == as_written(value, fields).keys()
    if isinstance(value, str):
        return kinds != {"integer"} and (not must_be_id or bool(_UUID.fullmatch(value)))
    return True


def take_back(call: CallContext, api: Api, undo: Mapping[str, Any]) -> None:
    """Safe to repeat: a thing that is as it was is left alone."""
    reader = api.find(undo["reader"])
    if "old" in undo:
        _restore(call, reader, api.find(undo["writer"]), undo)
    elif (now := call.send(reader.request(undo["address"]))).status not in GONE:
        _delete(call, api, reader, now.raise_for_status(), undo)
    elif any(map(inserts.stored, undo.get("rows", ()))):
        raise ToolError(_("It is still stored, but no longer at its address, so it was left alone."))


def _restore(call: CallContext, reader: ApiOperation, writer: ApiOperation, undo: Mapping[str, Any]) -> None:
    fields, (now, is_back) = body_fields(writer), _find(call, reader, undo)
    present = as_written(now.raise_for_status().data, fields)
    todo = {name: old for name, old in undo["old"].items() if present.get(name) != old}
    _refuse_if_changed(present, {name: undo["new"][name] for name in todo})
    if not todo:
        return
    if is_back:  # What has its former address now may be another thing.
        raise ToolError(_CHANGED_SINCE)
    body = {name: old for name, (old, new) in undo.get("also", {}).items() if present.get(name) == new} | todo
    if writer.method == "PUT":
        body = restorable(now.data, fields) | body
    named = {field.name: key for key, field in writer.fields.items() if field.place == "body"}
    arguments = {named[name]: value for name, value in body.items()} if named else {BODY: body}
    _write(call, writer, undo["address"] | arguments, now)
    after, _is_back = _find(call, reader, undo)
    if after.ok and any(as_written(after.data, fields).get(name) != old for name, old in todo.items()):
        raise ToolError(_("The site saved it, but not with the old values."))


def _find(call: CallContext, reader: ApiOperation, undo: Mapping[str, Any]) -> tuple[Answer, bool]:
    """The thing, and whether it is back at the address from which the change had moved it."""
    now = call.send(reader.request(undo["address"]))
    if now.ok or "former" not in undo:
        return now, False
    return call.send(reader.request(undo["former"])), True


def _delete(call: CallContext, api: Api, reader: ApiOperation, now: Answer, undo: Mapping[str, Any]) -> None:
    _refuse_if_changed(as_written(now.data, body_fields(api.find(undo["creator"]))), undo["new"])
    if any(now.data.get(name) != count for name, count in undo["counts"].items()):
        raise ToolError(_("Other things have been added to it since, and would be deleted with it."))
    for row in undo.get("rows", ()):
        inserts.refuse_if_depended_on(row)
    _write(call, api.find(undo["writer"]), undo["address"], now)
    if call.send(reader.request(undo["address"])).status not in GONE:
        raise ToolError(_("The site took the deletion, but still shows it."))


def _write(call: CallContext, writer: ApiOperation, arguments: Mapping[str, Any], now: Answer) -> None:
    """The values are the site's own, so only the site checks them."""
    call.progress.begin_write()
    answer = call.send(writer.request(arguments, strong_etag(now)))
    if answer.status == 412:
        raise ToolError(_CHANGED_SINCE)
    answer.raise_for_status()


def strong_etag(answer: Answer) -> str:
    """A weak one never satisfies If-Match."""
    return "" if answer.etag.startswith("W/") else answer.etag


def _refuse_if_changed(present: Mapping[str, Any], expected: Mapping[str, Any]) -> None:
    if changed := [field_in_words(name) for name, value in expected.items() if present.get(name) != value]:
        raise ToolError(_("It was changed again since then: %s.") % ", ".join(changed))


def run_steps(call: CallContext, api: Api, steps: Sequence[Mapping[str, Any]]) -> None:
    """Sends the stored form of a `Change`'s steps. Raises `ToolError` at the first that is refused."""
    written = False
    for step in steps:
        operation = api.find(step["operation"])
        request = operation.request(operation.check(step["arguments"]), step["if_match"])
        if request.method != "GET":
            call.progress.begin_write()
        if fault := _step_fault(call.send(request), step["expect"]):
            raise ToolError(f"It was only partly undone. {fault}" if written else fault)
        written = written or request.method != "GET"


def _step_fault(answer: Answer, expected: Mapping[str, Any]) -> str:
    if answer.status == 412:
        return _CHANGED_SINCE
    if not answer.ok:
        return answer.error
    fields = answer.data if isinstance(answer.data, dict) else {}
    return _CHANGED_SINCE if any(fields.get(name) != value for name, value in expected.items()) else ""
