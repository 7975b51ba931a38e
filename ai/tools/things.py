"""What the JSON of a REST API says about a thing, by the habits that most APIs share."""

from typing import Any

_NAMING_FIELDS = ("display", "display_name", "title", "name", "subject", "label", "username")


def name_of(thing: Any) -> str:
    names = map(thing.get, _NAMING_FIELDS) if isinstance(thing, dict) else ()
    return next((name for name in names if name and isinstance(name, str)), "")
