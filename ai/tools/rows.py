"""The things that one call touches, as people are shown them before it runs and afterwards."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

MOST_ROWS = 500  # In one call.


class FieldChange(NamedTuple):
    """In the site's own words. None stands for a side that is not there, as before a creation."""

    label: str
    old: str | None
    new: str | None


@dataclass(frozen=True)
class Row:
    name: str
    action: Literal["add", "change", "delete", "run"]
    fields: Sequence[FieldChange] = ()
    notes: Sequence[str] = ()  # Such as what a deletion takes with it.
    problem: str = ""  # Why the call left this row alone.
    ref: str = ""  # The same for the same thing in any call. Empty for one that does not exist yet.
    seen: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # Each field's label and value now.
    undo: Mapping[str, Any] | None = None  # JSON that its source needs to take the change back.


def as_diff(rows: Sequence[Row]) -> str:
    lines = []
    for row in rows:
        lines.append(f"@@ @@ {_one_line(row.name)}")
        if row.action == "delete" and not row.problem:
            lines += [f"-{_one_line(text)}" for text in (row.name, *row.notes) if text]
        for label, old, new in row.fields:
            for sign, text in (("-", old), ("+", new)):
                lines += [sign + line for line in f"{label}: {text}".split("\n") if text is not None]
        if row.problem:
            lines.append(f" {_one_line(row.problem)}")
    return "\n".join(lines)


def _one_line(text: str) -> str:
    return text.replace("\n", " ")
