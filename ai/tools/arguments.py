"""Checks a model's arguments against a tool's schema, with errors that say how to call it rightly."""

import difflib
import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any

from ai.core.text import clean_json
from ai.tools.hooks import ToolError
from ai.tools.schemas import Schema, types

if TYPE_CHECKING:
    from jsonschema import ValidationError

_MAX_FAULTS = 5
_MAX_QUOTED = 60
_MOST_LISTED = 20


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
    """Models quote numbers, send objects as JSON text, and give one value where a list is wanted.

    They also write null or "" for what they leave out.
    """
    kinds = types(schema)
    wants_list = set(kinds) - {"null"} == {"array"}
    if isinstance(value, str) and kinds and "string" not in kinds and (not wants_list or "[" in value[:9]):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if wants_list and not isinstance(value, list | None):
        value = [value]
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
    known = schema["properties"]
    if "additionalProperties" not in schema:
        for name in (name for name in arguments if name not in known):
            yield f"unknown argument {_quote(name)} ({instead_of(name, known, 'this tool takes')})"
    for error in _validator()(schema).iter_errors(arguments):
        yield _explain(error)


@cache
def _validator() -> Any:
    # Imported late: it is slow to load, and system checks build the tools for every command.
    from jsonschema import Draft202012Validator, validators

    # Patterns are left to the site: they may be in a dialect that Python does not read.
    return validators.extend(Draft202012Validator, {"pattern": lambda *_: iter(())})


def instead_of(wrong: str, known: Collection[str], listing: str = "there are") -> str:
    """Advice for a name that does not exist: the right names if they are few, or else the nearest."""
    if len(known) <= _MOST_LISTED:
        near = _nearest(wrong, known)[:1]
        return f"{''.join(f'did you mean {name}? ' for name in near)}{listing} {', '.join(known) or 'none'}"
    if near := _nearest(wrong, known):
        return f"did you mean {' or '.join(near)}?"
    return f"{listing} {', '.join(islice(known, _MOST_LISTED))} and {len(known) - _MOST_LISTED} more"


def _nearest(wrong: str, known: Collection[str]) -> list[str]:
    wrong = wrong[:100].lower()
    # `site_name` is more likely meant as `site` than as a name with the same number of like letters.
    within = [name for name in known if len(name) > 2 and wrong.startswith(f"{name}_")]
    close = difflib.get_close_matches(wrong, known, cutoff=0.7)
    return list(dict.fromkeys([*sorted(within, key=len, reverse=True)[:1], *close]))[:3]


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
    if error.validator == "enum" and len(error.validator_value) > _MOST_LISTED:
        advice = instead_of(str(error.instance), list(map(str, error.validator_value)), "it takes")
        return f"{place} cannot be {_quote(error.instance)} ({advice})"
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
