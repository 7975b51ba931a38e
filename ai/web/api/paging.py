"""Cursors. Each is a few whole numbers and ids, so a page costs the same wherever it is."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

from django.db.models import Model, QuerySet

from ai.core.errors import Invalid

M = TypeVar("M", bound=Model)
T = TypeVar("T")


def read_cursor(cursor: str, pattern: str) -> re.Match[str]:
    if found := re.fullmatch(pattern, cursor):
        return found
    raise Invalid("This cursor is not one that a page gave. Ask again without it.")


def before(rows: QuerySet[M], field: str, cursor: str | None) -> QuerySet[M]:
    """Newest first, by a field that counts up."""
    if cursor:
        rows = rows.filter(**{f"{field}__lt": int(read_cursor(cursor, "[0-9]{1,18}")[0])})
    return rows.order_by(f"-{field}")


def take(
    rows: QuerySet[Any, T] | list[T], size: int, cursor_of: Callable[[T], Any]
) -> tuple[list[T], str | None]:
    found = list(rows[: size + 1])
    return found[:size], str(cursor_of(found[size - 1])) if len(found) > size else None
