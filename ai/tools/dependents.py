"""What else in the database a row's deletion would reach."""

from typing import Any

from django.contrib.admin.utils import NestedObjects
from django.db import router


def _collected(row: Any) -> Any:
    collector = NestedObjects(using=router.db_for_write(type(row), instance=row))
    collector.collect([row])
    return collector


def reached(row: Any) -> dict[str, str]:
    """The kind of each other row that would be deleted or unlinked, or would stop the deletion, by a key."""
    collector = _collected(row)
    found = {_key(each): each for rows in (*collector.data.values(), collector.protected) for each in rows}
    for (field, _value), batches in collector.field_updates.items():
        found |= {f"{_key(each)}:{field.name}": each for batch in batches for each in batch}
    return {key: str(each._meta.verbose_name_plural) for key, each in found.items() if each != row}


def _key(row: Any) -> str:
    """A many-to-many link is known by its ends, since it gets a new id if it is removed and put back."""
    opts = row._meta
    ends = [getattr(row, field.attname) for field in opts.fields if opts.auto_created and field.is_relation]
    return ":".join(map(str, [opts.label_lower, *(ends or [row.pk])]))


def counted(row: Any) -> list[str]:
    """What is deleted with it, by kind only, since this user may not be allowed to see those rows."""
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
