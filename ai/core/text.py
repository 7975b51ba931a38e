"""Makes text and JSON from outside safe to store and to send."""

import math
from typing import Any

MAX_DEPTH = 64


def clean(text: str) -> str:
    """Drops NUL, which PostgreSQL refuses, and replaces lone surrogates, which UTF-8 cannot hold."""
    if "\0" in text:
        text = text.replace("\0", "")
    if text.isascii():
        return text
    try:
        text.encode()
    except UnicodeEncodeError:
        # The trip through UTF-16 also joins two halves that stand side by side.
        return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return text


def clean_json(value: Any) -> Any:
    """A copy of parsed JSON with every key and string cleaned.

    Raises ValueError for NaN, an infinity, or more than `MAX_DEPTH` levels of lists and objects.
    """
    return _clean_value(value, MAX_DEPTH)


def _clean_value(value: Any, levels_left: int) -> Any:
    if isinstance(value, str):
        return clean(value)
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("NaN and infinite numbers are not JSON.")
    if not isinstance(value, dict | list | tuple):
        return value
    if not levels_left:
        raise ValueError(f"The JSON is nested more than {MAX_DEPTH} levels deep.")
    if isinstance(value, dict):
        return {clean(str(key)): _clean_value(item, levels_left - 1) for key, item in value.items()}
    return [_clean_value(item, levels_left - 1) for item in value]
