"""The admin's tools that only read, and what all of its tools share."""

from collections.abc import Mapping
from typing import Any, ClassVar

from django.apps import apps
from django.utils.translation import gettext_lazy as _

from ai.tools.context import CallContext
from ai.tools.hooks import Answer
from ai.tools.schemas import Schema
from ai.tools.sources.admin import describing, listing, sheets
from ai.tools.sources.admin.editing import Editor
from ai.tools.sources.admin.pages import Registered
from ai.tools.tool import Tool
from ai.tools.toolbox import Options

TEXT = {"type": "string"}
ID = {"type": "string", "minLength": 1, "maxLength": 500}
_NARROWING = {"search": TEXT, "filters": {"type": "object"}}


class AdminTool(Tool):
    tool_name: ClassVar[str]
    about: ClassVar[str]
    words: ClassVar[Any]  # Its label.
    needs: ClassVar[set[str]] = {"view", "change"}  # It is offered to a user who has any of these rights.
    takes: ClassVar[Schema] = {}
    required: ClassVar[list[str]] = ["model"]
    examples: ClassVar[dict[str, Any]] = {}
    only_reads: ClassVar[bool] = True

    def __init__(self) -> None:
        options = Options(label=self.words, examples=self.examples, pinned=True)
        super().__init__(options, name=self.tool_name, description=self.about, reads=self.only_reads)

    def whole_schema(self) -> Schema:
        return {"type": "object", "properties": {"model": TEXT, **self.takes}, "required": self.required}

    @property
    def is_for_everyone(self) -> bool:
        return False

    def allows(self, call: CallContext) -> bool:
        return any(
            model.rights & self.needs for model in call.registry.admin_source.models_for(call).values()
        )

    def model(self, call: CallContext) -> Registered:
        return call.registry.admin_source.find(call, call.arguments["model"])

    def label(self, arguments: Mapping[str, Any]) -> str:
        return super().label(
            {**arguments, "model": _in_words(arguments.get("model"), plural="id" not in arguments)}
        )

    def page_of(self, call: CallContext, answer: Answer) -> str:
        ids = [answer.data["id"]] if "id" in answer.data else call.arguments.get("ids", ())
        has_page = len(ids) == 1 and ids[0] and self.tool_name != "admin_delete"
        return self.model(call).url("change", ids[0]) if has_page else self.model(call).url("changelist")


def _in_words(name: Any, *, plural: bool) -> Any:
    try:
        opts = apps.get_model(name.rpartition(":")[2])._meta
    except (LookupError, ValueError, AttributeError):
        return name or _("the models")
    return str(opts.verbose_name_plural if plural else opts.verbose_name)


class Describe(AdminTool):
    tool_name, words = "admin_describe", _("Look at the fields of {model}")
    about = "A model's fields, choices, filters, inlines and actions. With no model, lists the models."
    needs, required = {"view", "add", "change", "delete"}, []

    def run(self, call: CallContext, etag: str) -> Answer:
        if call.arguments.get("model"):
            return Answer(200, describing.described(call, self.model(call)))
        models = call.registry.admin_source.models_for(call).values()
        return Answer(
            200, {"models": {each.name: str(each.admin.opts.verbose_name_plural) for each in models}}
        )

    def page_of(self, call: CallContext, answer: Answer) -> str:
        return ""


class List(AdminTool):
    tool_name, words = "admin_list", _("List {model}")
    about = (
        'List or find rows, with their ids. `filters` is like {"status": "open", "due__lt": "2026-02-01"}, '
        "and also takes __gt, __in, __not, __icontains, __isnull, __year. "
        "`order` is a field, with - for largest first."
    )
    takes = _NARROWING | {
        "order": TEXT,
        "fields": {"type": "array", "items": TEXT, "maxItems": 50},
        "page": {"type": "integer", "minimum": 1},
    }
    examples = {
        "Which books are lost?": {"model": "library.book", "filters": {"state": "lost"}},
        "When is Moby Dick due?": {"model": "library.book", "search": "Moby Dick"},
    }

    def run(self, call: CallContext, etag: str) -> Answer:
        found = listing.read(
            call, self.model(call), lambda page, rows: listing.page_of_rows(page, rows, call.arguments)
        )
        return Answer(200, found)


class Count(AdminTool):
    tool_name, words = "admin_count", _("Count {model}")
    about = "Count rows. `by` counts for each value of a field, and `sum` adds a field up."
    takes = _NARROWING | {"by": TEXT, "sum": TEXT}
    examples = {"How many books are lent?": {"model": "library.book", "filters": {"state": "lent"}}}

    def run(self, call: CallContext, etag: str) -> Answer:
        found = listing.read(
            call, self.model(call), lambda page, rows: listing.counted(page, rows, call.arguments)
        )
        return Answer(200, found)


class Get(AdminTool):
    tool_name, words = "admin_get", _("Read {model} {id}")
    about = "Read one row, with all its fields and inline rows."
    takes, required = {"id": ID}, ["model", "id"]
    examples = {"What does the remark on book 12 say?": {"model": "library.book", "id": "12"}}

    def run(self, call: CallContext, etag: str) -> Answer:
        id = call.arguments["id"]
        row = Editor(call, self.model(call)).read(id)
        return Answer(200, {"_label": row.name, **sheets.for_model(row.cells, row.inlines), "id": id})
