"""Leads a constrained model, which is a weak one: it reads before it writes, and cannot stay in a loop."""

import json
from collections.abc import Collection, Mapping
from typing import Any

from ai.prompt.history import History, Stored, Wire
from ai.steps.run import Run
from ai.tools import guides
from ai.tools.endpoints import Endpoint
from ai.tools.registry import Tool
from ai.tools.results import dumps
from ai.tools.schemas import Schema

Read = tuple[str, dict[str, Any]]  # A tool's name, and its arguments.

# Unless they are told to reply, by that name, small models copy their last call for ever.
_REPLY = 'Answer me now, in full sentences, with the tool "reply".'
_OR_GO_ON = "Only if a part is missing above, call a tool for that part."


def allowed(run: Run, tools: Mapping[str, Tool], past: History) -> dict[str, Schema]:
    """The tools that it may call now, besides replying."""
    if len(run.repeated) > 1:
        return {}
    made = _calls_in(past)
    names = [run.due] if run.due in tools else [name for name in tools if name != guides.READER]
    return {name: _schema(tools[name], tools, made) for name in names if name not in run.repeated}


def _schema(tool: Tool, tools: Mapping[str, Tool], made: list[Read]) -> Schema:
    """Before its read, a call can only say what it is for. The rest would be a slow guess."""
    if tool.has_guide and _guide_to(tool) not in made:
        return {"type": "object", "properties": {}}
    if (reader := _reader_of(tool, tools)) and all(name != reader for name, _ in made):
        which = {name: tool.target.schema["properties"][name] for name in _in_path(tool)}
        return {"type": "object", "properties": which, "required": list(which)}
    return tool.target.schema


def advice(due: str, allowed: Collection[str], tools: Mapping[str, Tool], past: History) -> str:
    """What to do after a result. Left to itself, it reports a change that failed as done."""
    if due in allowed:
        return f"Do that now, with {due}."
    failed = _failed_last(past.exchanges[-1], tools)
    if not failed:
        return f"{_REPLY} {_OR_GO_ON}" if allowed else _REPLY
    mend = f"If you can mend the fault, call {failed} again. If not, tell" if failed in allowed else "Tell"
    return f'That was not done: {failed} failed. {mend} me with the tool "reply" that it failed, and why.'


def _failed_last(exchange: list[Stored], tools: Mapping[str, Tool]) -> str:
    """The newest write if it failed, or else the newest call if it did."""
    names = [call["function"]["name"] for message in exchange for call in message.tool_calls or ()]
    results = [message.content for message in exchange if message.role == "tool"]
    made = list(zip(names, results, strict=False))
    writes = [(name, result) for name, result in made if name in tools and not tools[name].reads]
    return next((name for name, result in writes[-1:] + made[-1:] if result.startswith('{"error"')), "")


def read_first(calls: list[Wire], tools: Mapping[str, Tool], past: History) -> str:
    """Turns a call that lacks its read into that read. Gives the tool that is then due, if any."""
    due = ""
    for call in calls:
        tool = tools.get(call["function"]["name"])
        read = tool and _read_for(tool, json.loads(call["function"]["arguments"]), tools)
        if tool and read and read not in _calls_in(past):
            due, call["function"] = tool.name, {"name": read[0], "arguments": dumps(read[1])}
    return due


def _read_for(tool: Tool, arguments: dict[str, Any], tools: Mapping[str, Tool]) -> Read | None:
    if tool.has_guide:
        return _guide_to(tool)
    reader = _reader_of(tool, tools)
    return (reader, {name: arguments.get(name) for name in _in_path(tool)}) if reader else None


def _reader_of(tool: Tool, tools: Mapping[str, Tool]) -> str | None:
    """For a PATCH, the tool that gets the same address."""
    if not (isinstance(tool.target, Endpoint) and tool.target.method == "PATCH"):
        return None
    for each in tools.values():
        if each.reads and isinstance(each.target, Endpoint) and each.target.address == f"GET {tool.target.path}":
            return each.name
    return None


def _in_path(tool: Tool) -> list[str]:
    assert isinstance(tool.target, Endpoint)
    return [name for name, field in tool.target.fields.items() if field.place == "path"]


def _guide_to(tool: Tool) -> Read:
    return guides.READER, {"tool": tool.name}


def _calls_in(past: History) -> list[Read]:
    made = (
        call["function"] for each in past.exchanges for message in each for call in message.tool_calls or ()
    )
    return [(function["name"], json.loads(function["arguments"])) for function in made]
