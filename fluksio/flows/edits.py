"""Edits a flow by replacing a short stretch of its JSON, such as a number or a row."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import pydantic
from django.utils.translation import gettext as _

from .engine import limits, nodes
from .engine.values import as_json
from .errors import Invalid, TooLarge
from .schemas import FlowDocument

_CONTEXT_CHARACTERS = 30
_MOST_SHOWN = 5
_MOST_LEVELS = 64  # The API's parser has the same limit for request bodies.
_TOKEN = re.compile(r"\\.|\d+\.\d+|\w+|\S")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class _Match(NamedTuple):
    start: int
    end: int
    in_text: bool  # Whether the match lies wholly inside one JSON string.


def replaced(document: dict[str, Any], old: str, new: str) -> dict[str, Any]:
    """Raises Invalid unless `old` occurs exactly once and the result is a valid, different flow."""
    if max(len(old), len(new)) > limits.DOCUMENT_BYTES:
        raise TooLarge(_("`old` and `new` must be smaller than a whole flow may be."))
    before = _validated(document)
    edited = _read(_spliced(as_json(before), old, new))
    if as_json(edited) == as_json(before):
        raise Invalid(_("With `new` in place of `old`, the flow is the same. Nothing was saved."))
    return _without_stale_requires(edited, before)


def _validated(document: object) -> dict[str, Any]:
    """Validates a document, and orders its keys as the API does."""
    return FlowDocument.model_validate(document).model_dump(exclude_none=True)


def _spliced(text: str, old: str, new: str) -> str:
    """Replaces `old`. Inside a JSON string, `new` is escaped as text. Elsewhere it is inserted as JSON."""
    as_written = list(islice(_find_matches(text, old), _MOST_SHOWN))
    match = _only_match(
        text, as_written or list(islice(_find_matches(text, _escaped(old.strip())), _MOST_SHOWN))
    )
    if as_written and match.in_text and "\\" in old:
        new = _unescaped(new)  # `old` was copied with JSON's escapes, so `new` has them too.
    # Remove the spaces around `old` too, because `new` brings its own.
    start = len(text[: match.start].rstrip(" ")) if old.startswith(" ") else match.start
    rest = text[match.end :].lstrip(" ") if old.endswith(" ") else text[match.end :]
    return text[:start] + (_escaped(new) if match.in_text else new) + rest


def _escaped(text: str) -> str:
    return as_json(text)[1:-1]


def _unescaped(text: str) -> str:
    with suppress(ValueError):
        text = json.loads(f'"{text}"', strict=False)
    return text


def _only_match(text: str, matches: list[_Match]) -> _Match:
    if not matches:
        raise Invalid(_("`old` is not in the flow. Read the flow, and copy the text to replace exactly."))
    if len(matches) > 1:
        detail = _("`old` is in the flow more than once. Give more of the text around it: %s")
        raise Invalid(detail % " | ".join(_around(text, match) for match in matches))
    return matches[0]


def _around(text: str, match: _Match) -> str:
    end = min(match.end, match.start + 2 * _CONTEXT_CHARACTERS) + 5
    return text[max(match.start - _CONTEXT_CHARACTERS, 0) : end]


def _find_matches(text: str, old: str) -> Iterator[_Match]:
    """Matches whole words and numbers, so 4 is not found in 48 or 4.90. Whitespace is ignored."""
    tokens = list(_TOKEN.finditer(text))
    words, wanted = [_plain(token[0]) for token in tokens], list(map(_plain, _TOKEN.findall(old)))
    # Searching the joined tokens as one string takes linear time for any input.
    joined, needle = ("\0" + "\0".join(each) + "\0" for each in (words, wanted))
    found = -1
    while wanted and (found := joined.find(needle, found + 1)) >= 0:
        first = joined.count("\0", 0, found)
        in_text = words[:first].count('"') % 2 == 1 and '"' not in wanted
        yield _Match(tokens[first].start(), tokens[first + len(wanted) - 1].end(), in_text)


def _plain(token: str) -> str:
    """Drops a decimal's trailing zeros, so that 4.90 matches 4.9 and 12.0 matches 12."""
    return token.rstrip("0").removesuffix(".") if "." in token and token[0].isdigit() else token


def _read(text: str) -> dict[str, Any]:
    try:
        parsed = json.loads(text, strict=False)
        if _is_storable(parsed, _MOST_LEVELS):
            return _validated(parsed)
        fault = _("it is nested too deeply, or holds a number or character that cannot be stored")
    except pydantic.ValidationError as error:
        fault = f"{'.'.join(map(str, error.errors()[0]['loc']))}: {error.errors()[0]['msg']}"
    except (ValueError, RecursionError):
        fault = _("it is no longer valid JSON")
    raise Invalid(_("With `new` in place of `old`, the flow is broken: %s.") % fault)


def _is_storable(value: object, levels_left: int) -> bool:
    """Repeats the checks of the API's parser, which saw `new` only as a string and not as JSON."""
    if isinstance(value, dict | list):
        parts = [*value, *value.values()] if isinstance(value, dict) else value
        return levels_left > 0 and all(_is_storable(part, levels_left - 1) for part in parts)
    if isinstance(value, str):
        return not _UNSTORABLE.search(value)
    return not isinstance(value, float) or math.isfinite(value)


def _without_stale_requires(edited: dict[str, Any], before: dict[str, Any]) -> dict[str, Any]:
    """Drops the names that an edited node no longer reads from its `requires`. Saving adds the new ones."""
    earlier = {node["id"]: node["params"] for node in before["nodes"]}
    for node in edited["nodes"]:
        if node["params"] != earlier.get(node["id"]):
            read = nodes.names_read(node)
            node["requires"] = [name for name in node["requires"] if name in read]
    return edited
