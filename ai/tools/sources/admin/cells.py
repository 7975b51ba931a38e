"""One value that the admin shows: for the model, for people, and exactly."""

import datetime
import html
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, NamedTuple

from django import forms
from django.contrib.admin.utils import flatten, label_for_field, lookup_field
from django.contrib.auth.hashers import get_hashers_by_algorithm
from django.core.exceptions import FieldDoesNotExist, ObjectDoesNotExist
from django.db import models
from django.db.models.fields.files import FieldFile
from django.utils import timezone
from django.utils.duration import duration_string
from django.utils.html import strip_tags
from django.utils.safestring import SafeData
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from ai.core.text import clean, to_json

HIDDEN = "(hidden)"
_HASHERS = ("pbkdf2_sha256", "pbkdf2_sha1", "argon2", "bcrypt", "bcrypt_sha256", "scrypt", "md5", "sha1")


class Cell(NamedTuple):
    label: str
    data: Any  # JSON for the model.
    text: str  # For people.
    raw: Any = None  # JSON that sets a form's field to exactly this value.
    is_stored: bool = True  # If not, the site works it out, and it may differ from one moment to the next.
    is_editable: bool = False  # Of an inline's row itself: it can be deleted.
    hides_links: bool = False  # It links to rows that its form does not offer, and that only `raw` has.
    is_stamp: bool = False  # Every save sets it anew.


def is_secret(model: Any, name: str) -> bool:
    try:
        field = model._meta.get_field(name)
    except FieldDoesNotExist:
        return False
    return "password" in name.lower() and isinstance(field, models.CharField | models.TextField)


def plain_text(value: Any) -> str:
    """Text with no markup and no password hash, wherever the site may have put one."""
    text = str(value)
    if isinstance(text, SafeData):
        apart = re.sub(r"(?i)<(br|/p|/li|/div|/td|/tr)\b", r" \g<0>", text)
        text = " ".join(html.unescape(strip_tags(apart)).split())
    if "$" in text:
        algorithms = "|".join(map(re.escape, {*_HASHERS, *get_hashers_by_algorithm()}))
        text = re.sub(rf"\b({algorithms})\$\S*\$\S+", HIDDEN, text)
    return clean(text)


def of_column(item: Any, row: Any, admin: Any) -> Cell:
    """A name or function of `list_display` or `readonly_fields`."""
    label = capfirst(plain_text(label_for_field(item, admin.model, admin)))
    try:
        field, _attribute, value = lookup_field(item, row, admin)
    except (ObjectDoesNotExist, AttributeError, ValueError):  # The admin shows these as empty, too.
        field, value = None, None
    if field is None:
        return of_value(label, value)._replace(is_stored=False)
    if field.many_to_many:
        return of_value(label, list(value.all()) if value else [])
    cell = of_value(label, value, getattr(field, "flatchoices", ()))
    return cell._replace(is_stamp=getattr(field, "auto_now", False))


def of_form_field(bound: forms.BoundField, value: Any) -> Cell:
    field, label = bound.field, plain_text(bound.label)
    if isinstance(field, forms.ModelChoiceField):
        cell = _of_choices_of_rows(label, field, value)
    else:
        cell = of_value(label, value, flat_choices(field))
    return cell._replace(is_editable=not (field.disabled or isinstance(field, forms.FileField)))


def flat_choices(field: Any) -> list[tuple[Any, Any]]:
    if not isinstance(field, forms.ChoiceField) or isinstance(field, forms.ModelChoiceField):
        return []
    choices: Any = field.choices
    return [
        pair
        for key, label in choices
        for pair in (label if isinstance(label, list | tuple) else [(key, label)])
    ]


def _of_choices_of_rows(label: str, field: Any, value: Any) -> Cell:
    """Only rows that the form offers are named, since the admin would not show the others."""
    keys = [key for key in flatten([field.prepare_value(value)]) if key not in (None, "")]
    offered = field.queryset.filter(**{f"{field.to_field_name or 'pk'}__in": keys}) if keys else ()
    named = [_thing(field.prepare_value(row), field.label_from_instance(row)) for row in offered]
    raw = sorted(map(str, keys))
    hides = len({each["id"] for each in named}) < len(set(raw))
    if isinstance(field, forms.ModelMultipleChoiceField):
        return Cell(label, named, _text(named), raw, hides_links=hides)
    return Cell(label, next(iter(named), None), _text(named), next(iter(raw), None), hides_links=hides)


def of_value(label: str, value: Any, choices: Iterable[tuple[Any, Any]] = ()) -> Cell:
    raw, names = _raw(value), {str(key): plain_text(name) for key, name in choices if key not in (None, "")}
    if isinstance(value, list | tuple) and names:
        return Cell(label, raw, _text([names.get(str(item), item) for item in value]), raw)
    if name := names.get(str(value)):
        # A code means nothing to a model, and the tools take a choice's name as well as its value.
        return Cell(label, raw if name.casefold() == str(value).casefold() else name, name, raw)
    data = _data(value)
    return Cell(label, data, _text(data), raw)


def _thing(id: Any, name: Any) -> dict[str, str]:
    return {"id": str(id), "name": plain_text(name)}


def _data(value: Any) -> Any:
    if isinstance(value, models.Model):
        return _thing(value.pk, value)
    if isinstance(value, list | tuple | set | models.QuerySet):
        return [_data(item) for item in value]
    if isinstance(value, dict):
        return {str(name): _data(item) for name, item in value.items()}
    if isinstance(value, datetime.datetime):
        local = timezone.localtime(value) if timezone.is_aware(value) else value
        return local.isoformat(sep=" ", timespec="seconds")
    if isinstance(value, float) and value - value != 0:  # JSON has no NaN and no infinity.
        return str(value)
    if isinstance(value, bool | int | float | None):
        return value
    return plain_text(_raw(value) if isinstance(value, datetime.timedelta | FieldFile) else value)


def _raw(value: Any) -> Any:
    if isinstance(value, datetime.datetime) and timezone.is_aware(value):
        return value.astimezone(datetime.UTC).isoformat()
    if isinstance(value, datetime.timedelta):
        return duration_string(value)
    if isinstance(value, Decimal):
        return f"{value:f}".rstrip("0").rstrip(".") if "." in f"{value:f}" else f"{value:f}"
    if isinstance(value, models.Model):
        return str(value.pk)
    if isinstance(value, list | tuple):
        return [_raw(item) for item in value]
    if isinstance(value, dict):
        return {str(name): _raw(item) for name, item in value.items()}
    return _data(value) if isinstance(value, bool | int | float | None) else clean(str(value))


def _text(data: Any) -> str:
    if isinstance(data, bool):
        return _("Yes") if data else _("No")
    if isinstance(data, list):
        return ", ".join(map(_text, data))
    if isinstance(data, dict):
        return data["name"] if data.keys() == {"id", "name"} else to_json(data)
    return "" if data is None else str(data)
