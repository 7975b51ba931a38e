"""What the JSON of a REST API says about a thing, by the habits that most APIs share."""

import re
from typing import Any

_NAMING_FIELDS = ("display", "display_name", "title", "name", "subject", "label", "username")


def name_of(thing: Any) -> str:
    names = map(thing.get, _NAMING_FIELDS) if isinstance(thing, dict) else ()
    return next((name for name in names if name and isinstance(name, str)), "")


def field_in_words(name: str) -> str:
    """`device_type` and `deviceType` become "Device type"."""
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name).split()
    text = " ".join(word if word.isupper() else word.lower() for word in words)
    return text[:1].upper() + text[1:]
