"""The options `hide` and `fixed`: arguments that the site keeps from the model.

They also hold inside the argument `body`, or a bulk call would be a way round them.
"""

from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ImproperlyConfigured

from ai.tools.arguments import checked
from ai.tools.hooks import ToolError
from ai.tools.schemas import BODY, Schema, all_fields, fields_of
from ai.tools.toolbox import Options, is_pattern, matches


def narrowed(schema: Schema, options: Options) -> Schema:
    if not (options.hide or options.fixed):
        return schema
    _check_options(all_fields(schema), options)
    shown = _without_kept(schema, options)
    if BODY in shown["properties"]:
        shown["properties"][BODY] = _without_kept(shown["properties"][BODY], options)
    return shown


def _check_options(fields: Mapping[str, Schema], options: Options) -> None:
    """A misspelt name would leave the argument open. A pattern's options apply where they can."""
    if isinstance(options.hide, str):
        raise ImproperlyConfigured("`hide` must be a list of names")
    for wanted in () if is_pattern(options) else (*options.hide, *options.fixed):
        if not any(matches(name, wanted) for name in fields):
            raise ImproperlyConfigured(f"it has no argument {wanted!r} to hide or fix")
    try:
        _fixed_among(fields, options)
    except ToolError as error:
        raise ImproperlyConfigured(f"a fixed value does not fit: {str(error).rstrip('.')}") from None


def _without_kept(schema: Schema, options: Options) -> Schema:
    if "anyOf" in schema:
        schema = {**schema, "anyOf": [_without_kept(choice, options) for choice in schema["anyOf"]]}
    if "items" in schema:
        return {**schema, "items": _without_kept(schema["items"], options)}
    if "properties" not in schema:
        return schema
    required = [name for name in schema.get("required", ()) if name not in options.fixed]
    if needed := [name for name in required if _is_kept(name, options)]:
        raise ImproperlyConfigured(f"it needs the hidden argument {needed[0]!r}; give it a value in `fixed`")
    shown = {name: field for name, field in schema["properties"].items() if not _is_kept(name, options)}
    return {**schema, "properties": shown, "required": required}


def completed(arguments: dict[str, Any], whole: Schema, options: Options) -> dict[str, Any]:
    """Adds the fixed values. Raises `ToolError` if the model gave a value that is kept from it."""
    if not (options.hide or options.fixed):
        return arguments
    filled: dict[str, Any] = _filled(arguments, whole["properties"], options)
    if BODY in arguments:
        filled[BODY] = _filled(arguments[BODY], fields_of(whole["properties"].get(BODY, {})), options)
    return filled


def _filled(given: Any, fields: Mapping[str, Schema], options: Options) -> Any:
    if isinstance(given, list):
        return [_filled(item, fields, options) for item in given]
    if not isinstance(given, dict):
        return given
    if kept := [name for name in given if _is_kept(name, options)]:
        raise ToolError(f"Invalid arguments: {kept[0][:60]} cannot be given.")
    return given | _fixed_among(fields, options)


def _fixed_among(fields: Mapping[str, Schema], options: Options) -> dict[str, Any]:
    values = {name: value for name, value in options.fixed.items() if name in fields}
    return checked({"properties": {name: fields[name] for name in values}}, values) if values else {}


def _is_kept(name: str, options: Options) -> bool:
    return name in options.fixed or any(matches(name, pattern) for pattern in options.hide)
