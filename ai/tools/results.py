"""Fits a result into the room that it has, as valid JSON that says what was left out and how to get it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ai.core.text import to_json
from ai.tools import compaction
from ai.tools.arguments import checked
from ai.tools.things import name_of

_NOTE = (
    "Too long, so parts were left out where marked with …. "
    "Ask for less (a filter, a smaller page, one item), and never save this back."
)
_ROWS_LEFT_OUT = "Too long, so only rows {first} to {last} of {count} are here, and no link to a next page. "
_LISTS_CUT = (
    "Too long, so of the {count} rows in its long lists, counted through, only {first} to {last} are here. "
    "Never save this back. "
)
_ASK_FOR_LESS = "Ask for smaller pages to get the rest."
_ASK_AGAIN = 'For the rest, repeat this call with the extra argument "_from_row": {row}.'
_COMPACTED = "Every row is kept, but without empty fields, and with related things as id and name. "
_FOR_FIELDS = 'For any fields in full, repeat this call with the extra argument "_fields": [NAMES].'
_MARKER_ROOM = 40
_SMALLEST_SHARE = 60
_SMALL = 2000  # Characters. Compacting this little would save nothing.
_FEWEST_FIELDS = 6
_PORTION = {
    "_from_row": {"type": "integer", "minimum": 1},
    "_fields": {"type": "array", "items": {"type": "string"}},
}


class Portion(NamedTuple):
    """The portion of a read's rows that the model asks for. The site's API never hears of it."""

    from_row: int = 1
    fields: tuple[str, ...] = ()


def split_off_portion(arguments: dict[str, Any]) -> tuple[dict[str, Any], Portion]:
    if not (given := {name: arguments[name] for name in _PORTION if name in arguments}):
        return arguments, Portion()
    asked = checked({"properties": _PORTION}, given)
    rest = {name: value for name, value in arguments.items() if name not in _PORTION}
    return rest, Portion(asked.get("_from_row", 1), tuple(asked.get("_fields", ())))


def present(value: Any, limit: int, portion: Portion | None) -> str:
    """A result for the model. `portion` is None for a write, which cannot be repeated to see more."""
    path = _path_to_rows(value)
    if path is None:
        return (portion and _page_of_thing(value, limit, portion.from_row)) or shorten(value, limit)
    rows, notes = _at(value, path), dict[str, Any]()
    if portion:
        rows = [_only(row, portion.fields) for row in rows[portion.from_row - 1 :]]
    if not (portion and portion.fields):
        rows, notes = _compacted(rows, limit)
    value = _replaced(value, path, rows)
    if notes:
        notes["note"] = _COMPACTED + (_FOR_FIELDS if portion else "Read a row to see it whole.")
        value = {**_as_object(value), "_compacted": notes}
    return shorten(value, limit, portion)


def _page_of_thing(value: Any, limit: int, first: int) -> str:
    """One thing with a part of its long lists of rows. Empty if it fits whole, or has no such list."""
    if not isinstance(value, dict) or len(to_json(value)) <= limit:
        return ""
    lists = {name: item for name, item in value.items() if _is_long_list(item, limit)}
    rows = [(name, row) for name, items in lists.items() for row in items]
    room = limit - len(_LISTS_CUT + _ASK_AGAIN + to_json(dict.fromkeys(lists, ()))) - _MARKER_ROOM
    if not rows or room < 4 * _SMALLEST_SHARE:
        return ""
    page = _fit({name: item for name, item in value.items() if name not in lists}, room * 3 // 4)
    room -= len(to_json(page))
    last = first - 1
    for name, row in rows[last:]:
        row = _fit(row, room - 1) if last < first else row  # Every page gets on by at least one row.
        if (room := room - len(to_json(row)) - 1) < 0:
            break
        page.setdefault(name, []).append(row)
        last += 1
    note = _LISTS_CUT.format(count=len(rows), first=first, last=last)
    if first > len(rows):
        note = f"Its long lists have only {len(rows)} rows."
    advice = _ASK_AGAIN.format(row=last + 1) if last < len(rows) else ""
    return to_json({**page, "_shortened": (note + advice).strip()})


def _is_long_list(item: Any, limit: int) -> bool:
    is_of_rows = isinstance(item, list) and all(isinstance(row, dict) for row in item)
    return is_of_rows and len(to_json(item)) > limit // 10


def _only(row: Any, fields: tuple[str, ...]) -> Any:
    if not (fields and isinstance(row, dict)):
        return row
    return {name: value for name, value in row.items() if name == "id" or name in fields}


def _compacted(rows: list[Any], limit: int) -> tuple[list[Any], dict[str, Any]]:
    """Wide rows are cut down to a quarter of the limit. Narrow ones stay as they are while they fit."""
    if not rows or not all(isinstance(row, dict) for row in rows):
        return rows, {}
    size, is_wide = len(to_json(rows)), max(map(len, rows)) > compaction.WIDE
    if is_wide and size > _SMALL:
        compact, notes = compaction.compact(rows, limit // 4, _FEWEST_FIELDS)
    elif size > limit:
        compact, notes = compaction.compact(rows, limit, compaction.WIDE)
    else:
        return rows, {}
    return (compact, {"note": "", **notes}) if compact != rows else (rows, {})


def shorten(value: Any, limit: int, portion: Portion | None = None) -> str:
    """JSON text of at most `limit` characters (400 or more). Short fields, such as a count, are kept."""
    text = to_json(value)
    if len(text) <= limit:
        return text
    whole = {name: item for name, item in _as_object(value).items() if name != "_shortened"}
    fitted = _fit_object(whole, limit - len(_ROWS_LEFT_OUT + _ASK_AGAIN) - _MARKER_ROOM)
    path = _path_to_rows(whole)
    if path is None or (kept := _rows_kept(fitted, path, _at(whole, path))) == len(_at(whole, path)):
        return to_json({**fitted, "_shortened": _NOTE})
    first = portion.from_row if portion else 1
    note = _ROWS_LEFT_OUT.format(first=first, last=first - 1 + kept, count=first - 1 + len(_at(whole, path)))
    advice = _ASK_AGAIN.format(row=first + kept) if portion and kept else _ASK_FOR_LESS
    return to_json({**_without_next(fitted), "_shortened": note + advice})


def is_page(value: Any) -> bool:
    """It is a list of things, and not one thing."""
    if isinstance(value, dict) and not name_of(value):
        return bool(value.keys() & {"results", "items", "data"}) and _path_to_rows(value) is not None
    return isinstance(value, list)


def _path_to_rows(value: Any, depth: int = 2) -> tuple[str, ...] | None:
    """Where a page of rows has its list. One thing with a list inside it is not a page."""
    if isinstance(value, list):
        return ()
    if not (depth and isinstance(value, dict) and value) or "id" in value:
        return None
    sizes = {name: len(to_json(item)) for name, item in value.items() if not name.startswith("_")}
    largest = max(sizes, key=lambda name: (isinstance(value[name], list | dict), sizes[name]), default="")
    inner = _path_to_rows(value[largest], depth - 1) if largest else None
    return None if inner is None else (largest, *inner)


def _at(value: Any, path: tuple[str, ...]) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _replaced(value: Any, path: tuple[str, ...], rows: list[Any]) -> Any:
    return {**value, path[0]: _replaced(value[path[0]], path[1:], rows)} if path else rows


def _as_object(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {"data": value}


def _rows_kept(fitted: Any, path: tuple[str, ...], rows: list[Any]) -> int:
    kept = _at(fitted, path)
    if not isinstance(kept, list) or not kept:
        return 0
    return len(kept) - int(kept[-1] == _more_items(len(rows) - len(kept) + 1))


def _without_next(fields: dict[str, Any]) -> dict[str, Any]:
    """A link to the next page would skip the rows that were left out."""
    return {
        name: _without_next(value) if isinstance(value, dict) else value
        for name, value in fields.items()
        if isinstance(value, list) or "next" not in name.lower()
    }


def _more_items(count: int) -> str:
    return f"… ({count} more items)"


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
                return [*kept, _more_items(len(items) - position)]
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
