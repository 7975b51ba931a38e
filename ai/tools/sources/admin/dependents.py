"""What else in the database a row's deletion would reach."""

from typing import Any

from django.contrib.admin.utils import NestedObjects
from django.db import router


def _collected(row: Any) -> Any:
    collector = NestedObjects(using=router.db_for_write(type(row), instance=row))
    collector.collect([row])
    return collector


def keys(row: Any) -> list[str]:
    """One for each row that would be deleted, and for each link that would be cleared."""
    collector = _collected(row)
    deleted = {_key(each) for rows in collector.model_objs.values() for each in rows}
    unlinked = {
        f"{_key(each)}:{field.name}"
        for (field, _value), batches in collector.field_updates.items()
        for batch in batches
        for each in batch
    }
    return sorted(deleted | unlinked)


def _key(row: Any) -> str:
    """A many-to-many link is known by its ends, since it gets a new id if it is removed and put back."""
    opts = row._meta
    ends = [getattr(row, field.attname) for field in opts.fields if opts.auto_created and field.is_relation]
    return ":".join(map(str, [opts.label_lower, *(ends or [row.pk])]))


def counted(row: Any) -> list[str]:
    """What is deleted with it, by kind only, since the admin does not show those rows to this user."""
    counts = {
        model._meta: sum(not (isinstance(row, model) and each.pk == row.pk) for each in rows)
        for model, rows in _collected(row).model_objs.items()
        if not model._meta.auto_created
    }
    return sorted(
        f"{count} {opts.verbose_name if count == 1 else opts.verbose_name_plural}"
        for opts, count in counts.items()
        if count
    )
