"""A text field that suggests values, and takes any other too."""

from collections.abc import Iterable
from typing import Any

from django.contrib.admin.widgets import AdminTextInputWidget
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString


class SuggestingInput(AdminTextInputWidget):
    def __init__(self, suggestions: Iterable[str] = ()) -> None:
        super().__init__({"autocomplete": "off"})
        self.suggestions = list(suggestions)

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        list_id = f"{name}_suggestions"
        field = super().render(name, value, {**(attrs or {}), "list": list_id}, renderer)
        options = format_html_join("", '<option value="{}"></option>', ([each] for each in self.suggestions))
        return format_html('{}<datalist id="{}">{}</datalist>', field, list_id, options)
