"""A preview or a change as the JSON that a card shows, within the room that an event has."""

import json
import re
from collections.abc import Sequence
from typing import Any

from ai.core.text import clean, clean_json, to_json_bytes
from ai.tools.diffs import shared_start
from ai.tools.hooks import Change, Preview, ToolError
from ai.tools.rows import FieldChange, Row, as_diff

# The most bytes of a card's fields, as JSON.
_MAX_TITLE, _MAX_TEXT, _MAX_DIFF, _MAX_ROWS = 1000, 30_000, 70_000, 500_000
_VALUE_LENGTHS = (4000, 1000, 300, 100, 40)
_CONTEXT = 30  # Characters shown on each side of a change in a long text.


def of_preview(preview: Preview) -> dict[str, Any]:
    card = _texts(preview) | {"undoable": preview.undoable}
    if not preview.rows:
        return card
    if (rows := _rows(preview.rows)) is None:
        raise ToolError("This is too much to show the user at once. Split it into smaller calls.")
    return card | {"rows": rows}


def of_change(change: Change) -> dict[str, Any]:
    card = {name: text for name, text in _texts(change).items() if text or name != "text"}
    return card | {"rows": rows} if change.rows and (rows := _rows(change.rows)) else card


def _texts(shown: Preview | Change) -> dict[str, Any]:
    return {
        "title": cut(str(shown.title), _MAX_TITLE),
        "text": cut(str(shown.text), _MAX_TEXT),
        "diff": cut(shown.diff or as_diff(shown.rows)),
    }


def cut(text: str, limit: int = _MAX_DIFF) -> str:
    text, note = clean(text), "\n… (too long to show in full)"
    kept = text[:limit]
    while (size := len(json.dumps(kept))) > limit:
        kept = kept[: len(kept) * limit // size]
    return text if kept == text else kept + note


def _rows(rows: Sequence[Row]) -> list[dict[str, Any]] | None:
    for length in _VALUE_LENGTHS:
        shown: list[dict[str, Any]] = clean_json([_row(row, length) for row in rows])
        if len(to_json_bytes(shown)) <= _MAX_ROWS:
            return shown
    return None


def _row(row: Row, length: int) -> dict[str, Any]:
    return {
        "name": _clipped(row.name, 200),
        "action": row.action,
        "fields": [_field(field, length) for field in row.fields],
        "notes": [_clipped(note, max(length, 100)) for note in row.notes],
        "problem": _clipped(row.problem, 500),
    }


def _field(field: FieldChange, length: int) -> dict[str, str | None]:
    label, old, new = field
    if old and new and max(len(old), len(new)) > min(length, 300):
        old, new = _where_they_differ(old, new)
    return {"label": label, "old": old and _clipped(old, length), "new": new and _clipped(new, length)}


def _where_they_differ(old: str, new: str) -> tuple[str, str]:
    start = max(0, shared_start(old, new) - _CONTEXT)
    end = max(0, shared_start(old[start:][::-1], new[start:][::-1]) - _CONTEXT)
    old, new = ("…" * bool(start) + text[start : len(text) - end] + "…" * bool(end) for text in (old, new))
    return old, new


def _clipped(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}… (+{len(text) - length})"


def for_people(error: str) -> str:
    """An error without what only a program needs: the status code, and advice that names arguments."""
    plain = re.sub(r" \(\d{3} [A-Za-z ]+(, retry after \d+ s)?\)", "", error)
    sentences = re.split(r"(?<=[.!?])\s+", plain)
    return " ".join(each for each in sentences if "`" not in each) or plain.replace("`", "")
