"""The tools with which a model finds other tools, and the arguments that a large tool does not list."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

from django.utils.translation import gettext_lazy as _

from ai.core.parts import CallPart, FilePart, Part, ResultPart, calls_in
from ai.core.text import to_json
from ai.tools import search
from ai.tools.arguments import instead_of
from ai.tools.attached import FILE_READER
from ai.tools.hooks import Answer, ToolError
from ai.tools.outlines import ARGUMENT_FINDER
from ai.tools.schemas import Schema, all_fields
from ai.tools.tool import Tool
from ai.tools.toolbox import Options

if TYPE_CHECKING:
    from ai.tools.context import CallContext

TOOL_FINDER = "find_tools"
_LISTED, _LOADED = 10, 4  # Of a search's results. Those that are loaded join the model's tools.
_MOST_AT_HAND = 24
_SHORT_FILE_TOKENS = 1300  # Even a small context takes this much of a file whole.
_THINGS_CHARACTERS = 2600
_MOST_ARGUMENTS, _ARGUMENT_CHARACTERS = 15, 6000
_QUERY = {"type": "string", "maxLength": 500}


class FindTools(Tool):
    def __init__(self, searched: Iterable[str]) -> None:
        """It names the site's things, since a model is better than a search at knowing what a user means."""
        things = " ".join(dict.fromkeys(searched))
        things = things if len(things) <= _THINGS_CHARACTERS else f"{things[:_THINGS_CHARACTERS]}…"
        description = (
            "This site has many more tools. Search them before you say that something cannot be done. "
            "Give a verb and the kind of thing, in the site's own words, and no names or ids. "
            f"Its things: {things}"
        )
        options = Options(label=_("Look for tools: {query}"))
        super().__init__(options, name=TOOL_FINDER, description=description, reads=True)

    def whole_schema(self) -> Schema:
        return {"type": "object", "properties": {"query": _QUERY}, "required": ["query"]}

    def run(self, call: "CallContext", etag: str) -> Answer:
        site, query = call.registry, call.arguments["query"]
        named = [word for word in query.replace(",", " ").split() if word in site.tools]
        ranked = named if len(named) == len(query.split()) else site.index.search(query)
        found = list(islice(_usable(call, ranked), _LISTED))
        if not found:
            return Answer(
                200, {"tools": [], "note": "Nothing that this user may use matches. Try other words."}
            )
        note = f"The first {_LOADED} are now among your tools. To add another, search for its exact name."
        return Answer(200, {"tools": [_entry(tool, query) for tool in found], "note": note})


def _usable(call: "CallContext", names: Sequence[str]) -> Iterator[Tool]:
    for tool in call.registry.built(names):
        if (tool.reads or not call.caller.reads_only) and tool.allows(call):
            yield tool


def _entry(tool: Tool, query: str) -> dict[str, Any]:
    entry: dict[str, Any] = {"name": tool.name, "description": tool.description.partition("\n")[0][:120]}
    asked = set(search.terms(query)) - set(search.terms(tool.topic.thing))
    if tool.is_abridged:
        names = [name for name in all_fields(tool.schema) if asked.issuperset(search.terms(name))]
        entry |= {"has_arguments": names[:3]} if names else {}
    return entry


class FindArguments(Tool):
    def __init__(self) -> None:
        description = "Look up a tool's arguments in full, also those that it does not list."
        options = Options(label=_("Look up the arguments of {tool}"))
        super().__init__(options, name=ARGUMENT_FINDER, description=description, reads=True)

    def whole_schema(self) -> Schema:
        about = "A few words. Leave it out to get all names."
        fields = {"tool": {"type": "string"}, "query": _QUERY | {"description": about}}
        return {"type": "object", "properties": fields, "required": ["tool"]}

    def run(self, call: "CallContext", etag: str) -> Answer:
        name = call.arguments["tool"]
        tool = next(_usable(call, [name]), None)
        if tool is None:
            raise ToolError(f"This user has no tool called {name[:64]!r}.")
        fields = all_fields(tool.parameters)
        if not (query := call.arguments.get("query")):
            return Answer(200, {"names": " ".join(fields)})
        best = search.best_arguments(
            query, ((name, each.get("description", "")) for name, each in fields.items())
        )
        if not best:
            raise ToolError(f"No argument matches ({instead_of(query, fields)}).")
        shown = _within_room({name: fields[name] for name in best[:_MOST_ARGUMENTS]})
        return Answer(200, {"arguments": shown, "also_matching": " ".join(best[len(shown) :][:60])})


def _within_room(fields: Schema) -> Schema:
    shown: Schema = {}
    for name, field in fields.items():
        if shown and len(to_json(shown | {name: field})) > _ARGUMENT_CHARACTERS:
            break
        shown[name] = field
    return shown


def found_in(parts: Sequence[Part], *, is_searched: bool) -> list[str]:
    """The tools that a conversation has found or used. New ones go last, so that a provider's cache holds."""
    at_hand: list[str] = []
    for names in _named_in(parts, is_searched=is_searched):
        if len({*at_hand, *names}) > _MOST_AT_HAND:
            at_hand = [
                name
                for place, name in enumerate(at_hand)
                if place >= _MOST_AT_HAND // 2 or name == FILE_READER
            ]
        at_hand += [name for name in names if name not in at_hand]
    return at_hand


def _named_in(parts: Sequence[Part], *, is_searched: bool) -> Iterator[list[str]]:
    searches = {call.id for call in calls_in(parts) if call.name == TOOL_FINDER}
    for part in parts:
        if isinstance(part, CallPart) and is_searched:
            yield [part.name]
        elif isinstance(part, ResultPart) and part.call_id in searches:
            entries = json.loads(part.content).get("tools", ())[:_LOADED]
            yield [entry["name"] for entry in entries if isinstance(entry, dict) and "name" in entry]
        elif isinstance(part, FilePart) and part.tokens > _SHORT_FILE_TOKENS:
            yield [] if part.media_type.startswith("image/") else [FILE_READER]
