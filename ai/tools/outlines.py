"""Short forms of a tool's parameters, for tools that are too large to send whole with every request."""

from collections.abc import Mapping, Sequence
from typing import Any

from ai.core.text import to_json
from ai.tools.schemas import BODY, Schema, all_fields, fields_of

ARGUMENT_FINDER = "find_arguments"
_MORE = "more_arguments"
_MANY_ARGUMENTS = 40
_CHARACTERS = 1400  # What the arguments of an abridged tool may take.
_LONGEST_DESCRIPTION = 60
_MOST_CHOICES = 12


def is_large(parameters: Schema, *, is_named: bool) -> bool:
    """A tool that the site lists by name is worth more room than one that a pattern took in."""
    if len(all_fields(parameters)) > _MANY_ARGUMENTS:
        return True
    return not is_named and len(to_json(parameters)) > 2 * _CHARACTERS


def names_only(parameters: Schema, description: str) -> Schema:
    """The arguments' names and types. Without them, a server that enforces schemas would allow none."""
    fields = {name: _bare(field) for name, field in parameters["properties"].items()}
    return {"type": "object", "description": description, "properties": fields}


def _bare(schema: Schema) -> Schema:
    if len(choices := [each for each in schema.get("anyOf", ()) if each != {"type": "null"}]) == 1:
        return {"anyOf": [_bare(choices[0]), {"type": "null"}]}
    bare = {"type": schema["type"]} if "type" in schema else {}
    return bare | {"items": _bare(schema["items"])} if "items" in schema else bare


def abridged(parameters: Schema, common: Sequence[str]) -> Schema:
    """The required arguments and as many others as fit, each in brief."""
    shown = _some_fields(parameters, common)
    if fields_of(body := parameters["properties"].get(BODY, {})):
        shown["properties"][BODY] = _abridged_body(body, common)
    about = f"{ARGUMENT_FINDER} tells of all {len(all_fields(parameters))} arguments. Put unlisted ones here."
    shown["properties"][_MORE] = {"type": "object", "description": about}
    return shown


def _abridged_body(body: Schema, common: Sequence[str]) -> Schema:
    if "anyOf" in body:  # Usually one object, or a list of the same.
        return _abridged_body(next(choice for choice in body["anyOf"] if fields_of(choice)), common)
    if "items" in body:
        return {"type": "array", "items": _abridged_body(body["items"], common)}
    return _some_fields(body, common)


def _some_fields(schema: Schema, common: Sequence[str]) -> Schema:
    fields, required = schema["properties"], schema.get("required", [])
    shown: Schema = {}
    room = _CHARACTERS
    for name in dict.fromkeys([*required, *(name for name in common if name in fields), *fields]):
        brief = _brief(fields[name])
        room -= len(to_json({name: brief}))
        if room < 0 and name not in required:
            break
        shown[name] = brief
    return {"type": "object", "properties": shown, **({"required": required} if required else {})}


def _brief(field: Schema) -> Schema:
    about = field.get("description", "").partition("\n")[0]
    is_nullable = {"type": "null"} in field.get("anyOf", ())
    field = field["anyOf"][0] if field.get("anyOf") else field
    brief = _bare(field)
    if 0 < len(field.get("enum", ())) <= _MOST_CHOICES:
        brief["enum"] = field["enum"]
    brief = {"anyOf": [brief, {"type": "null"}]} if is_nullable else brief
    # drf-spectacular describes a choice with a list, whose first line would say little.
    if about and len(about) <= _LONGEST_DESCRIPTION and not about.startswith("* "):
        brief["description"] = about
    return brief


def spread(arguments: Any) -> Any:
    """Moves the arguments that an abridged tool does not list up beside the others."""
    if not isinstance(arguments, Mapping) or not isinstance(arguments.get(_MORE) or {}, Mapping):
        return arguments
    listed = {name: value for name, value in arguments.items() if name != _MORE}
    more = arguments.get(_MORE) or {}
    if isinstance(body := listed.get(BODY), Mapping):
        return listed | {BODY: {**more, **body}}
    return {**more, **listed}
