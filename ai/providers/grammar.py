"""Describes tools to a constrained model: one line of text each, and one schema that its answer must fit."""

from collections.abc import Mapping
from typing import Any

from ai.core.text import to_json
from ai.providers.interface import Json, ToolSpec

# Limits of length make grammars huge, and servers disagree on the other keywords. Tools check those.
_ENFORCED = ("type", "enum", "const")


def signature(tool: ToolSpec) -> str:
    """Such as `run(name, count?: integer): Runs it.` An argument with no type is text."""
    line = f"{tool.name}({_fields(tool.parameters)}): {tool.description}"
    return " ".join(line.split())


def _fields(schema: Json) -> str:
    required = schema.get("required", ())
    fields = []
    for name, field in schema.get("properties", {}).items():
        kind, about = _kind(field), field.get("description")
        optional = "" if name in required else "?"
        fields.append(
            name + optional + ("" if kind == "string" else f": {kind}") + (f" ({about})" if about else "")
        )
    return ", ".join(fields)


def _kind(schema: Json) -> str:
    if "enum" in schema:
        return "|".join(map(to_json, schema["enum"]))
    if "anyOf" in schema:
        return "|".join(_kind(choice) for choice in schema["anyOf"] if choice != {"type": "null"})
    if "items" in schema:
        return f"[{_kind(schema['items'])}]"
    return f"{{{_fields(schema)}}}" if schema.get("properties") else str(schema.get("type", "any"))


def one_step(allowed: Mapping[str, Json], reply: Json | None) -> dict[str, Any]:
    """A call of one of the tools, or the reply."""
    steps = [_exactly(tool={"const": name}, arguments=_enforceable(each)) for name, each in allowed.items()]
    text = {"type": "string"} if reply is None else _enforceable(reply)
    return {"anyOf": [*steps, _exactly(tool={"const": "reply"}, text=text)]}


def _exactly(**fields: Json) -> dict[str, Any]:
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def _enforceable(schema: Json) -> dict[str, Any]:
    kept = {key: schema[key] for key in _ENFORCED if key in schema}
    if "anyOf" in schema and "properties" not in schema:
        return {"anyOf": [_enforceable(choice) for choice in schema["anyOf"]]}
    if "items" in schema:
        kept["items"] = _enforceable(schema["items"])
    if "properties" in schema:
        fields, required = schema["properties"], schema.get("required", ())
        kept["properties"] = {name: _enforceable(field) for name, field in fields.items()}
        # A grammar puts optional fields last, where models forget them. So a field is made required
        # wherever the model can simply write its empty default.
        kept["required"] = [
            name for name in fields if name in required or fields[name].get("default") in ([], {})
        ]
        kept["additionalProperties"] = "additionalProperties" in schema
    elif "object" in str(schema.get("type")):
        kept["additionalProperties"] = True
    return kept
