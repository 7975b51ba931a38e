"""Adds, changes and deletes one row through its pages in the admin, and takes such a change back."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from django.http import HttpRequest
from django.utils.translation import gettext as _

from ai.tools import dependents
from ai.tools.context import CallContext
from ai.tools.hooks import ToolError
from ai.tools.rows import Row
from ai.tools.sources.admin import cells, pages, saving, sheets
from ai.tools.sources.admin.filling import Filling
from ai.tools.sources.admin.pages import Missing, Posted, Registered
from ai.tools.sources.admin.sheets import Cells, Sheet

_MOST_NOTES = 50


class Snapshot(NamedTuple):
    name: str
    cells: Cells
    inlines: list[str]


class Editor:
    """Acts on one model's rows as the call's user."""

    def __init__(self, call: CallContext, model: Registered) -> None:
        self.call, self.model = call, model

    def ref(self, id: str) -> str:
        return f"admin:{self.model.name}:{id}"

    def read(self, id: str) -> Snapshot:
        def read(request: HttpRequest, context: Any) -> Snapshot:
            sheet = Sheet(self.model.admin, context)
            return Snapshot(cells.plain_text(sheet.row), sheet.cells(), list(sheet.inlines))

        return pages.read_page(self.call, self.model.url("change", id), "adminform", read)

    def read_if_shown(self, id: str) -> Snapshot | None:
        """A user may be allowed to add or delete a row and not to see it, or a change may hide it."""
        with suppress(ToolError):
            return self.read(id)
        return None

    def fill(self, id: str | None, values: Mapping[str, Any], *, exact: bool = False) -> Filling:
        def fill(request: HttpRequest, context: Any) -> Filling:
            with saving.nothing(self.model.admin.model):
                return Filling(Sheet(self.model.admin, context), request, values, exact=exact)

        return pages.read_page(self.call, self._form_url(id), "adminform", fill)

    def save(self, id: str | None, filling: Filling) -> tuple[str, Posted]:
        """Gives the row's id, which is empty if the site added it in a way that cannot be followed."""
        with saving.exactly(filling.losses) as added:
            posted = pages.post(self.call, self._form_url(id), {**filling.data, "_save": ["Save"]})
        errors = (getattr(posted.response, "context_data", None) or {}).get("errors")
        if errors or not posted.wrote:
            said = " ".join(cells.plain_text(error) for each in errors or () for error in _listed(each))
            raise ToolError(said or posted.complaint or "The admin did not save it, and gave no reason.")
        ours = (str(row.pk) for row in added if isinstance(row, self.model.admin.model))
        return id or next(ours, ""), posted

    def _form_url(self, id: str | None) -> str:
        return self.model.url("add") if id is None else self.model.url("change", id)

    def planned(self, id: str | None, filling: Filling) -> Row:
        fields = sheets.differences(filling.before, filling.after)
        if id is None:
            return Row(_("New %s") % self.model.admin.opts.verbose_name, "add", fields)
        notes, seen = filling.notes if fields else [], sheets.seen_in(filling.before)
        seen |= {"/": (_("Lost with it"), " ".join(notes))} if notes else {}
        return Row(filling.name, "change", fields, notes, ref=self.ref(id), seen=seen)

    def changed(self, id: str, before: Snapshot, after: Snapshot | None) -> Row:
        """The row as it was read back, with what an undo needs."""
        if after is None:
            note = _("The admin no longer shows it to you, so this cannot be undone.")
            return Row(before.name, "change", notes=[note], ref=self.ref(id))
        paths = sheets.changed_paths(before.cells, after.cells)
        restorable = [path for path in paths if _can_restore(path, before.cells, after.cells)]
        back = restorable if can_be_saved(after.cells) else []
        undo = {"old": _raws(before.cells, back), "new": _raws(after.cells, back)}
        if new_rows := [path for path in back if path.endswith("/")]:
            undo["dependents"] = self._dependents(id, new_rows)
        fields, seen = sheets.differences(before.cells, after.cells), sheets.seen_in(after.cells)
        row = Row(before.name, "change", fields, ref=self.ref(id), seen=seen)
        if stay := [
            (before.cells.get(path) or after.cells[path]).label for path in paths if path not in back
        ]:
            row = replace(row, notes=[_("An undo cannot restore: %s.") % ", ".join(dict.fromkeys(stay))])
        return replace(row, undo=self._undo(id, undo)) if back else row

    def added(self, id: str, planned: Row) -> Row:
        after = self.read_if_shown(id) if id else None
        row = (
            replace(planned, name=after.name, fields=sheets.differences({}, after.cells))
            if after
            else planned
        )
        with suppress(ToolError):
            if id and after:
                stored = [path for path, cell in after.cells.items() if cell.is_stored]
                undo = {"new": _raws(after.cells, stored), "takes": self.deletion(id)[1]}
                return replace(row, undo=self._undo(id, undo | {"dependents": self._dependents(id, [""])}))
        return row

    def _dependents(self, id: str, paths: Collection[str]) -> dict[str, list[str]]:
        def read(request: HttpRequest, context: Any) -> dict[str, list[str]]:
            rows = Sheet(self.model.admin, context).instances()
            return {path: sorted(dependents.reached(rows[path])) for path in paths if path in rows}

        return pages.read_page(self.call, self.model.url("change", id), "adminform", read) if paths else {}

    def _refuse_if_depended_on(self, id: str, undo: Mapping[str, Any]) -> None:
        """An undo deletes the rows that were added, and must not reach what has come to them since."""
        known = undo.get("dependents", {})
        has_more = any(set(keys) - set(known[path]) for path, keys in self._dependents(id, known).items())
        if has_more or ("takes" in undo and self.deletion(id)[1] > undo["takes"]):
            raise ToolError(_("Other things have been added to it since, and would be deleted or unlinked."))

    def _undo(self, id: str, what: Mapping[str, Any]) -> dict[str, Any]:
        return {"source": "admin", "model": self.model.name, "id": id, **what}

    def deletion(self, id: str) -> tuple[Row, int]:
        """What the admin's page of confirmation lists, and how many rows that is."""

        def read(request: HttpRequest, context: Any) -> tuple[Row, int]:
            name = cells.plain_text(context["object"])
            if protected := [cells.plain_text(each) for each in context["protected"]]:
                raise ToolError(
                    f"{name} cannot be deleted while these refer to it: {'; '.join(protected[:10])}."
                )
            if lacking := sorted(map(str, context["perms_lacking"])):
                raise ToolError(
                    f"This user does not have permission to delete what goes with it: {', '.join(lacking)}."
                )
            lines = list(_lines(context["deleted_objects"]))[1:]
            notes = lines[:_MOST_NOTES]
            if len(lines) > _MOST_NOTES:
                counts = ", ".join(f"{count} {kind}" for kind, count in context["model_count"])
                notes.append(_("… and more. In all: %s") % counts)
            seen = {"/": (_("Deleted with it"), "; ".join(sorted(lines)))}
            return Row(name, "delete", notes=notes, ref=self.ref(id), seen=seen), len(lines)

        return pages.read_page(self.call, self.model.url("delete", id), "deleted_objects", read)

    def delete(self, id: str) -> None:
        posted = pages.post(self.call, self.model.url("delete", id), {"post": ["yes"]})
        if not posted.wrote or (posted.complaint and not self.is_gone(id)):
            raise ToolError(posted.complaint or "The admin did not delete it, and gave no reason.")

    def is_gone(self, id: str) -> bool:
        try:
            self.read(id)
        except Missing:
            return True
        except ToolError:
            pass
        return False

    def take_back(self, undo: Mapping[str, Any]) -> None:
        """Safe to repeat: a row that is as it was is left alone."""
        id = undo["id"]
        if "old" not in undo:
            self._take_back_addition(id, undo)
            return
        now = self.read(id).cells
        todo = [path for path, old in undo["old"].items() if _raw_at(now, path) != old]
        _refuse_if_changed(now, {path: undo["new"][path] for path in todo})
        if todo:
            self._refuse_if_depended_on(id, undo)
            filling = self.fill(id, _values(undo["old"], todo), exact=True)
            if filling.unlinked:
                raise ToolError(_("It was changed again since then: %s.") % ", ".join(filling.unlinked))
            self.call.progress.begin_write()
            self.save(id, filling)
            after = self.read_if_shown(id)
            if after and any(_raw_at(after.cells, path) != undo["old"][path] for path in todo):
                raise ToolError(_("The site saved it, but not with the old values."))

    def _take_back_addition(self, id: str, undo: Mapping[str, Any]) -> None:
        if self.is_gone(id):
            return
        _refuse_if_changed(self.read(id).cells, undo["new"])
        self._refuse_if_depended_on(id, undo)
        self.call.progress.begin_write()
        self.delete(id)
        if not self.is_gone(id):
            raise ToolError(_("The site took the deletion, but still shows it."))


def _listed(errors: Any) -> list[Any]:
    return [errors] if isinstance(errors, str) else list(errors)


def _lines(nested: Any) -> Iterator[str]:
    for item in nested:
        yield from _lines(item) if isinstance(item, list | tuple) else [cells.plain_text(item)]


def can_be_saved(found: Cells) -> bool:
    """Its form has something to edit, and sending it back would lose no link."""
    editable = [cell for cell in found.values() if cell.is_editable]
    return bool(editable) and not any(cell.hides_links for cell in editable)


def _can_restore(path: str, before: Cells, after: Cells) -> bool:
    inline, id, _field = sheets.split(path)
    if inline and f"{inline}/{id}/" not in before:  # A new row of an inline, which an undo deletes.
        return after[f"{inline}/{id}/"].is_editable
    return path in before and path in after and after[path].is_editable and not before[path].hides_links


def _raw_at(found: Cells, path: str) -> Any:
    return found[path].raw if path in found else None


def _raws(found: Cells, paths: list[str]) -> dict[str, Any]:
    return {path: _raw_at(found, path) for path in paths}


def _refuse_if_changed(now: Cells, expected: Mapping[str, Any]) -> None:
    if changed := [
        now[path].label if path in now else path
        for path, raw in expected.items()
        if _raw_at(now, path) != raw and not (path in now and now[path].is_stamp)
    ]:
        raise ToolError(_("It was changed again since then: %s.") % ", ".join(changed))


def _values(old: Mapping[str, Any], paths: list[str]) -> dict[str, Any]:
    """The `values` of a change that restores these paths."""
    values: dict[str, Any] = {}
    rows: dict[tuple[str, str], dict[str, Any]] = {}
    for inline, id, field in map(sheets.split, paths):
        if not inline:
            values[field] = old[field]
        elif f"{inline}/{id}/" in old:
            rows[inline, id] = {"id": id, "delete": True}
        else:
            rows.setdefault((inline, id), {"id": id})[field] = old[f"{inline}/{id}/{field}"]
    for (inline, _id), row in rows.items():
        values.setdefault(inline, []).append(row)
    return values
