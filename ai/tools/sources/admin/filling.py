"""Fills a row's page in with new values, and validates it as the admin will, without saving anything."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import copy
from typing import Any, NamedTuple

from django.conf import settings
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.http import HttpRequest, QueryDict
from django.utils.datastructures import MultiValueDict
from django.utils.text import slugify
from django.utils.translation import gettext as _

from ai.tools import dependents
from ai.tools.arguments import instead_of
from ai.tools.hooks import ToolError
from ai.tools.sources.admin import cells, foresight, submitting
from ai.tools.sources.admin.cells import Cell
from ai.tools.sources.admin.saving import Loss
from ai.tools.sources.admin.sheets import Inline, Section, Sheet, initial_of, inline_cells

MOST_NEW_INLINE_ROWS = 100


class _Entry(NamedTuple):
    """One form of the page, and what is typed into it."""

    section: Section
    prefix: str
    values: Mapping[str, Any]
    inline: Inline | None = None
    id: str = ""  # Of an inline's row that exists.
    is_deleted: bool = False

    def path(self, field: str) -> str:
        return f"{self.inline.name}/{self.id}/{field}" if self.inline else field


class Filling:
    """Raises `ToolError` with the form's errors. With `exact`, the values are cells' `raw` ones."""

    def __init__(self, sheet: Sheet, request: HttpRequest, values: Mapping[str, Any], *, exact: bool) -> None:
        if not sheet.may_save:
            raise ToolError("This user does not have permission to change it.")
        self._sheet, self._exact = sheet, exact
        self.name = cells.plain_text(sheet.row) if sheet.row else ""
        self.before = sheet.cells() if sheet.row else {}
        self.after = dict(self.before)  # As far as the form can tell.
        self.data: dict[str, list[str]] = {}
        self.losses: dict[tuple[type, Any], list[Loss]] = {}
        self.sets_secret = False
        own = {name: value for name, value in values.items() if name not in sheet.inlines}
        entries = [_Entry(sheet.main, "", self._prepopulated(own))]
        for inline in sheet.all_inlines:
            entries += self._inline_entries(inline, values.get(inline.name) if inline.is_shown else None)
        for entry in entries:
            self._type(entry)
        most = settings.DATA_UPLOAD_MAX_NUMBER_FIELDS
        if most is not None and sum(map(len, self.data.values())) >= most:  # The button is one more.
            raise ToolError("Its page has more inputs than the site's DATA_UPLOAD_MAX_NUMBER_FIELDS allows.")
        # The fields that lose links, since the form sends back only those that it offers.
        self.unlinked = [cell.label for cell in self.before.values() if cell.hides_links and cell.is_editable]
        self.notes = list(self._unseen_losses(entries))
        self._validate(request, entries)
        self.undoable = self._undoable(request)

    def _unseen_losses(self, entries: list[_Entry]) -> Iterator[str]:
        for label in self.unlinked:
            yield _("%s: saving also removes links that the form does not show.") % label
        for entry in (entry for entry in entries if entry.is_deleted):
            if taken := dependents.counted(entry.section.form.instance):
                words = {"row": self.before[entry.path("")].text, "others": ", ".join(taken)}
                yield _("Deleted with “%(row)s”: %(others)s.") % words

    def _undoable(self, request: HttpRequest) -> bool | None:
        if self._sheet.row is None:
            return foresight.of_addition(self._sheet.main.admin, request)
        if self.sets_secret or self.unlinked or not self.before.keys() <= self.after.keys():
            return False
        return foresight.of_change(self._sheet, request, self.before, self.after)

    def _prepopulated(self, values: dict[str, Any]) -> dict[str, Any]:
        """A script does this in the browser."""
        for each in self._sheet.prepopulated if self._sheet.row is None else ():
            words = " ".join(str(values.get(source.name, "")) for source in each["dependencies"])
            values.setdefault(
                each["field"].name, slugify(words)[: getattr(each["field"].field, "max_length", None)]
            )
        return values

    def _inline_entries(self, inline: Inline, given: Any) -> Iterator[_Entry]:
        given = [given] if isinstance(given, dict) else given or []
        if not isinstance(given, list) or not all(isinstance(row, dict) for row in given):
            raise ToolError(
                f'{inline.name}: give a list of rows. One with an "id" is changed, and others are added.'
            )
        existing = inline.rows
        edits = {str(row["id"]): row for row in given if row.get("id") not in (None, "")}
        added = [row for row in given if row.get("id") in (None, "")]
        _check_inline(inline, edits, added)
        counts = {"INITIAL_FORMS": len(existing), "TOTAL_FORMS": len(existing) + len(added)}
        self.data |= {f"{inline.name}-{name}": [str(count)] for name, count in counts.items()}
        for id, section in existing.items():
            edit = edits.get(id, {})
            yield _Entry(
                section, section.form.prefix, _fields_in(edit), inline, id, edit.get("delete") is True
            )
        for place, row in enumerate(added, len(existing)):
            yield _Entry(inline.new_row(), f"{inline.name}-{place}", _fields_in(row), inline)

    def _type(self, entry: _Entry) -> None:
        section, form = entry.section, entry.section.form
        self._check_names(entry)
        for bound in form:
            name = f"{entry.prefix}-{bound.name}" if entry.prefix else bound.name
            if bound.name in entry.values:
                self.data |= (typed := _typed_into(bound, name, entry.values[bound.name]))
                if _is_key(form.instance, bound.name) and typed != submitting.submitted(
                    bound, name, bound.value()
                ):
                    raise ToolError(
                        f"{bound.name} is this row's key. With another, the admin would save a copy."
                    )
            elif bound.name in section.shown or bound.is_hidden:
                value = submitting.untouched_value(bound, self.before.get(entry.path(bound.name)))
                self.data |= submitting.submitted(bound, name, value)
            if bound.field.show_hidden_initial:  # By this the form knows whether a default was changed.
                self.data |= submitting.submitted(bound, f"initial-{name}", bound.value())
        if entry.is_deleted:
            self.data[f"{entry.prefix}-DELETE"] = ["on"]

    def _check_names(self, entry: _Entry) -> None:
        section = entry.section
        editable = [name for name in section.editable if not section.form.fields[name].disabled]
        editable = [name for name in editable if not cells.is_secret(section.admin.model, name)]
        for name in entry.values:
            if name in section.shown and name not in editable:
                raise ToolError(f"{name} is read-only here.")
            if name not in editable:
                others = [*editable, *(() if entry.inline else self._sheet.inlines)]
                raise ToolError(f"There is no field {name[:64]!r} here ({instead_of(name, others)}).")
            self.sets_secret |= section.is_secret(name)

    def _validate(self, request: HttpRequest, entries: list[_Entry]) -> None:
        main, formsets = _bound_forms(self._sheet, _posting(request, self.data))
        # As in the admin, inlines that cannot be edited are not validated.
        names = {inline.name for inline in self._sheet.all_inlines if _is_open(inline, entries)}
        formsets = [formset for formset in formsets if formset.prefix in names]
        bound = {form.prefix: form for formset in formsets for form in formset.forms} | {"": main}
        checked = [(entry, bound[entry.prefix]) for entry in entries if _is_validated(entry)]
        for entry, form in checked:  # Validating sets the new values on the rows, so this comes first.
            self._note_losses(entry, form)
        errors = [error for entry, form in checked if not entry.is_deleted for error in _errors(entry, form)]
        errors += [
            f"{formset.prefix}: {error}" for formset in formsets for error in formset.non_form_errors()
        ]
        if errors:
            raise ToolError(" ".join(errors[:10]))
        for place, (entry, form) in enumerate(checked):
            self._note_result(entry, form, place)

    def _note_losses(self, entry: _Entry, form: Any) -> None:
        row = entry.section.form.instance
        for field in () if row._state.adding else row._meta.concrete_fields:
            is_typed = field.name in entry.values
            if field.name not in form.fields or field.is_relation or (is_typed and not self._exact):
                continue
            bound = form[field.name]
            with suppress(ValidationError, TypeError):
                exact = field.to_python(entry.values[field.name]) if is_typed else getattr(row, field.attname)
                echoed = bound.field.clean(bound.initial if bound.field.disabled else bound.data)
                if echoed != exact:
                    self.losses.setdefault((type(row), row.pk), []).append(Loss(field.attname, echoed, exact))

    def _note_result(self, entry: _Entry, form: Any, place: int) -> None:
        section, row = entry.section, entry.section.form.instance
        if entry.is_deleted and entry.inline:
            del self.after[entry.path("")]
            return
        echoes = {loss.attribute: loss.echoed for loss in self.losses.get((type(row), row.pk), ())}
        own: dict[str, Cell] = {}
        for name in (name for name in section.editable if name in form.cleaned_data):
            value = form.cleaned_data[name]
            if section.is_secret(name) and name in entry.values:
                own[name] = Cell(str(form[name].label), cells.HIDDEN, cells.HIDDEN, cells.HIDDEN)
            elif not section.is_secret(name) and (name in entry.values or echoes.get(name, ...) != value):
                own[name] = cells.of_form_field(form[name], value)
                if name not in entry.values and not (own[name].text or initial_of(form[name])):
                    del own[name]  # It was empty, and is empty in another way.
        self.after |= inline_cells(entry.inline, entry.id or f"new {place}", "", own) if entry.inline else own


def _fields_in(row: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in row.items() if name not in ("id", "delete")}


def _check_inline(inline: Inline, edits: Mapping[str, Mapping[str, Any]], added: list[Any]) -> None:
    page, formset = inline.page, inline.page.formset
    if unknown := edits.keys() - inline.rows.keys():
        raise ToolError(f"{inline.name} has no row with the id {min(unknown)[:64]!r}.")
    deleted = [row for row in edits.values() if row.get("delete") is True]
    if deleted and not inline.may_delete:
        raise ToolError(f"This user does not have permission to delete rows of {inline.name}.")
    if added and not page.has_add_permission:
        raise ToolError(f"This user does not have permission to add rows to {inline.name}.")
    most = min(MOST_NEW_INLINE_ROWS, max(0, formset.max_num - len(inline.rows) + len(deleted)))
    if len(added) > most:
        raise ToolError(f"{inline.name} takes at most {most} new rows here.")


def _is_open(inline: Inline, entries: list[_Entry]) -> bool:
    return inline.page.has_change_permission or any(
        each.inline is inline and _is_validated(each) for each in entries
    )


def _is_validated(entry: _Entry) -> bool:
    return not (entry.inline and entry.id) or entry.is_deleted or entry.inline.page.has_change_permission


def _typed_into(bound: Any, name: str, given: Any) -> dict[str, list[str]]:
    try:
        value = submitting.widget_value(bound.field, given)
        if getattr(bound.field.widget, "render_value", True) is False:  # A password's input is always empty.
            return {name: [str(value or "")]}
        return submitting.submitted(bound, name, value)
    except ValidationError as error:
        raise ToolError(f"{bound.name}: {' '.join(error.messages)}") from None
    except (TypeError, ValueError, AttributeError):  # A widget of the site's own expects an object.
        raise ToolError(
            f"{bound.name}: its input does not take this value. Give a list of its parts."
        ) from None


def _is_key(row: Any, name: str) -> bool:
    keys = [*row._meta.pk_fields, *(field for field in row._meta.fields if field.primary_key)]
    return not row._state.adding and any(field.name == name for field in keys)


def _posting(request: HttpRequest, data: Mapping[str, list[str]]) -> Any:
    """The request as it will be when the form is sent."""
    posting: Any = copy(request)
    posting.method, posting.POST, posting._files = "POST", QueryDict(mutable=True), MultiValueDict()
    for name, values in data.items():
        posting.POST.setlist(name, values)
    return posting


def _bound_forms(sheet: Sheet, request: HttpRequest) -> tuple[Any, list[Any]]:
    """Made by the admin as its view makes them, since a site may give them more, such as the request."""
    admin, row = sheet.main.admin, sheet.row
    make = admin.get_form(request, row, change=row is not None, fields=sheet.main.shown)
    form = make(request.POST, request.FILES, instance=row)
    return form, admin._create_formsets(request, form.instance, change=row is not None)[0]


def _errors(entry: _Entry, form: Any) -> Iterator[str]:
    where = f"{entry.inline.name} {entry.id or '(new row)'}, " if entry.inline else ""
    for name, messages in form.errors.items():
        said = " ".join(map(cells.plain_text, messages))
        if name == NON_FIELD_ERRORS:
            yield f"{where}{said}"
        elif name in entry.values or form.instance._state.adding:
            yield f"{where}{name}: {said}"
        else:
            yield f"{where}{name}, which was not to be changed, is not accepted as it is: {said}"
