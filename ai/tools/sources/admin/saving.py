"""Keeps values exact while the admin saves a form, and keeps a form that is only validated from saving.

A form sends every field back, and some lose a little on the way: microseconds, spaces at the ends, the
difference between null and "". A field that nobody meant to change gets its own value again before the save.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from django.db import DEFAULT_DB_ALIAS, connections, router, transaction
from django.db.models.signals import pre_save

from ai.tools.hooks import ToolError


class Loss(NamedTuple):
    attribute: str
    echoed: Any  # What the form makes of the value.
    exact: Any


Losses = Mapping[tuple[type, Any], list[Loss]]  # By model and primary key.

_watch: ContextVar[tuple[Losses, list[Any]] | None] = ContextVar("saving", default=None)


@contextmanager
def exactly(losses: Losses) -> Iterator[list[Any]]:
    """Gives the list of the rows that are added meanwhile."""
    pre_save.connect(_before_save)  # Only now, so that a site without these tools pays nothing.
    added: list[Any] = []
    token = _watch.set((losses, added))
    try:
        yield added
    finally:
        _watch.reset(token)


@contextmanager
def nothing(model: Any) -> Iterator[None]:
    """A form's own validation may write, as with `get_or_create`. That is rolled back."""
    usual = {DEFAULT_DB_ALIAS, router.db_for_write(model)}
    with ExitStack() as stack:
        for connection in connections.all():
            if connection.alias in usual:
                stack.enter_context(transaction.atomic(connection.alias))
                stack.callback(transaction.set_rollback, True, connection.alias)
            else:  # A transaction would connect to a database that the form may never use.
                stack.enter_context(connection.execute_wrapper(_only_reads))
        yield


def _only_reads(execute: Callable[..., Any], sql: Any, *rest: Any) -> Any:
    if str(sql).lstrip().upper().startswith(("INSERT", "UPDATE", "DELETE", "REPLACE", "MERGE")):
        raise ToolError("This form writes to another database when it is checked, so it cannot be previewed.")
    return execute(sql, *rest)


def _before_save(instance: Any, **kwargs: object) -> None:
    if watch := _watch.get():
        losses, added = watch
        if instance._state.adding:
            added.append(instance)
        for loss in losses.get((type(instance), instance.pk), ()):
            if getattr(instance, loss.attribute) == loss.echoed:  # If not, the site's own code has set it.
                setattr(instance, loss.attribute, loss.exact)
