"""The admin's tools that change something. Each plans all its rows before it touches the first."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from django.contrib.admin import ModelAdmin
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.core.exceptions import ValidationError
from django.utils.translation import gettext, gettext_lazy

from ai.tools.arguments import instead_of
from ai.tools.context import CallContext
from ai.tools.hooks import Answer, Change, PartlyDone, Preview, ToolError
from ai.tools.rows import MOST_ROWS, Row
from ai.tools.sources.admin import cells, describing, foresight, listing, pages, sheets
from ai.tools.sources.admin.editing import Editor, Snapshot, can_be_saved
from ai.tools.sources.admin.pages import Posted, Registered
from ai.tools.sources.admin.reads import ID, TEXT, AdminTool

_IDS = {"type": "array", "items": ID, "minItems": 1}
_VALUES = {"type": "object"}
_MOST_FAULTS = 5


class Add(AdminTool):
    tool_name, words = "admin_add", gettext_lazy("Add to {model}")
    about = "Add a row. `values` has its fields. Give a related row by id, and an inline as a list of rows."
    needs, takes, required, only_reads = {"add"}, {"values": _VALUES}, ["model", "values"], False
    examples = {"Add the book Emma.": {"model": "library.book", "values": {"title": "Emma"}}}

    def preview(self, call: CallContext) -> Preview:
        model = self.model(call)
        editor = Editor(call, model)
        filling = editor.fill(None, call.arguments["values"])
        row = editor.planned(None, filling)
        return Preview(gettext("Add %s") % model.counted(1), rows=[row], undoable=filling.undoable)

    def run(self, call: CallContext, etag: str) -> Answer:
        editor = Editor(call, self.model(call))
        filling = editor.fill(None, call.arguments["values"])
        id, posted = editor.save(None, filling)
        call.progress.rows.append(row := editor.added(id, editor.planned(None, filling)))
        return Answer(
            201, {"id": id, "_label": row.name, "messages": [each["text"] for each in posted.messages]}
        )

    def change(self, call: CallContext, before: Any, answer: Answer) -> Change:
        return Change(gettext("Added %s") % call.progress.rows[0].name, rows=call.progress.rows)


class _OnRows(AdminTool):
    """A tool that takes `ids`."""

    only_reads = False

    def check(self, arguments: Any) -> dict[str, Any]:
        valid = super().check(arguments)
        if len(valid["ids"]) > MOST_ROWS:
            raise ToolError(
                f"One call takes at most {MOST_ROWS} rows, not {len(valid['ids']):,}. Split it up."
            )
        return valid | {"ids": list(dict.fromkeys(valid["ids"]))}

    def without_rows(self, arguments: Mapping[str, Any], places: Sequence[int]) -> dict[str, Any]:
        return {**arguments, "ids": [id for place, id in enumerate(arguments["ids"]) if place not in places]}

    def plan(self, call: CallContext, row_for: Callable[[str], Row]) -> list[Row]:
        """The faults of the first few rows are told together, so that the model can mend them at once."""
        rows, faults = [], []
        for id in call.arguments["ids"]:
            call.progress.next_row()
            try:
                rows.append(row_for(id))
            except ToolError as error:
                faults.append(f"Row {id[:64]}: {error}" if len(call.arguments["ids"]) > 1 else str(error))
            if len(faults) == _MOST_FAULTS:
                break
        if faults:
            raise ToolError(" ".join([*faults, "Nothing was changed."]))
        return rows

    def work_through(self, call: CallContext, do: Callable[[str, Row], Row]) -> Answer:
        """One row's failure does not stop the others."""
        planned = (call.confirmed or self.preview(call)).rows
        for id, row in zip(call.arguments["ids"], planned, strict=True):
            call.progress.next_row()
            try:
                call.progress.rows.append(do(id, row))
            except PartlyDone:
                raise
            except ToolError as error:
                call.progress.rows.append(Row(row.name, row.action, problem=str(error)))
        return self.answer(call)

    def answer(self, call: CallContext, **more: Any) -> Answer:
        rows = dict(zip(call.arguments["ids"], call.progress.rows, strict=True))
        failed = [{"id": id, "error": row.problem} for id, row in rows.items() if row.problem]
        if len(failed) == len(rows):
            raise ToolError(" ".join(dict.fromkeys(each["error"] for each in failed[:_MOST_FAULTS])))
        done = [id for id, row in rows.items() if not row.problem]
        return Answer(200, {"done": done, **({"failed": failed} if failed else {}), **more})

    def of_rows(self, call: CallContext, rows: Sequence[Row]) -> str:
        done = [row for row in rows if not row.problem]
        if len(done) < len(rows):
            return gettext("%(some)s of %(all)s") % {
                "some": len(done),
                "all": self.model(call).counted(len(rows)),
            }
        return rows[0].name if len(rows) == 1 else self.model(call).counted(len(rows))


class ChangeRows(_OnRows):
    tool_name, words = "admin_change", gettext_lazy("Change {model}")
    about = (
        "Set fields of one or many rows. `values` has only the fields to change. In an inline's list, "
        'a row with an "id" is changed, one with "delete": true too is deleted, and others are added.'
    )
    needs, takes, required = {"change"}, {"ids": _IDS, "values": _VALUES}, ["model", "ids", "values"]
    examples = {
        "Mark book 12 as lost.": {"model": "library.book", "ids": ["12"], "values": {"state": "lost"}}
    }

    def check(self, arguments: Any) -> dict[str, Any]:
        valid = super().check(arguments)
        if not valid["values"]:
            raise ToolError("`values` names no field.")
        return valid

    def preview(self, call: CallContext) -> Preview:
        editor, answers = Editor(call, self.model(call)), []

        def row_for(id: str) -> Row:
            filling = editor.fill(id, call.arguments["values"])
            answers.append(filling.undoable)
            return editor.planned(id, filling)

        rows = self.plan(call, row_for)
        return Preview(
            gettext("Change %s") % self.of_rows(call, rows), rows=rows, undoable=foresight.of_all(answers)
        )

    def run(self, call: CallContext, etag: str) -> Answer:
        editor = Editor(call, self.model(call))

        def change(id: str, planned: Row) -> Row:
            filling = editor.fill(id, call.arguments["values"])  # Afresh, since the form sends every field.
            fresh = editor.planned(id, filling)
            if (fresh.fields, fresh.notes) != (planned.fields, planned.notes):
                raise ToolError(gettext("It was changed by someone else meanwhile."))
            if not planned.fields:
                return replace(planned, notes=[gettext("It already had these values.")])
            _, posted = editor.save(id, filling)
            row = editor.changed(id, Snapshot(filling.name, filling.before, []), editor.read_if_shown(id))
            if not (row.fields or row.notes or filling.sets_secret):
                raise ToolError(posted.complaint or gettext("The site saved it, but kept the old values."))
            return row

        return self.work_through(call, change)

    def change(self, call: CallContext, before: Any, answer: Answer) -> Change:
        return Change(gettext("Changed %s") % self.of_rows(call, call.progress.rows), rows=call.progress.rows)


class Delete(_OnRows):
    tool_name, words = "admin_delete", gettext_lazy("Delete {model}")
    about = "Delete rows, and what depends on them."
    needs, takes, required = {"delete"}, {"ids": _IDS}, ["model", "ids"]
    examples = {"Remove book 3.": {"model": "library.book", "ids": ["3"]}}

    def preview(self, call: CallContext) -> Preview:
        editor = Editor(call, self.model(call))

        def row_for(id: str) -> Row:
            row, shown = editor.deletion(id)[0], editor.read_if_shown(id)
            return replace(row, seen={**row.seen, **sheets.seen_in(shown.cells if shown else {})})

        rows = self.plan(call, row_for)
        return Preview(gettext("Delete %s") % self.of_rows(call, rows), rows=rows, undoable=False)

    def run(self, call: CallContext, etag: str) -> Answer:
        model, ids = self.model(call), call.arguments["ids"]
        editor = Editor(call, model)
        call.confirmed = call.confirmed or self.preview(call)
        together = (
            _post_action(call, model, "delete_selected", post=["yes"])
            if _deletes_together(call, model)
            else None
        )

        def delete(id: str, planned: Row) -> Row:
            if together is None and not (
                len(ids) > 1 and editor.is_gone(id)
            ):  # It may have gone with another.
                editor.delete(id)
            elif together and (not together.wrote or (together.complaint and not editor.is_gone(id))):
                raise ToolError(together.complaint or "The admin did not delete it, and gave no reason.")
            return replace(planned, seen={})

        return self.work_through(call, delete)

    def change(self, call: CallContext, before: Any, answer: Answer) -> Change:
        return Change(gettext("Deleted %s") % self.of_rows(call, call.progress.rows), rows=call.progress.rows)


def _deletes_together(call: CallContext, model: Registered) -> bool:
    """The admin has two ways to delete. The list's is taken where the site has put its own code there."""

    def is_own(hook: str) -> bool:
        return getattr(type(model.admin), hook) is not getattr(ModelAdmin, hook)

    if not (is_own("delete_queryset") and model.rights & {"view", "change"}):
        return False
    if len(call.arguments["ids"]) == 1 and is_own("delete_model"):
        return False

    def is_possible(page: listing.Listing, rows: Any) -> bool:
        is_offered = "delete_selected" in model.admin.get_actions(page.visible.request)
        return is_offered and rows.filter(pk__in=call.arguments["ids"]).count() == len(call.arguments["ids"])

    return listing.read(call, model, is_possible)


def _post_action(call: CallContext, model: Registered, name: str, **more: list[str]) -> Posted:
    form = {"action": [name], "index": ["0"], ACTION_CHECKBOX_NAME: call.arguments["ids"], **more}
    return pages.post(call, model.url("changelist"), form)


class Action(_OnRows):
    tool_name, words = "admin_action", gettext_lazy("Run “{action}” on {model}")
    about = "Run one of the actions that a model has, by its exact name. To set a field, use admin_change."
    needs, takes, required = {"act"}, {"action": TEXT, "ids": _IDS}, ["model", "action", "ids"]
    examples = {"Renew book 7.": {"model": "library.book", "action": "renew", "ids": ["7"]}}

    def preview(self, call: CallContext) -> Preview:
        model = self.model(call)
        editor = Editor(call, model)
        title, names = listing.read(call, model, lambda page, rows: _selection(call, page, rows))
        before = call.memory["before"] = dict(_snapshots(call, editor))
        rows = [
            Row(
                name,
                "run",
                ref=editor.ref(id),
                seen=sheets.seen_in(shown.cells if (shown := before[id]) else {}),
            )
            for id, name in names.items()
        ]
        # What it changes may be read-only or elsewhere, so an undo is never certain.
        undoable = None if all(each and can_be_saved(each.cells) for each in before.values()) else False
        text = gettext(
            "The site's own code decides what this action does, so that cannot be shown beforehand."
        )
        if undoable is None:
            text += " " + gettext("An undo restores only those fields of these rows that you can edit.")
        return Preview(f"{title}: {self.of_rows(call, rows)}", text, rows=rows, undoable=undoable)

    def run(self, call: CallContext, etag: str) -> Answer:
        model = self.model(call)
        editor, call.confirmed = Editor(call, model), call.confirmed or self.preview(call)
        posted = _post_action(call, model, call.arguments["action"])
        told = [each["text"] for each in posted.messages]
        if needs := _needs_a_browser(posted, model):
            where = f"It can be run at {model.url('changelist')}"
            if not posted.wrote:
                raise ToolError(f"This action {needs}, so the assistant cannot run it. {where}")
            told.append(
                f"The action changed data, and then {needs}, which the assistant cannot pass on. {where}"
            )
        elif (
            posted.complaint
            and not posted.wrote
            and any(each["level"] == "error" for each in posted.messages)
        ):
            raise ToolError(posted.complaint)
        for (id, after), planned in zip(_snapshots(call, editor), call.confirmed.rows, strict=True):
            before = call.memory["before"][id]
            call.progress.rows.append(
                replace(editor.changed(id, before, after), action="run") if before else planned
            )
        changed = [
            id for id, row in zip(call.arguments["ids"], call.progress.rows, strict=True) if row.fields
        ]
        return Answer(200, {"messages": told, "rows_that_now_differ": changed})

    def change(self, call: CallContext, before: Any, answer: Answer) -> Change:
        title = call.confirmed.title if call.confirmed else ""
        return Change(title, text=" ".join(answer.data["messages"]), rows=call.progress.rows)


def _selection(call: CallContext, page: listing.Listing, rows: Any) -> tuple[str, dict[str, str]]:
    """The action's title and the rows' names. The admin would pass over a wrong id in silence."""
    admin, name = page.model.admin, call.arguments["action"]
    actions = describing.actions_of(admin, page.visible.request)
    if name not in actions:
        advice = "To set a field, call admin_change instead."
        raise ToolError(f"This user has no action {name[:64]!r} here ({instead_of(name, actions)}). {advice}")
    if any(field.required for key, field in admin.action_form.base_fields.items() if key != "action"):
        raise ToolError(
            f"The actions here need more input than rows. Run it at {page.model.url('changelist')}"
        )
    try:
        found = {row.pk: row for row in rows.filter(pk__in=call.arguments["ids"])}
        chosen = {id: found.get(admin.opts.pk.to_python(id)) for id in call.arguments["ids"]}
    except (ValidationError, ValueError):
        raise ToolError(f"These are not ids of {page.model.name}. List its rows to find them.") from None
    if missing := [id[:64] for id, row in chosen.items() if row is None]:
        raise ToolError(
            f"The admin's list has no row with the id {', '.join(missing[:10])}. Nothing was changed."
        )
    return actions[name], {id: cells.plain_text(row) for id, row in chosen.items()}


def _snapshots(call: CallContext, editor: Editor) -> Iterator[tuple[str, Snapshot | None]]:
    for id in call.arguments["ids"]:
        call.progress.next_row()
        yield id, editor.read_if_shown(id)


def _needs_a_browser(posted: Posted, model: Registered) -> str:
    response = posted.response
    if response.status_code in (301, 302, 303):
        target = response["Location"].partition("?")[0]
        is_done = target in (model.url("changelist"), ".", "") or posted.wrote
        return "" if is_done else "needs a page in between"
    is_file = "attachment" in response.get("Content-Disposition", "") or "html" not in response.get(
        "Content-Type", ""
    )
    return "gives a file" if is_file else "needs a page in between"
