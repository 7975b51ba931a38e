"""Which of a model's fields the admin shows one user. Only those may be filtered, ordered or counted by."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

from django.contrib.admin.utils import NotRelationField, flatten_fieldsets, get_fields_from_path
from django.core.exceptions import FieldDoesNotExist
from django.db.models import QuerySet
from django.forms.models import ModelChoiceField, apply_limit_choices_to_to_formfield
from django.http import HttpRequest
from django.utils.functional import cached_property

from ai.tools.arguments import instead_of
from ai.tools.hooks import ToolError
from ai.tools.sources.admin import cells
from ai.tools.sources.admin.sheets import Section, column_name, initial_of

MOST_CHECKED_ROWS = 1000
_SAMPLE = 10
_PAGE_HOOKS = ("get_fields", "get_fieldsets", "get_exclude", "get_form", "has_view_permission")
# Code in these can refuse or alter a row's page in ways that only opening that page would show.
VIEW_HOOKS = ("change_view", "changeform_view", "_changeform_view", "render_change_form", "get_object")


def has_own(admin: Any, *hooks: str) -> bool:
    """The site has put its own code, or a decorator, in one of these methods."""
    classes = [each for each in type(admin).__mro__ if not each.__module__.startswith("django.")]
    return any(
        any(hook in vars(each) for each in classes)
        or not getattr(admin, hook).__module__.startswith("django.")
        for hook in hooks
    )


class Visible:
    """`admin_of(model)` gives another model's ModelAdmin, if the tools may use it for this user."""

    def __init__(
        self, admin: Any, request: HttpRequest, rows: QuerySet[Any], admin_of: Callable[[Any], Any]
    ) -> None:
        self.admin, self.request, self.rows, self.admin_of = admin, request, rows, admin_of
        self.model = admin.model
        shown = (item for item in admin.get_list_display(request) if not self._is_secret(item))
        self.columns = {column_name(item): item for item in shown}
        self._from_pages: set[str] = set()  # Fields that were asked about, and that only a row's page shows.

    @cached_property
    def in_list(self) -> list[str]:
        """The paths of the fields that the list shows for every row, as columns or as filters beside it."""
        filters = [each for each in self.admin.get_list_filter(self.request) if isinstance(each, str)]
        named = [*(item for item in self.columns.values() if isinstance(item, str)), *filters]
        paths = [self.model._meta.pk.name, *named, *filter(None, [self.admin.date_hierarchy])]
        return [path for path in dict.fromkeys(paths) if self._fields_on(path) and not self._is_secret(path)]

    @cached_property
    def on_pages(self) -> list[str]:
        """The fields that the pages of the first rows show."""
        if has_own(self.admin, *VIEW_HOOKS):
            return []
        sample = list(self.rows[: _SAMPLE if self._varies else 1]) or [None]
        return list(dict.fromkeys(name for row in sample for name in self._on_page_of(row)))

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys([*self.in_list, *self.on_pages]))

    def is_shown(self, path: str) -> bool:
        return path in self.in_list or path in self.on_pages

    def field(self, path: str) -> Any:
        """Raises `ToolError` in the same words, whether the field is hidden or does not exist."""
        path = self.model._meta.pk.name if path in ("id", "pk") else path
        if not self.is_shown(path):
            raise ToolError(f"The admin shows no field {path[:64]!r} ({instead_of(path, self.paths)}).")
        if path not in self.in_list:
            self._from_pages.add(path)
        return self._fields_on(path)[-1]

    def offered(self, path: str) -> QuerySet[Any] | None:
        """The only related rows that the pages name in this field, or None if they name any."""
        field = self.field(path)
        if not field.is_relation or path in self.in_list or self._varies or self._is_never_edited(path):
            return None
        declared = deepcopy(self.admin.form.declared_fields.get(path))
        choice = declared or self.admin.formfield_for_dbfield(field, self.request)
        if not isinstance(choice, ModelChoiceField):
            return None
        apply_limit_choices_to_to_formfield(choice)
        rows: Any = choice.queryset
        if not rows.query.has_filters():
            return None
        found: QuerySet[Any] = field.related_model._base_manager.filter(pk__in=rows.order_by().values("pk"))
        return found

    def _is_never_edited(self, name: str) -> bool:
        admin = self.admin
        if not (has_own(admin, "has_change_permission") or admin.has_change_permission(self.request)):
            return True
        is_read_only = name in admin.readonly_fields and not has_own(admin, "get_readonly_fields")
        return is_read_only or not self.field(name).editable

    def related(self, field: Any) -> "Visible | None":
        admin = self.admin_of(field.related_model)
        if not (admin and admin.has_view_or_change_permission(self.request)):
            return None
        return Visible(admin, self.request, admin.get_queryset(self.request), self.admin_of)

    def where_shown(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        """Leaves out the rows whose own pages hide a field that was asked about."""
        if not (self._from_pages and self._varies):
            return rows
        shown = []
        for row in rows.iterator(chunk_size=200):
            shown += [row.pk] if self._from_pages <= set(self._on_page_of(row)) else []
            if len(shown) > MOST_CHECKED_ROWS:
                raise ToolError(
                    f"This admin decides for each row whether to show {min(self._from_pages)}, which can be "
                    f"checked for {MOST_CHECKED_ROWS:,} rows. Add a filter that leaves fewer."
                )
        return rows.filter(pk__in=shown)

    @cached_property
    def _varies(self) -> bool:
        """The site's own code has a say in what a page shows, so two rows' pages may differ."""
        hooks = [
            *_PAGE_HOOKS,
            *([] if self.admin.has_view_permission(self.request) else ["has_change_permission"]),
        ]
        return has_own(self.admin, *hooks) or not self.admin.form.__init__.__module__.startswith("django.")

    def _on_page_of(self, row: Any) -> Iterator[str]:
        admin, request = self.admin, self.request
        if not admin.has_view_or_change_permission(request, row):
            return
        shown = flatten_fieldsets(admin.get_fieldsets(request, row))
        form = admin.get_form(request, row, change=row is not None, fields=shown)(instance=row)
        section = Section(admin, form, shown, [])
        for name in shown:
            field = self._fields_on(name)[-1:] if isinstance(name, str) else ()
            if (
                field
                and not section.is_secret(name)
                and (name not in form.fields or _shows_as_it_is(form, field[0]))
                and not (self._varies and _hides_links(form, name))  # No one queryset holds for all rows.
            ):
                yield name

    def _fields_on(self, path: str) -> list[Any]:
        try:
            return list(get_fields_from_path(self.model, path))
        except (FieldDoesNotExist, NotRelationField):
            return []

    def _is_secret(self, item: Any) -> bool:
        fields = self._fields_on(item) if isinstance(item, str) else []
        return any(
            cells.is_secret(each.model, each.name) or each.model._meta.app_label == "ai" for each in fields
        )


def _hides_links(form: Any, name: str) -> bool:
    is_relation = isinstance(form.fields.get(name), ModelChoiceField)
    return is_relation and cells.of_form_field(form[name], initial_of(form[name])).hides_links


def _shows_as_it_is(form: Any, field: Any) -> bool:
    """A form may hide a field, or show something else under its name, such as a number with stars in it."""
    if form[field.name].is_hidden:
        return False
    if field.is_relation:
        return isinstance(form.fields[field.name], ModelChoiceField)
    is_plain = field.concrete and not form.instance._state.adding
    return not is_plain or bool(form.initial.get(field.name) == field.value_from_object(form.instance))
