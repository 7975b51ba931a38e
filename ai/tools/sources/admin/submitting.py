"""What a browser would send for a form's field that holds a given value."""

from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from html.parser import HTMLParser
from itertools import islice
from typing import Any

from django import forms
from django.contrib.admin.widgets import AutocompleteMixin, RelatedFieldWidgetWrapper
from django.core.exceptions import ValidationError
from django.forms.utils import to_current_timezone
from django.forms.widgets import ChoiceWidget
from django.utils import dateparse

from ai.tools.arguments import instead_of
from ai.tools.sources.admin.cells import Cell, flat_choices, plain_text

MOST_CHOICES = 2000  # Of a related model's rows, so many are searched for one that is given by name.
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_PARSERS = (
    (forms.DateTimeField | forms.SplitDateTimeField, dateparse.parse_datetime, "2026-01-31 14:00"),
    (forms.DateField, dateparse.parse_date, "2026-01-31"),
    (forms.TimeField, dateparse.parse_time, "14:00"),
)


def submitted(bound: Any, name: str, value: Any) -> dict[str, list[str]]:
    """The widget is rendered and read back, since only it knows how many inputs it has and their formats."""
    widget = _own_widget(bound.field)
    if isinstance(widget, ChoiceWidget):  # Rendering a long list of options would be slow.
        chosen = widget.format_value(value)
        return {name: [chosen] if isinstance(chosen, str) else list(chosen or ())}
    inputs = _Inputs()
    inputs.feed(widget.render(name, value, {"id": f"id_{name}"}, bound.form.renderer))
    return inputs.values


def untouched_value(bound: Any, cell: Cell | None) -> Any:
    """A list of options has none for a row that the form does not offer, so a browser cannot send that."""
    if cell and cell.hides_links and isinstance(_own_widget(bound.field), ChoiceWidget):
        return [each["id"] for each in cell.data] if isinstance(cell.data, list) else None
    return bound.value()


def _own_widget(field: Any) -> Any:
    return field.widget.widget if isinstance(field.widget, RelatedFieldWidgetWrapper) else field.widget


class _Inputs(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.values: dict[str, list[str]] = {}
        self._select = self._textarea = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        has = dict(attrs)
        name, kind, value = has.get("name") or "", has.get("type") or "text", has.get("value")
        if tag == "select":
            self._select = name
        elif tag == "option" and "selected" in has and self._select:
            self.values.setdefault(self._select, []).append(value or "")
        elif tag == "textarea" and name:
            self._textarea, self.values[name] = name, [""]
        elif tag == "input" and name and kind in ("checkbox", "radio"):
            self.values.setdefault(name, []).extend([value or "on"] if "checked" in has else [])
        elif tag == "input" and name and kind not in ("file", "submit", "button", "reset", "image"):
            self.values.setdefault(name, []).append(value or "")

    def handle_data(self, data: str) -> None:
        if self._textarea:
            self.values[self._textarea][0] += data

    def handle_endtag(self, tag: str) -> None:
        if tag == "textarea" and self._textarea:  # A browser drops the line break after the opening tag.
            self.values[self._textarea][0] = self.values[self._textarea][0].removeprefix("\n")
            self._textarea = ""


def widget_value(field: Any, given: Any) -> Any:
    """A model's JSON as the field's widget takes it. Raises `ValidationError`."""
    if isinstance(field, forms.FileField):
        raise ValidationError("A file can only be uploaded on the admin's own page.")
    if isinstance(field, forms.JSONField):
        return field.prepare_value(given)
    if isinstance(field, forms.ModelMultipleChoiceField | forms.MultipleChoiceField):
        items = given if isinstance(given, list) else [given]
        return [_choice(field, item) for item in items if item not in (None, "")]
    if given in (None, ""):
        return None
    if isinstance(field, forms.ChoiceField):
        return _choice(field, given)
    if isinstance(given, dict | list) and type(field).prepare_value is forms.Field.prepare_value:
        if isinstance(given, list) and isinstance(field.widget, forms.MultiWidget):
            return given
        raise ValidationError("Give one plain value.")
    return field.prepare_value(_typed(field, given))


def _typed(field: Any, given: Any) -> Any:
    if isinstance(field, forms.BooleanField):
        if str(given).lower() not in _TRUTHS:
            raise ValidationError("Give true or false.")
        return _TRUTHS[str(given).lower()]
    for kinds, parse, example in _PARSERS:
        if isinstance(field, kinds):
            with suppress(ValueError):
                if (parsed := parse(str(given))) is not None:
                    return to_current_timezone(parsed) if isinstance(parsed, datetime) else parsed
            raise ValidationError(f"Write it like {example}.")
    if isinstance(field, forms.IntegerField):  # Also decimals and floats, whose widgets may localise them.
        with suppress(ArithmeticError):
            return Decimal(str(given))
    return given


def _choice(field: Any, given: Any) -> Any:
    """A choice is given by its value, or else by its name."""
    given = given.get("id", given.get("name")) if isinstance(given, dict) else given
    if not isinstance(field, forms.ModelChoiceField):
        return by_value_or_name(given, flat_choices(field))
    with suppress(ValidationError):
        forms.ModelChoiceField.to_python(field, given)
        return given
    if not (offered := offered_rows(field, MOST_CHOICES)):
        queryset: Any = field.queryset
        raise ValidationError(
            f"Give the id of a row of {queryset.model._meta.label_lower} that the form accepts."
        )
    return by_value_or_name(given, offered)


def offered_rows(field: Any, most: int) -> list[tuple[Any, Any]]:
    """Empty where the page lists none either, as for a raw id or an autocomplete."""
    widget = _own_widget(field)
    if not isinstance(widget, ChoiceWidget) or isinstance(widget, AutocompleteMixin):
        return []
    return [(field.prepare_value(row), field.label_from_instance(row)) for row in field.queryset[:most]]


def by_value_or_name(given: Any, choices: list[tuple[Any, Any]]) -> Any:
    wanted = str(given).casefold()
    exact = [key for key, _ in choices if str(key) == str(given)]
    found = exact or [
        key for key, name in choices if wanted in (plain_text(name).casefold(), str(key).casefold())
    ]
    if len(found) == 1 or exact:
        return found[0]
    if found:
        raise ValidationError(
            f"Several are called so. Give one of these ids: {', '.join(map(str, islice(found, 20)))}."
        )
    names = [plain_text(name) for key, name in choices if key not in (None, "")]
    advice = instead_of(str(given), names, "the choices are")
    raise ValidationError(f"{str(given)[:80]!r} is not one of its choices ({advice}).")
