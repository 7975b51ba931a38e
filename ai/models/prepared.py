"""The simplest queries, with their SQL made once.

A turn makes two dozen such queries, and the ORM takes longer to write each than the database to run it.
With the ORM in this module's place, a plain turn measured 28% more CPU time, and a streamed piece 30% more.
It uses parts of Django that are not documented, so tests/turns/test_prepared_queries.py compares it with
the ORM. No signal is sent. Unless a function says otherwise, conditions are equalities, and values go
through their fields' conversions.
"""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.models import Model
from django.db.models.functions import Now

M = TypeVar("M", bound=Model)

_MOST_PARAMETERS = 999  # The least that SQLite allows.
_AS_IT_IS = {  # These fields convert no value of this type.
    models.AutoField: int,
    models.BigAutoField: int,
    models.BooleanField: bool,
    models.CharField: str,
    models.PositiveBigIntegerField: int,
    models.PositiveIntegerField: int,
    models.TextField: str,
}
_NOW = {"sqlite": "STRFTIME('%%Y-%%m-%%d %%H:%%M:%%f', 'NOW')", "postgresql": "STATEMENT_TIMESTAMP()"}
_this_thread = threading.local()


class _Column(NamedTuple):
    field: Any
    name: str  # Quoted, as is the next.
    with_table: str
    as_it_is: type | tuple[()]  # Such a value needs no conversion.


def select(model: type[M], *, lock: bool = False, after: int | None = None, **equal: Any) -> list[M]:
    """In no order. `lock` holds the rows until the transaction ends. `after` leaves out the ids up to it."""
    db = connections[DEFAULT_DB_ALIAS]
    sql, names, converters = _reading(model)
    where, values = _where(db, model, equal)
    if after is not None:
        where += f' AND "id" > {after:d}'
    locking = " FOR NO KEY UPDATE" if lock and db.features.has_select_for_no_key_update else ""
    rows = [list(row) for row in _execute(db, sql + where + locking, values).fetchall()]
    for row in rows:
        for place, column, convert in converters:
            if row[place] is not None:
                row[place] = convert(row[place], column, db)
    return [model.from_db(DEFAULT_DB_ALIAS, names, row) for row in rows]


def first(model: type[M], *, lock: bool = False, **equal: Any) -> M | None:
    """For conditions that at most one row meets."""
    return next(iter(select(model, lock=lock, **equal)), None)


def count(model: type[Model], **equal: Any) -> int:
    db = connections[DEFAULT_DB_ALIAS]
    where, values = _where(db, model, equal)
    return int(_execute(db, f'SELECT COUNT(*) FROM "{model._meta.db_table}"{where}', values).fetchall()[0][0])


def exists(query: Callable[[], models.QuerySet[Any]]) -> bool:
    """For a function that always gives the same query. It is called only once."""
    return bool(_execute(connections[DEFAULT_DB_ALIAS], *_first_id_of(query)).fetchall())


def insert(rows: Sequence[Model]) -> None:
    """Rows of one model. They are not told an id that the database chose."""
    db = connections[DEFAULT_DB_ALIAS]
    at_once = _MOST_PARAMETERS // len(rows[0]._meta.concrete_fields) if rows else 1
    for start in range(0, len(rows), at_once):
        _execute(db, *_insertion(db, rows[start : start + at_once]))


def insert_values(model: type[Model], names: Sequence[str], rows: Sequence[Sequence[Any]], now: str) -> None:
    """For values that need no conversion. The field `now` gets the database's time."""
    db = connections[DEFAULT_DB_ALIAS]
    columns = ", ".join(_column(model, name).name for name in (*names, now))
    sql = f'INSERT INTO "{model._meta.db_table}" ({columns}) VALUES '
    places = f"({'%s, ' * len(names)}{_NOW[db.vendor]})"
    # SQLite would compile a statement for each number of rows, and keep them all.
    if db.vendor == "sqlite" and len(rows) > 1:
        with db.cursor() as cursor:  # A kept one would hold the statement, and so the file, past a close.
            cursor.executemany(sql + places, rows)
    elif rows:
        _execute(db, sql + ", ".join([places] * len(rows)), [value for row in rows for value in row])


def create(row: Model) -> None:
    """Inserts one row, which is told its id."""
    db = connections[DEFAULT_DB_ALIAS]
    sql, values = _insertion(db, [row])
    if db.vendor == "sqlite":
        row.pk = _execute(db, sql, values).lastrowid
    else:
        row.pk = _execute(db, f'{sql} RETURNING "id"', values).fetchall()[0][0]


def insert_if_new(row: Model) -> bool:
    """False if a row with one of its unique values is there already."""
    db = connections[DEFAULT_DB_ALIAS]
    sql, values = _insertion(db, [row])
    return bool(_execute(db, f"{sql} ON CONFLICT DO NOTHING", values).rowcount)


def add_to(row: Model, unique: Sequence[str], amounts: Iterable[str]) -> None:
    """Inserts the row, or adds its `amounts` to the one that has the same `unique` columns."""
    db = connections[DEFAULT_DB_ALIAS]
    sql, values = _insertion(db, [row])
    sums = ", ".join(f'"{name}" = "{row._meta.db_table}"."{name}" + excluded."{name}"' for name in amounts)
    _execute(db, f"{sql} ON CONFLICT ({', '.join(unique)}) DO UPDATE SET {sums}", values)


def update(row: Model, names: Iterable[str]) -> None:
    """Writes these fields of a row."""
    model = type(row)
    change(model, row.pk, {name: getattr(row, _column(model, name).field.attname) for name in names})


def change(model: type[Model], pk: Any, fields: Mapping[str, Any]) -> None:
    db = connections[DEFAULT_DB_ALIAS]
    values: list[Any] = []
    named = [(_column(model, name), value) for name, value in fields.items()]
    changes = ", ".join([f"{column.name} = {_place(db, column, value, values)}" for column, value in named])
    where, key = _where(db, model, {"pk": pk})
    _execute(db, f'UPDATE "{model._meta.db_table}" SET {changes}{where}', values + key)


def _insertion(db: Any, rows: Sequence[Model]) -> tuple[str, list[Any]]:
    sql, columns = _inserting(type(rows[0]))
    values: list[Any] = []
    places = (
        ", ".join([_place(db, each, getattr(row, each.field.attname), values) for each in columns])
        for row in rows
    )
    return f"{sql} VALUES ({'), ('.join(places)})", values


def _place(db: Any, column: _Column, value: Any, values: list[Any]) -> str:
    """The SQL for a value, whose parameter joins `values`."""
    if value is None:
        return "NULL"
    if isinstance(value, column.as_it_is):
        values.append(value)
    elif isinstance(value, Now):
        return _NOW[db.vendor]
    else:
        values.append(column.field.get_db_prep_save(value, db))
    return "%s"


def _where(db: Any, model: type[Model], equal: Mapping[str, Any]) -> tuple[str, list[Any]]:
    conditions: list[str] = []
    values: list[Any] = []
    for name, value in equal.items():
        column = _column(model, name)
        test = "IS" if value is None else "="
        conditions.append(f"{column.with_table} {test} {_place(db, column, value, values)}")
    return f" WHERE {' AND '.join(conditions)}" if conditions else "", values


def _execute(db: Any, sql: str, values: Sequence[Any]) -> Any:
    """Fetch all of the result. Until then, SQLite would go on showing this thread the data as it was."""
    cursor = _cursor(db)
    cursor.execute(sql, values)
    return cursor


def _cursor(db: Any) -> Any:
    """Opening one costs about as much as running a query, so a thread keeps its own while connected."""
    if db.queries_logged or db.settings_dict["CONN_HEALTH_CHECKS"]:  # Both are done by a new cursor.
        return db.cursor()
    if db.connection is None or db.connection is not getattr(_this_thread, "connection", None):
        _this_thread.cursor = db.cursor()
        _this_thread.connection = db.connection
    return _this_thread.cursor


@cache
def _first_id_of(query: Callable[[], models.QuerySet[Any]]) -> tuple[str, Any]:
    return query().order_by().values_list("pk")[:1].query.sql_with_params()


@cache
def _column(model: type[Model], name: str) -> _Column:
    field: Any = model._meta.pk if name == "pk" else model._meta.get_field(name)
    quoted = connections[DEFAULT_DB_ALIAS].ops.quote_name
    table, column = quoted(field.model._meta.db_table), quoted(field.column)
    as_it_is = _AS_IT_IS.get(type(field.target_field if field.is_relation else field), ())
    return _Column(field, column, f"{table}.{column}", as_it_is)


@cache
def _inserting(model: type[Model]) -> tuple[str, list[_Column]]:
    fields = [field for field in model._meta.concrete_fields if field is not model._meta.auto_field]
    columns = [_column(model, field.name) for field in fields]
    return f'INSERT INTO "{model._meta.db_table}" ({", ".join(each.name for each in columns)})', columns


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
