"""Puts a call's values into labels and links. The values come from a model, so they stay short and inert."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from django.conf import settings

from ai.core.text import clean

_PLACE = re.compile(r"\{([\w.-]+)\}")
_MAX_VALUE = 80
# drf-spectacular ends ids with these. Its "create" stands for any POST, such as `tickets_close_create`.
_VERBS = {
    "list": "list",
    "retrieve": "read",
    "partial update": "change",
    "update": "change",
    "destroy": "delete",
}


def label(name: str, values: list[Any]) -> str:
    """A tool's name as words: `api_v1_tickets_destroy` becomes "Delete tickets"."""
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name[:_MAX_VALUE]).strip().lower()
    words = re.sub(r"^(api |v\d+ )+", "", words)
    if generated := re.fullmatch(f"(.+?) ({'|'.join(_VERBS)})", words):
        words = f"{_VERBS[generated[2]]} {generated[1]}"
    words = words.capitalize()
    return f"{words}: {', '.join(map(_short, values))}" if values else words


def fill(template: str, values: Mapping[str, Any]) -> str:
    return _PLACE.sub(lambda place: _short(values.get(place[1])), template)


def _short(value: Any) -> str:
    if not isinstance(value, str | int | float):
        return "…"
    text = clean(" ".join(str(value)[: _MAX_VALUE + 1].split()))
    return text if len(text) <= _MAX_VALUE else f"{text[:_MAX_VALUE]}…"


def link(template: str, values: Mapping[str, Any]) -> str:
    """A path on this site, or "" if a place has no fitting value."""
    needed = [values.get(name) for name in _PLACE.findall(template)]
    if any(type(value) not in (str, int) or value in ("", ".", "..") for value in needed):
        return ""
    path = _PLACE.sub(lambda place: quote(str(values[place[1]]), safe=""), template)
    if not path.startswith("/") or path.startswith("//") or len(path) > 500:
        return ""
    return (settings.FORCE_SCRIPT_NAME or "").rstrip("/") + path
