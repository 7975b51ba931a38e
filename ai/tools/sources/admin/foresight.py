"""Tells beforehand whether the admin will let its user take a change back. None if that is not known."""

from collections.abc import Iterable
from typing import Any

from django.contrib.admin.utils import flatten_fieldsets
from django.core.exceptions import EmptyResultSet
from django.db import connections
from django.http import HttpRequest

from ai.tools.sources.admin import cells, sheets
from ai.tools.sources.admin.sheets import Cells, Section, Sheet
from ai.tools.sources.admin.visible import VIEW_HOOKS, has_own

_DELETION_HOOKS = ("has_view_permission", "has_delete_permission", "delete_view", "get_deleted_objects")


def of_all(answers: Iterable[bool | None]) -> bool | None:
    given = set(answers)
    return False if False in given else None if None in given else True


def of_addition(admin: Any, request: HttpRequest) -> bool | None:
    """The site's rules for a row cannot be asked about one that does not exist yet."""
    if not (admin.has_delete_permission(request) and admin.has_view_or_change_permission(request)):
        return False
    has_rules = (
        has_own(admin, *VIEW_HOOKS, *_DELETION_HOOKS) or admin.get_queryset(request).query.has_filters()
    )
    return None if has_rules else True


def of_change(sheet: Sheet, request: HttpRequest, before: Cells, after: Cells) -> bool | None:
    """Validating has set the new values on the sheet's row, so the admin is asked about that."""
    admin, paths = sheet.main.admin, sheets.changed_paths(before, after)
    if not admin.has_change_permission(request, sheet.row):
        return False
    own = {path: before.get(path) for path in paths if not sheets.split(path)[0]}
    of_inlines = [path for path in paths if path not in own]
    if not (_takes_again(sheet, request, own) and _inlines_stay_open(sheet, request, of_inlines, before)):
        return False
    return None if has_own(admin, *VIEW_HOOKS) or _may_leave_the_list(sheet, request, paths) else True


def _takes_again(sheet: Sheet, request: HttpRequest, old: dict[str, cells.Cell | None]) -> bool:
    admin, row = sheet.main.admin, sheet.row
    shown = flatten_fieldsets(admin.get_fieldsets(request, row))
    form = admin.get_form(request, row, change=True, fields=shown)(instance=row)
    editable = Section(admin, form, shown, list(admin.get_readonly_fields(request, row))).editable
    return all(name in editable and _takes(form[name], cell) for name, cell in old.items())


def _takes(bound: Any, old: cells.Cell | None) -> bool:
    if old is None or bound.field.disabled:
        return False
    if old.raw in (None, "", []):
        return not bound.field.required
    choices = {str(key) for key, _name in cells.flat_choices(bound.field)}
    if choices:
        return set(map(str, old.raw if isinstance(old.raw, list) else [old.raw])) <= choices
    return not cells.of_form_field(bound, old.raw).hides_links


def _inlines_stay_open(sheet: Sheet, request: HttpRequest, paths: list[str], before: Cells) -> bool:
    row = sheet.row
    kinds = {type(each) for each in sheet.main.admin.get_inline_instances(request, row)} if paths else ()
    for name, id, field in map(sheets.split, paths):
        admin = sheet.inlines[name].page.opts
        if f"{name}/{id}/" not in before:
            is_open = sheet.inlines[name].may_delete and admin.has_delete_permission(request, row)
        else:
            is_editable = field and field not in admin.get_readonly_fields(request, row)
            is_open = is_editable and admin.has_change_permission(request, row)
        if not (is_open and type(admin) in kinds):
            return False
    return True


def _may_leave_the_list(sheet: Sheet, request: HttpRequest, paths: list[str]) -> bool:
    """Only the database could tell, once it is saved, if a queryset's conditions name what has changed."""
    admin, touched = sheet.main.admin, set[str]()
    for name, field in {sheets.split(path)[::2] for path in paths}:
        inline = sheet.inlines[name].page.opts if name else None
        if inline and _selects_by(inline.get_queryset(request), _names_in_sql(inline, field)):
            return True
        touched |= {inline.opts.db_table} if inline else _names_in_sql(admin, field)
    return _selects_by(admin.get_queryset(request), touched)


def _names_in_sql(admin: Any, name: str) -> set[str]:
    columns = {field.column for field in admin.opts.concrete_fields if field.name == name and field.column}
    links = (field for field in admin.opts.many_to_many if field.name == name)
    return columns | {field.remote_field.through._meta.db_table for field in links}


def _selects_by(rows: Any, names: set[str]) -> bool:
    if not rows.query.has_filters():
        return False
    try:
        sql = str(rows.order_by().values("pk").query)
    except EmptyResultSet:  # It shows no row, whatever its values.
        return True
    return any(connections[rows.db].ops.quote_name(name) in sql for name in names)
