"""Writes arguments as a query string or a request body."""

import json
import secrets
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, urlencode

from ai.tools.dispatch import is_json
from ai.tools.sources.api.fields import FORM, Field


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def query_pairs(field: Field, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _pairs(f"{field.name}[{key}]" if field.deep else key, item)
    elif isinstance(value, list) and value and field.separator:
        yield field.name, field.separator.join(map(as_text, value))
    else:
        yield from _pairs(field.name, value)


def _pairs(name: str, value: Any) -> Iterator[tuple[str, str]]:
    for item in value if isinstance(value, list) else [value]:
        if item is not None:
            yield name, as_text(item)


def encode_body(media_type: str, value: Any) -> tuple[str, bytes]:
    """The content type and the content."""
    if is_json(media_type):
        return media_type, json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()
    fields = value if isinstance(value, dict) else {}
    pairs = [pair for name, item in fields.items() for pair in _pairs(name, item)]
    if media_type == FORM:
        return media_type, urlencode(pairs).encode()
    boundary = secrets.token_hex(16)
    parts = (
        f'--{boundary}\r\nContent-Disposition: form-data; name="{_field_name(name)}"\r\n\r\n{text}\r\n'
        for name, text in pairs
    )
    return f"{media_type}; boundary={boundary}", f"{''.join(parts)}--{boundary}--\r\n".encode()


def _field_name(name: str) -> str:
    return name.translate({ord(character): quote(character) for character in '"\r\n'})
