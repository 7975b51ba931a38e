"""Guides a constrained model, which is a weak one: it must read before it writes, and cannot loop."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from ai.core.parts import CallPart, Part, calls_in, results_in
from ai.core.text import to_json
from ai.engine.prompt.building import Exchange
from ai.engine.run import Run
from ai.providers.interface import Constraint, Json, ToolSpec
from ai.tools.schemas import inline
from ai.tools.tool import GUIDE_READER, NeededRead, Tool

_NO_ARGUMENTS = {"type": "object", "properties": {}}
# Unless they are told to reply, by that name, small models copy their last call for ever.
_REPLY = 'Answer me now, in full sentences, with the tool "reply".'
_OR_GO_ON = "Only if a part is missing above, call a tool for that part."
_MEND = "If the error says how to mend the call, make it again. If not:"
_REPORT = 'Tell me with the tool "reply" what the error says.'


def specs(tools: Mapping[str, Tool]) -> list[ToolSpec]:
    """Hides `read_guide` and the parameters of tools with guides, since the engine reads those for it."""
    listed = (tool for tool in tools.values() if tool.name != GUIDE_READER)
    return [replace(tool.spec, parameters={}) if tool.has_guide else tool.spec for tool in listed]


def constraint(run: Run, tools: Mapping[str, Tool], exchange: Exchange) -> Constraint:
    allowed = {} if run.must_answer or len(run.notes.repeated) > 1 else _allowed(run, tools, exchange)
    wanted = run.turn.output_schema
    reply_schema = None if wanted is None else inline(wanted, wanted)
    return Constraint(allowed, reply_schema, _advice(run.notes.due, allowed, tools, exchange))


def _allowed(run: Run, tools: Mapping[str, Tool], exchange: Exchange) -> dict[str, Json]:
    """A tool whose guide the model has not read yet can be named, but takes no arguments."""
    made = _made_in(exchange)
    return {
        name: _NO_ARGUMENTS if tool.has_guide and tool.needed_read({}, tools) not in made else _held_to(tool)
        for name, tool in tools.items()
        if name not in (*run.notes.repeated, GUIDE_READER) and run.notes.due in ("", name)
    }


def _held_to(tool: Tool) -> Json:
    """Hundreds of optional arguments would make a grammar huge."""
    return tool.spec.parameters if tool.is_abridged else tool.schema


def _advice(due: str, allowed: Collection[str], tools: Mapping[str, Tool], exchange: Exchange) -> str:
    """Says what to do after a result. Without it, the model reports a change that failed as done."""
    if due in allowed:
        return f"Do that now, with {due}."
    if failed := _failed_last(exchange, tools):
        again = f" {_MEND}" if failed in allowed else ""
        return f"{failed} gave an error, so do not say that it is done.{again} {_REPORT}"
    return f"{_REPLY} {_OR_GO_ON}" if allowed else _REPLY


def _failed_last(exchange: Exchange, tools: Mapping[str, Tool]) -> str:
    """The name of the newest write if that failed, or else of the newest call if that did."""
    # A function may also report its failure in a result, without raising.
    results = results_in(exchange.parts)
    failed = {each.call_id for each in results if each.failed or each.content.startswith('{"error":"')}
    calls = calls_in(exchange.parts)
    writes = [call for call in calls if call.name in tools and not tools[call.name].reads]
    return next((call.name for call in writes[-1:] + calls[-1:] if call.id in failed), "")


def read_first(
    parts: Sequence[Part], tools: Mapping[str, Tool], exchange: Exchange
) -> tuple[list[Part], str]:
    """Replaces each call whose arguments the model can only have guessed with the read that it lacks.

    Also gives the tool that is due after that read, if any.
    """
    kept, due = list(parts), ""
    for index, part in enumerate(parts):
        if isinstance(part, CallPart) and (tool := tools.get(part.name)):
            read = tool.needed_read(json.loads(part.arguments), tools)
            if read and read not in _made_in(exchange):
                kept[index], due = replace(part, name=read.name, arguments=to_json(read.arguments)), tool.name
    return kept, due


def _made_in(exchange: Exchange) -> list[NeededRead]:
    """Only this exchange counts. What an earlier one read may be stale, or may have been shortened."""
    return [NeededRead(call.name, json.loads(call.arguments)) for call in calls_in(exchange.parts)]
