"""An API operation as a tool. Its default preview and change come from reading the thing that it acts on."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.utils.translation import gettext as _

from ai.tools.context import CallContext
from ai.tools.hooks import Answer, Change, Preview, ToolError
from ai.tools.routes import default_language
from ai.tools.rows import MOST_ROWS, Row
from ai.tools.schemas import BODY, Schema
from ai.tools.search import Topic
from ai.tools.sources.api import rights, topics, touching, undoing, wording
from ai.tools.sources.api.changes import Changes
from ai.tools.sources.api.documents import read_api
from ai.tools.sources.api.inserts import Inserts
from ai.tools.sources.api.operations import Api, ApiOperation
from ai.tools.tool import MAX_NAME, NeededRead, Tool, arguments_in_words
from ai.tools.toolbox import Operation, Toolbox, is_pattern, matches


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
        undoing.run_steps(call, self.api, steps)

    def take_back(self, call: CallContext, undo: Mapping[str, Any]) -> None:
        undoing.take_back(call, self.api, undo)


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
        return super().allows(call) and not rights.is_refused(self.operation, call)

    def check(self, arguments: Any) -> dict[str, Any]:
        count = len(touching.items_of(arguments) or ()) if isinstance(arguments, Mapping) else 0
        if count > MOST_ROWS and self._source.api.item_of(self.operation) and not self.options.preview:
            raise ToolError(f"One call takes at most {MOST_ROWS} rows, not {count:,}. Split it up.")
        valid = super().check(self.operation.without_answered(arguments))
        self.operation.own_path(valid)
        return valid

    def run(self, call: CallContext, etag: str) -> Answer:
        request = self.operation.request(call.arguments, etag)
        if self.reads or request.method not in ("POST", "PUT"):
            return call.send(request)
        inserts = call.memory[Inserts] = Inserts(call.user)
        with inserts.watching():
            return call.send(request)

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

    def in_words(self) -> str:
        made = "" if self.options.name else wording.operation_in_words(self._source.api, self.operation)
        return made or super().in_words()

    def without_rows(self, arguments: Mapping[str, Any], places: Sequence[int]) -> dict[str, Any]:
        return {
            **arguments,
            BODY: [item for place, item in enumerate(arguments[BODY]) if place not in places],
        }

    def preview(self, call: CallContext) -> Preview:
        changes = Changes(call, self._source.api, self.operation)
        if not (rows := changes.planned()):
            plain = super().preview(call)
            unknown = _("The site does not say beforehand what this will change.")
            return replace(plain, text=f"{unknown}\n{plain.text}".strip())
        first = changes.things[0]
        # An ETag belongs to one address.
        is_here = first.before and first.reader.path == self.operation.path
        return Preview(
            self._title(call, rows),
            self._beyond_the_rows(call, first),
            etag=undoing.strong_etag(first.before) if first.before and is_here else "",
            rows=rows,
            undoable=changes.are_undoable(),
        )

    def _beyond_the_rows(self, call: CallContext, first: touching.Touched) -> str:
        fields = self.operation.fields
        unshown = {
            name: value
            for name, value in call.arguments.items()
            if name in fields and name not in first.address and fields[name].place != "body"
            if name != BODY or (first.action == "run" and not first.values)
        }
        warnings = {
            "run": _("The site's own code decides what this does, so that cannot be shown beforehand."),
            "delete": _("The site may delete what depends on it, too."),
        }
        return "\n".join(filter(None, [warnings.get(first.action), arguments_in_words(unshown)]))

    def _title(self, call: CallContext, rows: Sequence[Row]) -> str:
        done = sum(not row.problem for row in rows)
        if len(rows) > 1:
            count = (
                len(rows)
                if done == len(rows)
                else _("%(some)s of %(all)s") % {"some": done, "all": len(rows)}
            )
            return f"{self.label(call.arguments)} ({count})"
        if not self.options.label:
            return f"{self.in_words()}: {rows[0].name}" if rows[0].ref else self.in_words()
        title = self.label(call.arguments)
        return title if rows[0].name in title or not rows[0].ref else f"{title} (“{rows[0].name}”)"

    def is_undoable(self, call: CallContext) -> bool:
        return Changes(call, self._source.api, self.operation).are_undoable()

    def before(self, call: CallContext) -> Changes | None:
        return None if self.reads else Changes(call, self._source.api, self.operation)

    def change(self, call: CallContext, before: Changes | None, answer: Answer) -> Change | None:
        # A refusal of one thing means that nothing happened. A bulk call may have got halfway.
        if not (before and before.things and (answer.ok or answer.status >= 500 or len(before.things) > 1)):
            return None
        rows = before.done(answer)
        has_changed = any(
            not row.problem and (row.fields or (row.action in ("add", "delete") and not row.notes))
            for row in rows
        )
        if has_changed or (answer.ok and any(row.problem for row in rows)):
            return Change(self._title(call, rows), rows=rows)
        return None
