"""Text and JSON: making what comes from outside safe to store, writing it compactly, and measuring it."""

import json
import math
import secrets
from dataclasses import asdict
from typing import Any

import orjson

from ai.core.errors import Invalid

MAX_DEPTH = 64
BYTES_PER_TOKEN = 3.5
ID_LENGTH = 24


def new_id() -> str:
    """An unguessable id. It is text rather than a UUID, so that a malformed one is simply not found."""
    return secrets.token_hex(ID_LENGTH // 2)


def clean(text: str) -> str:
    """Drops NUL, which PostgreSQL refuses, and replaces lone surrogates, which UTF-8 cannot hold."""
    if "\0" in text:
        text = text.replace("\0", "")
    if text.isascii():
        return text
    try:
        text.encode()
    except UnicodeEncodeError:
        # Going through UTF-16 also joins the two halves of a surrogate pair into their character.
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


def parse_object(raw: bytes | str) -> dict[str, Any]:
    """A JSON object that is safe to store."""
    try:
        parsed = clean_json(json.loads(raw))
    except RecursionError:
        raise Invalid("The JSON is nested too deeply.") from None
    except ValueError as error:
        raise Invalid(f"This is not usable JSON: {error}") from None
    if not isinstance(parsed, dict):
        raise Invalid("Send a JSON object.")
    return parsed


def to_json(value: Any) -> str:
    """Compact JSON. Raises ValueError for a value that is nested too deeply."""
    try:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=asdict)
    except RecursionError:
        raise ValueError("The JSON is nested too deeply.") from None


def to_json_bytes(value: Any) -> bytes:
    try:
        # A copy, since orjson's own result holds on to a buffer of many times its size.
        return memoryview(orjson.dumps(value)).tobytes()
    except TypeError:  # orjson refuses lone surrogates, and integers of more than 64 bits.
        return clean(to_json(value)).encode()


def estimate_tokens(value: Any) -> int:
    """A guess from the size as JSON. Every model has its own tokenizer, and overflow errors correct us."""
    return int(len(to_json_bytes(value)) / BYTES_PER_TOKEN) + 1


def clip(text: str, tokens: int) -> str:
    """Shortens a text to its start and its end, which usually say most about it."""
    encoded, half = text.encode(), max(1, int(tokens * BYTES_PER_TOKEN / 2))
    if len(encoded) <= 2 * half:
        return text
    return f"{encoded[:half].decode(errors='ignore')} […] {encoded[-half:].decode(errors='ignore')}"
