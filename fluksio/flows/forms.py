"""The form that runs a flow, made from its inputs."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext as _

from .engine import values
from .engine.faults import Fault

_SAMPLES: dict[str, object] = {"number": 1, "text": "", "boolean": False, "list": [], "object": {}}


class _Number(forms.DecimalField):
    def clean(self, value: Any) -> Any:
        number = super().clean(value)
        if number is None:
            return None
        _check(float(number), "number")
        return values.for_callers(number)


class _Text(forms.CharField):
    def __init__(self, default: str | None, **options: Any) -> None:
        hints = {"dir": "auto", "placeholder": default or ""}
        has_lines = "\n" in _with_plain_breaks(default or "")
        widget = forms.Textarea({**hints, "rows": 3}) if has_lines else forms.TextInput(hints)
        super().__init__(initial=default, required=False, strip=False, widget=widget, **options)

    def clean(self, value: Any) -> str | None:
        """None stands for the default, as it does in the API."""
        text = _with_plain_breaks(super().clean(value))
        return None if self.initial is not None and text in ("", _with_plain_breaks(self.initial)) else text


def _with_plain_breaks(text: str) -> str:
    """Browsers send each line break as CR LF."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


class _Json(forms.CharField):
    def __init__(self, type_name: str, **options: Any) -> None:
        self.type_name = type_name
        hints = {
            "rows": 3,
            "spellcheck": "false",
            "dir": "ltr",
            "placeholder": json.dumps(_SAMPLES[type_name]),
        }
        super().__init__(widget=forms.Textarea(hints), **options)

    def clean(self, value: Any) -> Any:
        if not (text := super().clean(value)):
            return None
        try:
            parsed = json.loads(text)
            values.as_json(parsed).encode()  # A JSON escape can make a lone surrogate, which fails here.
        except (ValueError, RecursionError):
            raise forms.ValidationError(_('Write this as JSON, such as [1, 2] or {"size": "M"}.')) from None
        _check(parsed, self.type_name)
        return parsed


def _check(value: object, type_name: str) -> None:
    try:
        values.check_input(value, type_name)
    except Fault as fault:
        raise forms.ValidationError(_("This does not fit: %s") % fault) from None


def _field(declared: Mapping[str, Any]) -> forms.Field:
    default = declared.get("default")
    common = {"label": declared["name"], "help_text": declared.get("description", "")}
    match declared["type"]:
        case "number":
            number = _Number(initial=default, required=default is None, **common)
            number.widget.attrs["placeholder"] = "" if default is None else default
            return number
        case "text":
            return _Text(default, **common)
        case "boolean":
            return forms.BooleanField(initial=default, required=False, **common)
    initial = None if default is None else json.dumps(default, ensure_ascii=False)
    return _Json(declared["type"], initial=initial, required=default is None, **common)


class RunForm(forms.Form):
    def __init__(self, inputs: Sequence[Mapping[str, Any]], data: QueryDict | None = None) -> None:
        super().__init__(data, prefix="input")
        self.inputs = inputs
        self.fields = {declared["name"]: _field(declared) for declared in inputs}

    def with_declarations(self) -> list[tuple[forms.BoundField, Mapping[str, Any]]]:
        return [(self[declared["name"]], declared) for declared in self.inputs]

    def input_values(self) -> dict[str, Any]:
        """Returns the entered values. A missing one falls back to its default, or to a sample of its type."""
        entered = self.cleaned_data if self.is_valid() else {}
        fallbacks = {each["name"]: each.get("default", _SAMPLES[each["type"]]) for each in self.inputs}
        return fallbacks | {name: value for name, value in entered.items() if value is not None}
