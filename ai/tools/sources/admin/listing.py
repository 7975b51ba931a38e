"""Lists and counts the rows of the admin's list, as its search and filters narrow them."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from django.contrib.admin import FieldListFilter
from django.contrib.admin.views.main import SEARCH_VAR
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Count, F, QuerySet, Sum
from django.http import HttpRequest

from ai.tools.context import CallContext
from ai.tools.hooks import ToolError
from ai.tools.sources.admin import cells, filters, pages
from ai.tools.sources.admin.pages import Registered
from ai.tools.sources.admin.submitting import by_value_or_name
from ai.tools.sources.admin.visible import Visible

T = TypeVar("T")

PAGE_ROWS = 100
MOST_GROUPS = 100
_LONGEST_TEXT = 200
_NUMBERS = models.IntegerField | models.DecimalField | models.FloatField | models.DurationField


class Listing:
    """The admin's list page for one user."""

    def __init__(self, call: CallContext, model: Registered, request: HttpRequest, page: Any) -> None:
        self.page, self.model = page, model  # The admin's ChangeList.
        known = call.registry.admin_source.models_for(call).values()
        admins = {
            each.admin.model: each.admin for each in known if each.admin.admin_site is model.admin.admin_site
        }
        self.visible = Visible(model.admin, request, page.queryset, admins.get)

    def own_filters(self) -> dict[str, Any]:
        """Those of the admin's filters that are not plain fields, by their parameters."""
        specs = self.page.filter_specs
        own = [
            each
            for each in specs
            if not (isinstance(each, FieldListFilter) and self.visible.is_shown(each.field_path))
        ]
        return {name: spec for spec in own for name in spec.expected_parameters() if name}


def read(call: CallContext, model: Registered, work: Callable[[Listing, QuerySet[Any]], T]) -> T:
    """The admin's own view applies the search and its own filters, so with those it is opened twice."""
    search, given = call.arguments.get("search", "").strip(), dict(call.arguments.get("filters") or {})
    query = {SEARCH_VAR: [search]} if search else {}

    def narrow(request: HttpRequest, context: Any) -> list[T]:
        listing = Listing(call, model, request, context["cl"])
        if search and not listing.page.search_fields:  # The admin would ignore it, and give every row.
            raise ToolError(f"This list has no search. Use filters on: {', '.join(listing.visible.paths)}.")
        if own := {name: spec for name, spec in listing.own_filters().items() if name in given}:
            query.update({name: [_parameter(name, spec, given.pop(name))] for name, spec in own.items()})
            return []
        return [work(listing, filters.filtered(listing.visible, listing.page.queryset, given))]

    while not (done := pages.read_page(call, model.url("changelist"), "cl", narrow, query)):
        pass
    return done[0]


def _parameter(name: str, spec: Any, value: Any) -> str:
    """The admin's filters ignore a value that they do not know."""
    if isinstance(spec, FieldListFilter) or not hasattr(spec, "lookup_choices"):
        return str(int(value) if isinstance(value, bool) else value)
    try:
        return str(by_value_or_name(value, list(spec.lookup_choices)))
    except ValidationError as error:
        raise ToolError(f"{name}: {' '.join(error.messages)}") from None


def page_of_rows(listing: Listing, rows: QuerySet[Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    visible, number = listing.visible, arguments.get("page", 1)
    if order := [
        _ordering(listing, name.strip()) for name in arguments.get("order", "").split(",") if name.strip()
    ]:
        rows = rows.order_by(*order, "pk")
    columns = _columns(visible, arguments.get("fields"))
    rows = visible.where_shown(rows)
    count, start = rows.count(), (number - 1) * PAGE_ROWS
    offered = {name: visible.offered(name) for name in columns if name not in visible.columns}
    page = rows[start : start + PAGE_ROWS] if start < count else ()
    shown = [_row(visible, row, columns, offered) for row in page]
    found: dict[str, Any] = {"count": count, "rows": shown}
    return found | {"next_page": number + 1} if start + PAGE_ROWS < count else found


def _columns(visible: Visible, wanted: list[str] | None) -> dict[str, Any]:
    for name in wanted or ():
        if name not in visible.columns:
            visible.field(name)
    chosen = {name: visible.columns.get(name, name) for name in wanted or visible.columns}
    return {name: item for name, item in chosen.items() if name not in ("id", "pk")}


def _ordering(listing: Listing, given: str) -> Any:
    name, visible = given.removeprefix("-"), listing.visible
    item, sortable = visible.columns.get(name), listing.page.sortable_by
    if item and not visible.is_shown(name) and (sortable is None or item in sortable):
        by = listing.page.get_ordering_field(item)  # A column that the site works out may say how it sorts.
        if by and isinstance(by, str):
            return (
                F(by.removeprefix("-")).desc()
                if by.startswith("-") != (given != name)
                else F(by.removeprefix("-")).asc()
            )
        if by:
            return by.desc() if given != name else by.asc()
    if visible.field(name).many_to_many:
        raise ToolError(f"Rows cannot be ordered by {name}, since each has several.")
    if visible.offered(name) is not None:
        raise ToolError(f"Rows cannot be ordered by {name}, since the admin shows only some of its values.")
    return given.replace("id", "pk") if name == "id" else given


def _row(
    visible: Visible, row: Any, columns: Mapping[str, Any], offered: Mapping[str, Any]
) -> dict[str, Any]:
    shown: dict[str, Any] = {"id": str(row.pk)}
    for name, item in columns.items():
        data = cells.of_column(item, row, visible.admin).data
        if data and offered.get(name) is not None:
            data = _only_offered(data, offered[name])
        is_long = isinstance(data, str) and len(data) > _LONGEST_TEXT
        shown[name] = f"{data[:_LONGEST_TEXT]}… (admin_get gives the rest)" if is_long else data
    return shown


def _only_offered(data: Any, offered: QuerySet[Any]) -> Any:
    linked = data if isinstance(data, list) else [data]
    ids = {
        str(pk) for pk in offered.filter(pk__in=[each["id"] for each in linked]).values_list("pk", flat=True)
    }
    kept = [each for each in linked if each["id"] in ids]
    return kept if isinstance(data, list) else next(iter(kept), None)


def counted(listing: Listing, rows: QuerySet[Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    visible, by, added = listing.visible, arguments.get("by"), arguments.get("sum")
    totals: dict[str, Any] = {"_count": Count("pk", distinct=True)}
    if added:
        if not isinstance(visible.field(added), _NUMBERS):
            raise ToolError(f"{added} is not a number.")
        totals["_sum"] = Sum(added)
    path, part = filters.split_date_part(visible, by) if by else ("", "")
    field = visible.field(path) if by else None
    # Afresh by primary key, since the admin's own joins and annotations would be counted too.
    rows = visible.model._base_manager.filter(pk__in=visible.where_shown(rows).order_by().values("pk"))
    found = _totals(rows.aggregate(**totals))
    if field is None or not by:
        return found
    groups = _groups(rows, by, totals, visible.offered(path))
    names = _names(field, [group[by] for group in groups]) if not part else {}
    found["groups"] = [
        {by: names.get(str(group[by])) or cells.of_value("", group[by]).data} | _totals(group)
        for group in groups[:MOST_GROUPS]
    ]
    return found | {"note": f"Only the {MOST_GROUPS} largest groups."} if len(groups) > MOST_GROUPS else found


def _groups(rows: Any, by: str, totals: Mapping[str, Any], offered: QuerySet[Any] | None) -> list[Any]:
    linked = rows if offered is None else rows.filter(**{f"{by}__in": offered})
    groups = list(linked.values(by).annotate(**totals).order_by("-_count", by)[: MOST_GROUPS + 1])
    if offered is not None:  # A link that the page does not show counts as no link.
        rest = rows.exclude(pk__in=linked.values("pk")).aggregate(**totals)
        groups += [{by: None, **rest}] if rest["_count"] else []
    return sorted(groups, key=lambda group: -group["_count"])


def _totals(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name[1:]: cells.of_value("", values[name]).data for name in ("_count", "_sum") if name in values}


def _names(field: Any, keys: list[Any]) -> dict[str, Any]:
    if not field.is_relation:
        return {str(key): cells.of_value("", key, field.flatchoices).data for key in keys}
    target = field.target_field.attname
    rows = field.related_model._base_manager.filter(**{f"{target}__in": keys})
    return {str(getattr(row, target)): cells.of_value("", row).data for row in rows}
