"""Leads a constrained model, which is a weak one: it reads before it writes, and cannot stay in a loop."""

import json
from collections.abc import Collection, Mapping
from typing import Any

from ai.prompt.history import History, Wire
from ai.tools import guides
from ai.tools.endpoints import Endpoint
from ai.tools.registry import Tool
from ai.tools.results import dumps
from ai.tools.schemas import Schema

_NO_ARGUMENTS = {"type": "object", "properties": {}}


def allowed(tools: Mapping[str, Tool], past: History, repeated: Collection[str]) -> dict[str, Schema]:
    """What it may write now. A tool whose guide it has not read can only be named."""
    made = _calls_in(past)
    return {
        name: _NO_ARGUMENTS if tool.has_guide and _guide_to(name) not in made else tool.target.schema
        for name, tool in tools.items()
        if name not in repeated and name != guides.READER
    }


def read_first(calls: list[Wire], tools: Mapping[str, Tool], past: History) -> None:
    """Turns a call that the model can only have guessed into the read that it lacks."""
    for call in calls:
        tool = tools.get(call["function"]["name"])
        read = tool and _read_for(tool, json.loads(call["function"]["arguments"]), tools)
        if read and read not in _calls_in(past):
            call["function"] = {"name": read[0], "arguments": dumps(read[1])}


def _read_for(tool: Tool, arguments: dict[str, Any], tools: Mapping[str, Tool]) -> tuple[str, Any] | None:
    if tool.has_guide:
        return _guide_to(tool.name)
    patch = tool.target
    if isinstance(patch, Endpoint) and patch.method == "PATCH":
        which = {name: arguments.get(name) for name, field in patch.fields.items() if field.place == "path"}
        for each in tools.values():
            if (
                each.reads
                and isinstance(each.target, Endpoint)
                and each.target.address == f"GET {patch.path}"
            ):
                return each.name, which
    return None


def _guide_to(name: str) -> tuple[str, Any]:
    return guides.READER, {"tool": name}


def _calls_in(past: History) -> list[tuple[str, Any]]:
    made = (
        call["function"] for each in past.exchanges for message in each for call in message.tool_calls or ()
    )
    return [(function["name"], json.loads(function["arguments"])) for function in made]
