"""Makes a list of rows smaller and keeps every row. Each step says what it left out."""

from collections import Counter
from typing import Any

from ai.core.text import to_json
from ai.tools.things import name_of

Row = dict[str, Any]

WIDE = 12  # Rows with more fields than this are seldom wanted whole.
_EMPTY: tuple[Any, ...] = (None, "", [], {})
_KEPT = ("id", "name", "title", "status", "state")


def compact(rows: list[Row], room: int, fewest_fields: int) -> tuple[list[Row], dict[str, Any]]:
    """The rows, and notes on them. Fields go until the rows fit `room`, or only `fewest_fields` are left."""
    rows = [{name: _in_brief(value) for name, value in row.items() if value not in _EMPTY} for row in rows]
    notes: dict[str, Any] = {}
    if shared := _shared(rows):
        notes["in_every_row"] = shared
        rows = _without(rows, set(shared))
    if dropped := _to_drop(rows, room - len(to_json(notes)), fewest_fields):
        notes["fields_left_out"] = dropped
        rows = _without(rows, set(dropped))
    return rows, notes


def _in_brief(value: Any) -> Any:
    """A choice becomes its value, and a related thing its id and name."""
    if isinstance(value, list):
        return [_in_brief(item) for item in value]
    if isinstance(value, dict) and value.keys() == {"value", "label"}:
        return value["value"]
    if isinstance(value, dict) and "id" in value and (name := name_of(value)):
        return {"id": value["id"], "name": name}
    return value


def _shared(rows: list[Row]) -> Row:
    first = rows[0] if len(rows) > 4 else {}
    candidates = (name for name in first if name not in _KEPT)
    return {name: first[name] for name in candidates if all(row.get(name) == first[name] for row in rows)}


def _to_drop(rows: list[Row], room: int, fewest_fields: int) -> list[str]:
    """Its own address and copies of its name always go. Then long fields go, late ones sooner."""
    sizes: Counter[str] = Counter()
    addresses = set()
    for row in rows:
        for name, value in row.items():
            sizes[name] += len(to_json({name: value})) - 1
            if "url" in name and isinstance(value, str) and value.rstrip("/").endswith(f"/{row.get('id')}"):
                addresses.add(name)
    cost = {name: size * (1 + 2 * place / len(sizes)) for place, (name, size) in enumerate(sizes.items())}
    copies = {name for name in sizes if all(row.get(name) == row.get("name") for row in rows)}
    dropped = (addresses | copies) - set(_KEPT)
    excess = sizes.total() + 2 * len(rows) - room - sum(sizes[name] for name in dropped)
    for name in sorted(sizes.keys() - _KEPT - dropped, key=cost.__getitem__, reverse=True):
        if excess > 0 and len(sizes) - len(dropped) > fewest_fields:
            dropped.add(name)
            excess -= sizes[name]
    return [name for name in sizes if name in dropped]


def _without(rows: list[Row], names: set[str]) -> list[Row]:
    return [{name: value for name, value in row.items() if name not in names} for row in rows]
