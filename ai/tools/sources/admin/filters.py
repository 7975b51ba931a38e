"""A model's filters, such as `{"due__lt": "2026-02-01"}`, as conditions on the rows that the user sees."""

import datetime
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.contrib.admin import ModelAdmin
from django.core.exceptions import FieldError, ValidationError
from django.db import models
from django.db.models import Q, QuerySet
from django.utils import timezone

from ai.tools.hooks import ToolError
from ai.tools.sources.admin.submitting import MOST_CHOICES, by_value_or_name
from ai.tools.sources.admin.visible import Visible

MOST_VALUES = 500  # In one `__in`.
_MOST_RELATIONS = 3
_ON_TEXT = ("iexact", "contains", "icontains", "startswith", "istartswith", "endswith", "iendswith")
OPERATORS = ("exact", "not", "in", "gt", "gte", "lt", "lte", "range", "isnull", *_ON_TEXT)
DATE_PARTS = ("date", "year", "quarter", "month", "week", "day", "week_day", "hour")


def filtered(visible: Visible, rows: QuerySet[Any], filters: Mapping[str, Any]) -> QuerySet[Any]:
    for lookup, value in filters.items():
        try:
            rows = _filtered(visible, rows, lookup, value)
        except ValidationError as error:
            raise ToolError(f"{lookup}: {' '.join(error.messages)}") from None
        except (FieldError, TypeError, ValueError, OverflowError):
            raise ToolError(
                f"{lookup}: this field cannot be compared like that, or not with that value."
            ) from None
    return rows


def split_date_part(visible: Visible, path: str) -> tuple[str, str]:
    field, _, part = path.rpartition("__")
    return (field, part) if part in DATE_PARTS and visible.is_shown(field) else (path, "")


def _filtered(visible: Visible, rows: QuerySet[Any], lookup: str, value: Any) -> QuerySet[Any]:
    if lookup.count("__") > _MOST_RELATIONS + 2:
        raise ToolError(f"A filter may go through at most {_MOST_RELATIONS} relations.")
    path, _, operator = lookup.rpartition("__")
    path, operator = (path, operator) if path and operator in OPERATORS else (lookup, "exact")
    path, part = split_date_part(visible, path)
    path = (
        path if visible.is_shown(path) else path.removesuffix("__id").removesuffix("__pk").removesuffix("_id")
    )
    head, _, rest = path.partition("__")
    if rest and not visible.is_shown(path):
        condition = _through(visible, head, lookup.partition("__")[2], value)
    else:
        condition = _condition(visible, path, part, operator, value)
    _ask_the_admin(visible, lookup, value)
    # By primary key, since a join across a to-many relation would repeat rows.
    return rows.filter(pk__in=visible.model._base_manager.filter(condition).values("pk"))


def _ask_the_admin(visible: Visible, lookup: str, value: Any) -> None:
    """Django's own rule refuses most relations, since it cannot tell what the user sees there. We can."""
    admin = visible.admin
    has_own_rule = type(admin).lookup_allowed is not ModelAdmin.lookup_allowed
    if has_own_rule and not admin.lookup_allowed(lookup, str(value), visible.request):
        raise ToolError(f"The admin does not allow filtering by {lookup}.")


def _through(visible: Visible, name: str, lookup: str, value: Any) -> Q:
    field = visible.field(name)
    if not field.is_relation:
        raise ToolError(f"{name} takes these endings: {', '.join(f'__{each}' for each in OPERATORS[1:])}.")
    if (related := visible.related(field)) is None:
        raise ToolError(f"The admin shows this user no fields of {name}. Filter by {name} itself.")
    matches = related.where_shown(_filtered(related, related.rows, lookup, value))
    return _among_offered(visible, name, Q(**{f"{name}__in": matches}))


def _among_offered(visible: Visible, path: str, condition: Q) -> Q:
    """A link that the page does not show counts as no link."""
    if (offered := visible.offered(path)) is None:
        return condition
    return Q(pk__in=visible.model._base_manager.filter(condition, **{f"{path}__in": offered}).values("pk"))


def _is_set(visible: Visible, path: str) -> Q:
    return _among_offered(visible, path, Q(**{f"{path}__isnull": False}))


def _is_empty(visible: Visible, path: str) -> Q:
    return Q(**{f"{path}__isnull": True}) if visible.offered(path) is None else ~_is_set(visible, path)


def _condition(visible: Visible, path: str, part: str, operator: str, value: Any) -> Q:
    field = visible.field(path)
    path = "pk" if path == "id" else path
    operator = "in" if isinstance(value, list) and operator == "exact" else operator
    if operator == "isnull":
        return _is_empty(visible, path) if models.BooleanField().to_python(value) else _is_set(visible, path)
    if value is None and operator in ("exact", "iexact"):
        return _is_empty(visible, path)
    is_list = operator in ("in", "range")
    given = (
        value
        if isinstance(value, list)
        else value.split(",")
        if is_list and isinstance(value, str)
        else [value]
    )
    if len(given) > MOST_VALUES or (operator == "range" and len(given) != 2) or not (given or is_list):
        raise ValidationError(f"Give one value, two for a range, or at most {MOST_VALUES} in a list.")
    if not part and operator not in _ON_TEXT:
        given = [_stored(visible, path, field, each) for each in given]
    target = f"{path}__{part}" if part else path
    if operator == "not" and None in given:
        return _is_set(visible, path)
    if operator == "not":
        return ~_among_offered(visible, path, Q(**{f"{target}__in": given}))
    return _among_offered(visible, path, Q(**{f"{target}__{operator}": given if is_list else given[0]}))


def _stored(visible: Visible, path: str, field: Any, given: Any) -> Any:
    """Choices and related rows may be given by name."""
    given = given.get("id") if isinstance(given, dict) and field.is_relation else given
    if given is None:
        return None
    if field.is_relation:
        with suppress(ValidationError):
            return field.target_field.to_python(given)
        offered = visible.offered(path)
        named = field.related_model._base_manager if offered is None else offered
        used = named.filter(pk__in=visible.rows.order_by().values(f"{path}__pk"))
        return by_value_or_name(given, [(row.pk, row) for row in used[:MOST_CHOICES]])
    if field.flatchoices:
        return by_value_or_name(given, list(field.flatchoices))
    is_truth = isinstance(field, models.BooleanField) and isinstance(given, str)
    value = field.to_python(given.capitalize() if is_truth else given)
    is_naive = isinstance(value, datetime.datetime) and timezone.is_naive(value)
    return timezone.make_aware(value) if is_naive and settings.USE_TZ else value
