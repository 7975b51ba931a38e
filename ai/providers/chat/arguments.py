"""One call's arguments, from fragments to the JSON text of an object.

Fragments that a provider repeats are read only once. Missing text is never made up.
"""

import contextlib
import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

from ai.core.text import clean, clean_json, to_json
from ai.providers.json_text import Brackets, parse_exactly

# A fragment that repeats this much text is starting over; a shorter repeat may be a nested object.
SURE_REPEAT = 256

_DECODER = json.JSONDecoder(strict=False)
_EMPTY = re.compile(r"\s*\{\s*\}\s*")
_SPACE = re.compile(r"\s*")


class Arguments:
    def __init__(self) -> None:
        self.fragments: list[str] = []
        self.size = 0
        self.begun = False
        self._cumulative = True
        self._brackets = Brackets()
        self._followed = 0

    def add(self, fragment: str) -> None:
        if not self.begun and not fragment.strip():
            self.size += len(fragment)
            return
        self.begun = True
        if self.fragments and self._cumulative:
            previous = self.fragments[-1]
            self._cumulative = fragment.startswith(previous) or self.is_placeholder
            if self._cumulative and len(previous) >= SURE_REPEAT:
                self.fragments, self.size = [], 0
                self._brackets, self._followed = Brackets(), 0
        self.fragments.append(fragment)
        self.size += len(fragment)

    @property
    def is_placeholder(self) -> bool:
        """Some providers open every call with `{}` and send the real arguments after it."""
        return len(self.fragments) == 1 and bool(_EMPTY.fullmatch(self.fragments[0]))

    @property
    def closed(self) -> bool:
        for fragment in self.fragments[self._followed :]:
            self._brackets.feed(fragment)
        self._followed = len(self.fragments)
        return self._brackets.closed

    def resolve(self) -> tuple[str, dict[str, Any]]:
        """The text, as sent wherever that is valid, and its value. Raises ValueError if no reading works."""
        for text in self._readings():
            with contextlib.suppress(ValueError, RecursionError):
                return _as_object(text)
        raise ValueError("The arguments are not a JSON object.")

    def _readings(self) -> Iterator[str]:
        joined = "".join(self.fragments)
        yield joined
        with contextlib.suppress(ValueError, RecursionError):
            yield _only_value(joined)
        *earlier, last = list(itertools.dropwhile(_EMPTY.fullmatch, self.fragments)) or [""]
        if earlier and (self._cumulative or last.startswith("".join(earlier))):
            yield last


def _as_object(text: str) -> tuple[str, dict[str, Any]]:
    text = clean(text)
    value = parse_exactly(text or "null")
    if isinstance(value, str):  # Encoded twice.
        text = clean(value)
        value = parse_exactly(text.strip() or "null")
    if value in (None, []):  # PHP and Lua write an empty object as a list.
        return "{}", {}
    if not isinstance(value, dict):
        raise ValueError("Not an object.")
    cleaned = clean_json(value)
    return text if cleaned == value and _is_strict(text) else to_json(cleaned), cleaned


def _is_strict(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def _only_value(text: str) -> str:
    """Of JSON values in a row, the one that is left without placeholders and repeats."""
    kept, kept_text, end = None, "{}", 0
    text = text.strip()
    while end < len(text):
        start = end
        value, end = _DECODER.raw_decode(text, start)
        if value not in ({}, None, "", kept):
            if kept is not None:
                raise ValueError("Two different values.")
            kept, kept_text = value, text[start:end]
        if space := _SPACE.match(text, end):
            end = space.end()
    return kept_text
