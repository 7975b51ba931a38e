"""An API operation as a tool. Its default preview and change come from reading the thing that it acts on."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from django.core.exceptions import ImproperlyConfigured

from ai.tools.context import CallContext
from ai.tools.diffs import diff
from ai.tools.hooks import Answer, Change, Preview, ToolError
from ai.tools.routes import default_language
from ai.tools.schemas import Schema
from ai.tools.search import Topic
from ai.tools.sources.api import rights, topics
from ai.tools.sources.api.documents import read_api
from ai.tools.sources.api.operations import Api, ApiOperation
from ai.tools.things import name_of
from ai.tools.tool import MAX_NAME, NeededRead, Tool
from ai.tools.toolbox import Operation, Toolbox, is_pattern, matches

_CHANGED_SINCE = "It was changed again since then, so this can no longer be undone."


class ApiSource:
    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox
        self._taken: set[ApiOperation] = set()
        self._names: set[str] = set()
        self.faults: list[Exception] = []  # Why some of the site's OpenAPI documents could not be made.
        self.listed_as_writes: set[ApiOperation] = set()

    @cached_property
    def api(self) -> Api:
        """Slow for a large API, so a site whose tools do not need it never pays."""
        with default_language():
            api, self.faults = read_api(self._toolbox.openapi)
        return api

    def tools_for(self, listed: Operation) -> Iterator[Tool]:
        if not is_pattern(listed):
            operation = self.api.find(listed.id)
            yield self._tool(listed, operation, operation.id)
            return
        matching = [operation for operation in self.api.operations if _is_among(operation, listed)]
        if not matching:
            raise ImproperlyConfigured("no operation of the site's API matches it")
        excluded = [each for each in self._toolbox.excluded if isinstance(each, Operation)]
        for operation in matching:
            if operation not in self._taken and not any(_is_among(operation, each) for each in excluded):
                with suppress(ImproperlyConfigured):  # No route serves it, or one of the assistant's own.
                    yield self._tool(listed, operation, self._free_name(operation))

    def _tool(self, listed: Operation, operation: ApiOperation, name: str) -> Tool:
        self._taken.add(operation)  # Even if it fails, so that no pattern offers it without its options.
        tool = ApiTool(listed, operation, self, name)
        self._names.add(tool.name)
        if not tool.reads:
            self.listed_as_writes.add(operation)
        return tool

    def _free_name(self, operation: ApiOperation) -> str:
        """Nobody can give a name to each operation that a pattern takes in."""
        if len(operation.id) <= MAX_NAME and operation.id not in self._names:
            return operation.id
        return f"{operation.id[-MAX_NAME + 7 :]}_{hashlib.sha256(operation.address.encode()).hexdigest()[:6]}"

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


def _is_among(operation: ApiOperation, listed: Operation) -> bool:
    return matches(operation.id, listed.id) or matches(operation.address, listed.id)


class ApiTool(Tool):
    def __init__(self, listed: Operation, operation: ApiOperation, source: ApiSource, name: str) -> None:
        operation.routes  # noqa: B018  # Raises for a route that is missing, or is the assistant's own.
        self.operation, self._source = operation, source
        super().__init__(
            listed, name=name, description=operation.description, reads=operation.method == "GET"
        )

    def whole_schema(self) -> Schema:
        return self.operation.schema

    def common_arguments(self) -> Sequence[str]:
        return topics.common_arguments(self.operation)

    @property
    def topic(self) -> Topic:
        return topics.topic_of(self.operation, self.description)

    @property
    def is_for_everyone(self) -> bool:
        return super().is_for_everyone and not rights.can_be_asked(self.operation)

    def allows(self, call: CallContext) -> bool:
        if not super().allows(call):
            return False
        # With credentials of its own, the site may sign the call in with other rights than the user's.
        if call.registry.toolbox.credentials or not rights.can_be_asked(self.operation):
            return True
        return not rights.is_refused(self.operation, call.user)

    def check(self, arguments: Any) -> dict[str, Any]:
        valid = super().check(self.operation.without_answered(arguments))
        self.operation.own_path(valid)
        return valid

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
    name = name_of(thing)
    return title if name in title else f"{title} (“{name}”)"
