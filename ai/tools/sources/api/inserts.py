"""Which row of the database a write answered with, whether it made that row, and what depends on it."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import Any

from django.apps import apps
from django.db import connections
from django.db.models import Model, signals
from django.utils.translation import gettext as _

from ai.tools import dependents
from ai.tools.hooks import ToolError

_INSERT = re.compile(r"\s*INSERT INTO (\S+)")
_UPSERT = re.compile(r" ON (CONFLICT|DUPLICATE KEY)\b")
_watcher: ContextVar["Inserts | None"] = ContextVar("inserts", default=None)


class Inserts:
    """The rows that one request handled. A 201 alone proves nothing: `get_or_create` gets one too."""

    def __init__(self, user: Any) -> None:
        self._user = user
        self._rows: list[tuple[Model, bool]] = []  # Each with whether it was loaded from the database.
        self._loading: list[bool] = []
        self._created: dict[int, bool] = {}  # What the first save of an object did.
        self._tables: set[str] = set()  # `bulk_create` sends no signal, so only its SQL tells.

    @contextmanager
    def watching(self) -> Iterator[None]:
        with ExitStack() as stack:
            stack.callback(_watcher.reset, _watcher.set(self))
            for signal in (signals.pre_init, signals.post_init, signals.post_save):
                signal.connect(self._heard)
                stack.callback(signal.disconnect, self._heard)
            for connection in connections.all():
                stack.enter_context(connection.execute_wrapper(self._executed))
            yield

    def _heard(self, signal: Any, **told: Any) -> None:
        if _watcher.get() is not self:  # Signals come from every thread's requests.
            return
        if signal is signals.pre_init:
            self._loading.append(bool(told["args"]))  # Django passes a loaded row's values by position.
        elif signal is signals.post_init:
            self._rows.append((told["instance"], self._loading.pop() if self._loading else True))
        else:
            self._created.setdefault(id(told["instance"]), told["created"])

    def _executed(self, execute: Callable[..., Any], sql: Any, *rest: Any) -> Any:
        result = execute(sql, *rest)
        if (insert := _INSERT.match(str(sql))) and not _UPSERT.search(str(sql)):
            self._tables.add(insert[1].strip('"`'))
        return result

    @cached_property
    def _new(self) -> set[Model]:
        """Django counts two objects of one row as equal, so a row that was loaded again is in here too."""
        return {
            row
            for row, loaded in self._rows
            if row.pk is not None and not row._state.adding
            if self._created.get(id(row), not loaded and row._meta.db_table in self._tables)
        }

    @cached_property
    def _by_value(self) -> dict[str, list[tuple[Model, Any]]]:
        found: dict[str, list[tuple[Model, Any]]] = {}
        for row in (row for row, _loaded in self._rows if row.pk is not None and not row._state.adding):
            for field in row._meta.concrete_fields:
                found.setdefault(str(vars(row).get(field.attname)), []).append((row, field))
        return found

    def rows_like(self, data: Mapping[str, Any], place: str, id: Any) -> list[Model]:
        """The rows with this id that are most like the answer, since ids repeat from table to table."""
        likeness = {
            row: _likeness(row, data)
            for key in {str(id), str(data.get("id", id))}
            for row, field in self._by_value.get(key, ())
            if field.unique or field.name == place
        }
        # Every request loads its user, who may have the id of a thing that is kept outside the database.
        likeness = {row: score for row, score in likeness.items() if row != self._user or score[1] > 1}
        return [row for row, score in likeness.items() if score == max(likeness.values())]

    def made(self, rows: list[Model]) -> bool:
        return all(row in self._new for row in rows)


def _likeness(row: Model, data: Mapping[str, Any]) -> tuple[int, int]:
    """How many of the answer's values it has under the same name, and how many under any."""
    held = {field.name: str(vars(row).get(field.attname)) for field in row._meta.concrete_fields}
    given = {name: str(value) for name, value in data.items() if value not in (None, "")}
    return len(held.items() & given.items()), len(set(held.values()) & set(given.values()))


def remember(row: Model) -> dict[str, Any]:
    """What `refuse_if_depended_on` needs, as JSON."""
    return {
        "model": row._meta.label,
        "pk": row._meta.pk.value_to_string(row),
        "database": row._state.db,
        "dependents": sorted(dependents.reached(row)),
    }


def stored(remembered: Mapping[str, Any]) -> Model | None:
    model = apps.get_model(remembered["model"])
    rows = model._base_manager.using(remembered["database"])
    row: Model | None = rows.filter(pk=model._meta.pk.to_python(remembered["pk"])).first()
    return row


def refuse_if_depended_on(remembered: Mapping[str, Any]) -> None:
    if (row := stored(remembered)) is None:
        raise ToolError(_("It was deleted since, and another has taken its place."))
    known = set(remembered["dependents"])
    if kinds := {kind for key, kind in dependents.reached(row).items() if key not in known}:
        raise ToolError(
            _("Other things depend on it by now, and would be deleted or unlinked with it: %s.")
            % ", ".join(sorted(kinds))
        )
