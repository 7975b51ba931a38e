"""Checks a model's arguments against a tool's schema, with errors that say how to call it rightly."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any

from ai.core.text import clean_json
from ai.tools.hooks import ToolError
from ai.tools.schemas import Schema, types

if TYPE_CHECKING:
    from jsonschema import ValidationError

_MAX_FAULTS = 5
_MAX_QUOTED = 60


def checked(schema: Schema, arguments: Any) -> dict[str, Any]:
    """The arguments, with harmless slips mended. Raises `ToolError` if they do not fit."""
    if not isinstance(arguments, Mapping):
        raise ToolError("The arguments must be a JSON object.")
    try:
        mended: dict[str, Any] = clean_json(_mended(schema, clean_json(dict(arguments))))
    except ValueError as error:
        raise ToolError(f"Invalid arguments: {error}") from None
    if faults := list(islice(_faults(schema, mended), _MAX_FAULTS)):
        raise ToolError(f"Invalid arguments: {'; '.join(faults)}.")
    return mended


def _mended(schema: Schema, value: Any) -> Any:
    """Models quote numbers, send objects as JSON text, and write null or "" for what they leave out."""
    kinds = types(schema)
    if isinstance(value, str) and kinds and "string" not in kinds:
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if type(value) is float and value.is_integer() and "integer" in kinds:
        return int(value)
    if type(value) in (int, float) and "string" in kinds and not {"integer", "number"} & set(kinds):
        return str(value)
    if isinstance(value, list) and "items" in schema:
        return [_mended(schema["items"], item) for item in value]
    if isinstance(value, dict) and (fields := schema.get("properties")):
        return {
            name: _mended(fields[name], item) if name in fields else item
            for name, item in value.items()
            if name not in fields or not _stands_for_nothing(fields[name], item)
        }
    return value


def _stands_for_nothing(schema: Schema, value: Any) -> bool:
    return (value is None and not _takes(schema, "null")) or (value == "" and not _takes(schema, "string"))


def _takes(schema: Schema, kind: str) -> bool:
    if "anyOf" in schema:
        return any(_takes(choice, kind) for choice in schema["anyOf"])
    return kind in types(schema) or not types(schema)


def _faults(schema: Schema, arguments: dict[str, Any]) -> Iterator[str]:
    # Imported late: it is slow to load, and system checks build the tools for every command.
    from jsonschema import Draft202012Validator, validators

    known = schema["properties"]
    if "additionalProperties" not in schema and (
        unknown := [name for name in arguments if name not in known]
    ):
        names = ", ".join(map(_quote, unknown[:_MAX_FAULTS]))
        yield f"unknown argument {names} (this tool takes {', '.join(known) or 'none'})"
    # Patterns are left to the site: they may be in a dialect that Python does not read.
    lenient = validators.extend(Draft202012Validator, {"pattern": lambda *_: iter(())})
    for error in lenient(schema).iter_errors(arguments):
        yield _explain(error)


def _explain(error: "ValidationError") -> str:
    if error.context:
        # Of several possible shapes, the one that came closest is the one that was meant.
        by_choice: dict[Any, list[ValidationError]] = {}
        for fault in error.context:
            by_choice.setdefault(fault.relative_schema_path[0], []).append(fault)
        return _explain(min(by_choice.values(), key=_distance)[0])
    place = ".".join(str(part)[:_MAX_QUOTED] for part in error.absolute_path)
    if error.validator == "required":
        return f"{place}: {error.message}" if place else error.message
    if error.validator == "type":
        wanted = " or ".join(types({"type": error.validator_value}))
        return f"{place} must be of type {wanted}, not {_quote(error.instance)}"
    if error.validator == "enum":
        return f"{place} must be one of {_quote(error.validator_value, 500)}, not {_quote(error.instance)}"
    return f"{place} breaks the limit {error.validator} = {error.validator_value}"


def _distance(faults: "list[ValidationError]") -> tuple[bool, bool, int]:
    wrong_type = any(fault.validator == "type" and not fault.relative_path for fault in faults)
    wrong_tag = any(fault.validator == "enum" and len(fault.relative_path) == 1 for fault in faults)
    return wrong_type, wrong_tag, len(faults)


def _quote(value: Any, limit: int = _MAX_QUOTED) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= limit else f"{text[:limit]}…"
