"""Leads a constrained model, which is a weak one: it reads before it writes, and cannot stay in a loop."""

import json
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from ai.prompt.history import History, Wire
from ai.steps.run import Run
from ai.tools import guides
from ai.tools.endpoints import Endpoint
from ai.tools.registry import Tool
from ai.tools.results import dumps
from ai.tools.schemas import Schema

_NO_ARGUMENTS = {"type": "object", "properties": {}}
# Unless they are told to reply, by that name, small models copy their last call for ever.
_REPLY = 'Answer me now, in full sentences, with the tool "reply".'
_OR_GO_ON = "Only if a part is missing above, call a tool for that part."
_MEND = "If the error says how to mend the call, make it again. If not:"
_REPORT = 'Tell me with the tool "reply" what the error says.'


class _Call(NamedTuple):
    name: str
    arguments: dict[str, Any]


def allowed(run: Run, tools: Mapping[str, Tool], past: History) -> dict[str, Schema]:
    """The tools that it may call now, besides replying. One whose guide it has not read can only be named."""
    if len(run.repeated) > 1:
        return {}
    made = _calls_in_turn(past)
    return {
        name: _NO_ARGUMENTS if tool.has_guide and _guide_to(tool) not in made else tool.target.schema
        for name, tool in tools.items()
        if name not in (*run.repeated, guides.READER) and run.due in ("", name)
    }


def advice(due: str, allowed: Collection[str], tools: Mapping[str, Tool], past: History) -> str:
    """What to do after a result. Left to itself, it reports a change that failed as done."""
    if due in allowed:
        return f"Do that now, with {due}."
    if failed := _failed_last(past, tools):
        again = f" {_MEND}" if failed in allowed else ""
        return f"{failed} gave an error, so do not say that it is done.{again} {_REPORT}"
    return f"{_REPLY} {_OR_GO_ON}" if allowed else _REPLY


def _failed_last(past: History, tools: Mapping[str, Tool]) -> str:
    """The newest write if it failed, or else the newest call if it did."""
    results = [message.content for message in past.exchanges[-1] if message.role == "tool"]
    made = [(call.name, result) for call, result in zip(_calls_in_turn(past), results, strict=False)]
    writes = [(name, result) for name, result in made if name in tools and not tools[name].reads]
    return next((name for name, result in writes[-1:] + made[-1:] if _is_error(result)), "")


def _is_error(result: str) -> bool:
    return result.startswith(('{"error":"', '{"error": "'))


def read_first(calls: list[Wire], tools: Mapping[str, Tool], past: History) -> str:
    """Turns a call that the model can only have guessed into the read that it lacks.

    Gives the tool that is due after that read, if any.
    """
    due = ""
    for call in calls:
        tool = tools.get(call["function"]["name"])
        read = tool and _read_for(tool, json.loads(call["function"]["arguments"]), tools)
        if tool and read and read not in _calls_in_turn(past):
            due, call["function"] = tool.name, {"name": read.name, "arguments": dumps(read.arguments)}
    return due


def _read_for(tool: Tool, arguments: dict[str, Any], tools: Mapping[str, Tool]) -> _Call | None:
    """A tool's guide, or for a PATCH the GET of the same address."""
    if tool.has_guide:
        return _guide_to(tool)
    patch = tool.target
    if not (isinstance(patch, Endpoint) and patch.method == "PATCH"):
        return None
    which = {name: arguments.get(name) for name, field in patch.fields.items() if field.place == "path"}
    for each in tools.values():
        if each.reads and isinstance(each.target, Endpoint) and each.target.address == f"GET {patch.path}":
            return _Call(each.name, which)
    return None


def _guide_to(tool: Tool) -> _Call:
    return _Call(guides.READER, {"tool": tool.name})


def _calls_in_turn(past: History) -> list[_Call]:
    """What an earlier turn read may be stale, or may have been shortened away."""
    made = (call["function"] for message in past.exchanges[-1] for call in message.tool_calls or ())
    return [_Call(function["name"], json.loads(function["arguments"])) for function in made]
