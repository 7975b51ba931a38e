"""Keeps values exact while the admin saves a form.

A form sends every field back, and some lose a little on the way: microseconds, spaces at the ends, the
difference between null and "". A field that nobody meant to change gets its own value again before the save.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from django.db.models.signals import pre_save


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


def _before_save(instance: Any, **kwargs: object) -> None:
    if watch := _watch.get():
        losses, added = watch
        if instance._state.adding:
            added.append(instance)
        for loss in losses.get((type(instance), instance.pk), ()):
            if getattr(instance, loss.attribute) == loss.echoed:  # If not, the site's own code has set it.
                setattr(instance, loss.attribute, loss.exact)
