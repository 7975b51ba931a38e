"""Shortens a long result to valid JSON that says so."""

from typing import Any

from ai.core.text import to_json

_NOTE = (
    "Too long, so parts were left out where marked with …. "
    "Ask for less (a filter, a smaller page, one item), and never save this back."
)
_MARKER_ROOM = 40
_SMALLEST_SHARE = 60


def shorten(value: Any, limit: int) -> str:
    """JSON text of at most `limit` characters (500 or more). Short fields, such as a count, are kept."""
    text = to_json(value)
    if len(text) <= limit:
        return text
    whole = value if isinstance(value, dict) else {"data": value}
    room = limit - len(to_json({"_shortened": _NOTE}))
    return to_json({**_fit_object(whole, room), "_shortened": _NOTE})


def _fit(value: Any, room: int) -> Any:
    """Something like `value` whose JSON takes at most `room` characters."""
    if len(to_json(value)) <= room:
        return value
    if room >= _SMALLEST_SHARE:
        if isinstance(value, str):
            return _fit_text(value, room)
        if isinstance(value, list):
            return _fit_list(value, room)
        if isinstance(value, dict):
            return _fit_object(value, room)
    return "…"


def _fit_text(text: str, room: int) -> str:
    kept = text[: room - _MARKER_ROOM]
    while (size := len(to_json(kept))) > room - _MARKER_ROOM:
        kept = kept[: len(kept) * (room - _MARKER_ROOM) // size]  # Escapes make JSON longer than its text.
    return f"{kept}… ({len(text) - len(kept)} more characters)"


def _fit_list(items: list[Any], room: int) -> list[Any]:
    kept: list[Any] = []
    room -= _MARKER_ROOM
    for position, item in enumerate(items):
        # One huge item must not push out all the others.
        share = room - 1 if position == len(items) - 1 else room // 2
        size = len(to_json(item))
        if size >= room:
            if share < 10 * _SMALLEST_SHARE and kept:
                return [*kept, f"… ({len(items) - position} more items)"]
            item = _fit(item, share)
            size = len(to_json(item))
        kept.append(item)
        room -= size + 1
    return kept


def _fit_object(fields: dict[str, Any], room: int) -> dict[str, Any]:
    room -= _MARKER_ROOM
    sizes: dict[str, int] = {}
    least = 0
    for name, value in fields.items():
        size, overhead = len(to_json(value)), len(to_json(name)) + 2
        if least + min(size, _SMALLEST_SHARE) + overhead > room:
            break
        sizes[name] = size
        least += min(size, _SMALLEST_SHARE)
        room -= overhead
    fitted = {}
    # Small fields stay whole, and the large ones share what is left.
    for position, name in enumerate(sorted(sizes, key=sizes.__getitem__)):
        fitted[name] = _fit(fields[name], room // (len(sizes) - position))
        room -= len(to_json(fitted[name]))
    kept = {name: fitted[name] for name in sizes}
    return kept if len(kept) == len(fields) else {**kept, "…": f"{len(fields) - len(kept)} more fields"}
