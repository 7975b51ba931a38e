"""An API operation as a tool. Its default preview and change come from reading the thing that it acts on."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ai.tools.context import CallContext
from ai.tools.diffs import diff
from ai.tools.hooks import Answer, Change, Preview, ToolError
from ai.tools.sources.api.operations import Api, ApiOperation
from ai.tools.tool import NeededRead, Tool
from ai.tools.toolbox import Operation

_NAMING_FIELDS = ("title", "name", "subject", "display")
_CHANGED_SINCE = "It was changed again since then, so this can no longer be undone."


class ApiSource:
    def __init__(self, api: Api, faults: Sequence[Exception] = ()) -> None:
        self.api = api
        self.faults = faults  # Why some of the site's OpenAPI documents could not be made.
        self.listed_as_writes: set[ApiOperation] = set()

    def tools_for(self, listed: Operation) -> list[Tool]:
        tool = ApiTool(listed, self.api.find(listed.id), self)
        if not tool.reads:
            self.listed_as_writes.add(tool.operation)
        return [tool]

    def send(self, call: CallContext, name: str, arguments: Mapping[str, Any]) -> Answer:
        operation = self.api.find(name)
        return call.send(operation.request(operation.check(arguments)))

    def undo(self, call: CallContext, steps: Sequence[Mapping[str, Any]]) -> None:
        """Sends the stored form of a `Change`'s steps. Raises `ToolError` at the first that is refused."""
        written = False
        for step in steps:
            operation = self.api.find(step["operation"])
            request = operation.request(operation.check(step["arguments"]), step["if_match"])
            if request.method != "GET":
                call.progress.begin_write()
            if fault := _undo_fault(call.send(request), step["expect"]):
                raise ToolError(f"It was only partly undone. {fault}" if written else fault)
            written = written or request.method != "GET"


def _undo_fault(answer: Answer, expected: Mapping[str, Any]) -> str:
    if answer.status == 412:
        return _CHANGED_SINCE
    if not answer.ok:
        return answer.error
    fields = answer.data if isinstance(answer.data, dict) else {}
    return _CHANGED_SINCE if any(fields.get(name) != value for name, value in expected.items()) else ""


class ApiTool(Tool):
    def __init__(self, listed: Operation, operation: ApiOperation, source: ApiSource) -> None:
        operation.routes  # noqa: B018  # Raises for a route that is missing, or is the assistant's own.
        self.operation, self._source = operation, source
        super().__init__(
            listed,
            name=operation.id,
            description=operation.description,
            schema=operation.schema,
            reads=operation.method == "GET",
        )

    def check(self, arguments: Any) -> dict[str, Any]:
        return self.operation.check(arguments)

    def run(self, call: CallContext, etag: str) -> Answer:
        return call.send(self.operation.request(call.arguments, etag))

    def subject(self, arguments: Mapping[str, Any]) -> list[Any]:
        return list(self.operation.path_values(arguments).values())

    def needed_read(self, arguments: Mapping[str, Any], tools: Mapping[str, Tool]) -> NeededRead | None:
        """A PATCH needs the GET of the same address."""
        if self.has_guide or self.operation.method != "PATCH":
            return super().needed_read(arguments, tools)
        address = f"GET {self.operation.path}"
        for tool in tools.values():
            if tool.reads and isinstance(tool, ApiTool) and tool.operation.address == address:
                return NeededRead(tool.name, self.operation.path_values(arguments))
        return None

    def preview(self, call: CallContext) -> Preview:
        plain, thing = super().preview(call), self._read_thing(call)
        if thing is None:
            return plain
        if thing.status == 429 or thing.status >= 500:
            raise ToolError(thing.error)
        if not thing.ok:
            # A user may have the right to write without the right to read, so the write is still offered.
            return replace(plain, state=str(thing.status))
        reader = self._source.api.reader_of(self.operation)
        same_path = reader is not None and reader.path == self.operation.path
        return Preview(
            _with_name(plain.title, thing.data),
            plain.text,
            diff=self._expected_diff(call.arguments, thing.data) if same_path else "",
            state=json.dumps([thing.etag or thing.data], sort_keys=True),
            # An ETag belongs to one address, and a weak one never satisfies If-Match.
            etag=thing.etag if same_path and not thing.etag.startswith("W/") else "",
        )

    def before(self, call: CallContext) -> Answer | None:
        return None if self.reads else self._read_thing(call)

    def change(self, call: CallContext, before: Any, answer: Answer) -> Change | None:
        after = self._read_thing(call) if isinstance(before, Answer) else None
        if after is None or not all(each.ok or each.status in (404, 410) for each in (before, after)):
            return None
        difference = diff(before.data if before.ok else None, after.data if after.ok else None)
        return Change(self.label(call.arguments), difference) if difference else None

    def _expected_diff(self, arguments: Mapping[str, Any], data: Any) -> str:
        if self.operation.method == "DELETE":
            return diff(data, None)
        if not isinstance(data, dict):
            return ""
        fields = self.operation.fields.items()
        new = {
            field.name: arguments[key] for key, field in fields if field.place == "body" and key in arguments
        }
        return diff({name: data[name] for name in new if name in data}, new)

    def _read_thing(self, call: CallContext) -> Answer | None:
        """A GET that the site lists as a write is never sent for this, since it would change something."""
        reader = self._source.api.reader_of(self.operation)
        if self.operation.method == "GET" or reader is None or reader in self._source.listed_as_writes:
            return None
        try:
            arguments = reader.check(self.operation.path_values(call.arguments))
        except ToolError:
            return None  # The read needs more arguments than the path gives.
        return call.send(reader.request(arguments))


def _with_name(title: str, thing: Any) -> str:
    name = next(filter(None, map(thing.get, _NAMING_FIELDS)), "") if isinstance(thing, dict) else ""
    return title if str(name) in title else f"{title} (“{name}”)"
