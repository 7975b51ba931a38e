"""The simplest queries, with their SQL made once.

A turn makes two dozen such queries, and the ORM takes longer to write each than the database to run it.
With the ORM in this module's place, a plain turn measured 28% more CPU time, and a streamed piece 30% more.
It uses parts of Django that are not documented, so tests/turns/test_prepared_queries.py compares it with
the ORM. Conditions are equalities, values go through their fields' conversions, and no signal is sent.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Model
from django.db.models.functions import Now

M = TypeVar("M", bound=Model)

_MOST_PARAMETERS = 999  # The least that SQLite allows.
_NOW = {"sqlite": "STRFTIME('%%Y-%%m-%%d %%H:%%M:%%f', 'NOW')", "postgresql": "STATEMENT_TIMESTAMP()"}


def select(model: type[M], *, lock: bool = False, **equal: Any) -> list[M]:
    """In no particular order. `lock` holds the rows until the transaction ends."""
    db = connections[DEFAULT_DB_ALIAS]
    sql, names, converters = _reading(model)
    where, values = _where(db, model, equal)
    locking = " FOR NO KEY UPDATE" if lock and db.features.has_select_for_no_key_update else ""
    with db.cursor() as cursor:
        cursor.execute(sql + where + locking, values)
        rows = [list(row) for row in cursor.fetchall()]
    for row in rows:
        for place, column, convert in converters:
            row[place] = convert(row[place], column, db)
    return [model.from_db(DEFAULT_DB_ALIAS, names, row) for row in rows]


def first(model: type[M], *, lock: bool = False, **equal: Any) -> M | None:
    """For conditions that at most one row meets."""
    return next(iter(select(model, lock=lock, **equal)), None)


def count(model: type[Model], **equal: Any) -> int:
    db = connections[DEFAULT_DB_ALIAS]
    where, values = _where(db, model, equal)
    with db.cursor() as cursor:
        cursor.execute(f'SELECT COUNT(*) FROM "{model._meta.db_table}"{where}', values)
        return int(cursor.fetchone()[0])


def insert(rows: Sequence[Model]) -> None:
    """Rows of one model. They are not told an id that the database chose."""
    at_once = _MOST_PARAMETERS // len(rows[0]._meta.concrete_fields) if rows else 1
    for start in range(0, len(rows), at_once):
        _execute(*_insertion(rows[start : start + at_once]))


def add_to(row: Model, unique: Sequence[str], amounts: Iterable[str]) -> None:
    """Inserts the row, or adds its `amounts` to the one that has the same `unique` columns."""
    sql, values = _insertion([row])
    sums = ", ".join(f'"{name}" = "{row._meta.db_table}"."{name}" + excluded."{name}"' for name in amounts)
    _execute(f"{sql} ON CONFLICT ({', '.join(unique)}) DO UPDATE SET {sums}", values)


def update(row: Model, names: Iterable[str]) -> None:
    """Writes these fields of a row."""
    db, model = connections[DEFAULT_DB_ALIAS], type(row)
    fields = [_field(model, name) for name in names]
    values: list[Any] = []
    changes = ", ".join(f'"{field.column}" = {_place(db, row, field, values)}' for field in fields)
    where, pk = _where(db, model, {"pk": row.pk})
    _execute(f'UPDATE "{model._meta.db_table}" SET {changes}{where}', values + pk)


def _insertion(rows: Sequence[Model]) -> tuple[str, list[Any]]:
    db, meta = connections[DEFAULT_DB_ALIAS], rows[0]._meta
    fields = [field for field in meta.concrete_fields if field is not meta.auto_field]
    values: list[Any] = []
    places = [f"({', '.join(_place(db, row, field, values) for field in fields)})" for row in rows]
    columns = ", ".join(f'"{field.column}"' for field in fields)
    return f'INSERT INTO "{meta.db_table}" ({columns}) VALUES {", ".join(places)}', values


def _place(db: Any, row: Model, field: Any, values: list[Any]) -> str:
    """The SQL for a field's value, whose parameter joins `values`."""
    value = getattr(row, field.attname)
    if isinstance(value, Now):
        return _NOW[db.vendor]
    values.append(field.get_db_prep_save(value, db))
    return "%s"


def _where(db: Any, model: type[Model], equal: Mapping[str, Any]) -> tuple[str, list[Any]]:
    conditions, values = [], []
    for name, value in equal.items():
        field = _field(model, name)
        column = f"{db.ops.quote_name(field.model._meta.db_table)}.{db.ops.quote_name(field.column)}"
        if value is None:
            conditions.append(f"{column} IS NULL")
        else:
            conditions.append(f"{column} = %s")
            values.append(field.get_db_prep_value(value, db))
    return f" WHERE {' AND '.join(conditions)}" if conditions else "", values


def _execute(sql: str, values: list[Any]) -> None:
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        cursor.execute(sql, values)


@cache
def _field(model: type[Model], name: str) -> Any:
    return model._meta.pk if name == "pk" else model._meta.get_field(name)


@cache
def _reading(model: type[Model]) -> tuple[str, list[str], list[tuple[int, Any, Any]]]:
    db: Any = connections[DEFAULT_DB_ALIAS]
    fields: Sequence[Any] = model._meta.concrete_fields
    sql, _ = model._base_manager.order_by().query.sql_with_params()
    columns = [
        field.get_col(model._meta.db_table) for field in fields
    ]  # A foreign key's has its target's type.
    converters = [
        (place, column, convert)
        for place, column in enumerate(columns)
        for convert in db.ops.get_db_converters(column) + column.get_db_converters(db)
    ]
    return sql, [field.attname for field in fields], converters
