"""A row's page in the admin: what it shows of the row and of its inlines."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from django import forms
from django.contrib.admin.utils import flatten_fieldsets
from django.contrib.auth.forms import ReadOnlyPasswordHashField
from django.utils.text import capfirst

from ai.tools.rows import FieldChange
from ai.tools.sources.admin import cells
from ai.tools.sources.admin.cells import Cell

# By path: `status` for a field, `line_set/7/` for an inline's row, and `line_set/7/quantity` for its field.
Cells = Mapping[str, Cell]


@dataclass(frozen=True)
class Section:
    """One of a page's forms: the row's own, or that of an inline's row."""

    admin: Any
    form: Any
    shown: list[Any]  # Names, or functions.
    read_only: list[Any]

    @property
    def editable(self) -> list[str]:
        names = (name for name in self.shown if name in self.form.fields and name not in self.read_only)
        return [name for name in names if not self.form[name].is_hidden]

    def is_secret(self, name: Any) -> bool:
        field = self.form.fields.get(name)
        is_masked = field and isinstance(field.widget, forms.PasswordInput)
        is_stored = isinstance(name, str) and cells.is_secret(self.admin.model, name)
        return bool(is_masked or is_stored or isinstance(field, ReadOnlyPasswordHashField))

    def cells(self) -> Iterator[tuple[str, Cell]]:
        editable = self.editable
        for item in self.shown:
            if self.is_secret(item) or (item in self.form.fields and self.form[item].is_hidden):
                continue
            if item in editable:
                yield item, cells.of_form_field(self.form[item], initial_of(self.form[item]))
            elif item in self.read_only and item not in self.form.declared_fields.keys() - self._stored:
                yield column_name(item), cells.of_column(item, self.form.instance, self.admin)

    @property
    def _stored(self) -> set[str]:
        return {field.name for field in self.admin.opts.get_fields()}


@dataclass(frozen=True)
class Inline:
    page: Any  # The admin's InlineAdminFormSet.

    @property
    def name(self) -> str:
        return str(self.page.formset.prefix)

    @property
    def title(self) -> str:
        return str(capfirst(self.page.opts.verbose_name))

    @property
    def is_shown(self) -> bool:
        may_see = (
            self.page.has_view_permission or self.page.has_change_permission or self.page.has_add_permission
        )
        return bool(may_see and self.page.opts.opts.app_label != "ai")

    @property
    def may_delete(self) -> bool:
        return bool(self.page.has_delete_permission and self.page.formset.can_delete)

    @property
    def rows(self) -> dict[str, Section]:
        page = self.page
        return {
            str(form.instance.pk): self._section(form, page.has_change_permission)
            for form in page.formset.initial_forms
        }

    def new_row(self) -> Section:
        return self._section(self.page.formset.empty_form, self.page.has_add_permission)

    def _section(self, form: Any, is_editable: bool) -> Section:
        shown = flatten_fieldsets(self.page.fieldsets)
        return Section(self.page.opts, form, shown, self.page.readonly_fields if is_editable else shown)


class Sheet:
    def __init__(self, admin: Any, context: Mapping[str, Any]) -> None:
        page = context["adminform"]
        self.main = Section(admin, page.form, flatten_fieldsets(page.fieldsets), list(page.readonly_fields))
        self.row = context["original"]  # None on the page for adding.
        self.may_save = bool(self.row is None or context["has_change_permission"])
        self.all_inlines = [Inline(each) for each in context["inline_admin_formsets"]]
        self.inlines = {inline.name: inline for inline in self.all_inlines if inline.is_shown}
        self.prepopulated = page.prepopulated_fields

    def cells(self) -> dict[str, Cell]:
        found = dict(self.main.cells())
        for inline in self.inlines.values():
            for id, section in inline.rows.items():
                name = cells.plain_text(section.form.instance)
                found[f"{inline.name}/{id}/"] = Cell(
                    inline.title, name, name, raw=True, is_editable=inline.may_delete
                )
                found |= inline_cells(inline, id, name, dict(section.cells()))
        return found

    def instances(self) -> dict[str, Any]:
        """By path. That of the page's own row is empty."""
        return {"": self.row} | {
            f"{inline.name}/{id}/": section.form.instance
            for inline in self.inlines.values()
            for id, section in inline.rows.items()
        }


def inline_cells(inline: Inline, id: str, name: str, own: Cells) -> dict[str, Cell]:
    where = f"{inline.title} “{name}”" if name else inline.title
    return {
        f"{inline.name}/{id}/{key}": cell._replace(label=f"{where}: {cell.label}")
        for key, cell in own.items()
    }


def split(path: str) -> tuple[str, str, str]:
    """The inline, its row's id and the field. The first two are empty for a field of the row itself."""
    inline, _, rest = path.partition("/")
    id, _, field = rest.rpartition("/")
    return (inline, id, field) if rest else ("", "", path)


def initial_of(bound: Any) -> Any:
    """Django's own drops microseconds."""
    value = bound.form.initial.get(bound.name, bound.field.initial)
    return bound.initial if callable(value) else value


def column_name(item: Any) -> str:
    name = item if isinstance(item, str) else getattr(item, "__name__", "column").strip("<>")
    return "_label" if name == "__str__" else name


def for_model(found: Cells, inlines: list[str]) -> dict[str, Any]:
    data: dict[str, Any] = {}
    rows: dict[str, dict[str, dict[str, Any]]] = {name: {} for name in inlines}
    for path, cell in found.items():
        inline, id, field = split(path)
        if not inline:
            data[field] = cell.data
        elif field:
            rows[inline].setdefault(id, {"id": id})[field] = cell.data
    return data | {name: list(each.values()) for name, each in rows.items()}


def seen_in(found: Cells) -> dict[str, tuple[str, str]]:
    return {
        path: (cell.label, cell.text) for path, cell in found.items() if cell.is_stored and split(path)[2]
    }


def changed_paths(before: Cells, after: Cells) -> list[str]:
    """Of an inline's row that is gone, only the row itself, and not each of its fields."""
    return [
        path
        for path, cell in {**before, **after}.items()
        if cell.is_stored
        and (
            before[path].raw != after[path].raw if path in before and path in after else _is_news(path, after)
        )
    ]


def _is_news(path: str, after: Cells) -> bool:
    inline, _, field = split(path)
    return path in after or bool(inline and not field)


def differences(before: Cells, after: Cells) -> list[FieldChange]:
    changes = []
    for path in changed_paths(before, after):
        old, new = before.get(path), after.get(path)
        if old and new and old.hides_links and old.text == new.text:
            continue  # Only links that have no name here differ.
        if old or (new and new.text and split(path)[2]):
            changes.append(
                FieldChange((old or after[path]).label, old.text if old else None, new.text if new else None)
            )
    return changes
