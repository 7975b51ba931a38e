"""Sizes in tokens, without a tokenizer: every model has its own, and overflow errors correct the guess."""

import json
from typing import Any

import orjson

BYTES_PER_TOKEN = 3.5


def estimate_tokens(value: Any) -> int:
    try:
        size = len(orjson.dumps(value))
    except TypeError:  # orjson stops at 64-bit integers.
        size = len(json.dumps(value))
    return int(size / BYTES_PER_TOKEN) + 1


def clip(text: str, tokens: int) -> str:
    """The start and the end of a text, which say most about it."""
    encoded, half = text.encode(), max(1, int(tokens * BYTES_PER_TOKEN / 2))
    if len(encoded) <= 2 * half:
        return text
    return f"{encoded[:half].decode(errors='ignore')} […] {encoded[-half:].decode(errors='ignore')}"
