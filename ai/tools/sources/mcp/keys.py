"""Finds the keys among a request's headers, and takes them out of whatever the server answers."""

import re
from collections.abc import Mapping
from typing import Any

_SECRET_HEADER = re.compile("auth|key|token|secret|cookie|pass|credential|session", re.IGNORECASE)
_LAST_WORDS = re.compile(r"([^\s;=]+)=*(?:;|$)")  # What follows "Bearer", and each cookie's value.
_SHORTEST = 8  # Replacing less would garble ordinary text.


class Key(str):
    """A header's value that is known to be a key, whatever the header is called."""


def sent_in(headers: Mapping[str, str]) -> list[str]:
    secret = [
        value for name, value in headers.items() if isinstance(value, Key) or _SECRET_HEADER.search(name)
    ]
    words = {*secret, *(word for value in secret for word in _LAST_WORDS.findall(value))}
    return sorted((word for word in words if len(word) >= _SHORTEST), key=len, reverse=True)


def without(keys: list[str], value: Any) -> Any:
    if keys and isinstance(value, dict):
        return {without(keys, name): without(keys, item) for name, item in value.items()}
    if keys and isinstance(value, list):
        return [without(keys, item) for item in value]
    for key in keys if isinstance(value, str) else ():
        value = value.replace(key, "[key]")
    return value
