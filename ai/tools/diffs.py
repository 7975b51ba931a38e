"""Differences between two values, as the unified diffs that previews and cards show."""

import difflib
import json
from collections.abc import Sequence
from typing import Any

_CONTEXT = 3
# difflib's time grows faster than its input, so a longer changed stretch is shown as replaced whole.
_MAX_COMPARED_LINES = 2000


def diff(before: Any, after: Any) -> str:
    """A unified diff of two texts or JSON values, "" if they are equal. None stands for "not there"."""
    old, new = _lines(before), _lines(after)
    if old == new:
        return ""
    head = shared_start(old, new)
    tail = shared_start(old[head:][::-1], new[head:][::-1])
    start, unseen = max(head - _CONTEXT, 0), max(tail - _CONTEXT, 0)
    old, new = old[start : len(old) - unseen], new[start : len(new) - unseen]
    lines = ["--- before", "+++ after"]
    for hunk in _hunks(old, new):
        (_, old_from, _, new_from, _), (_, _, old_to, _, new_to) = hunk[0], hunk[-1]
        lines.append(f"@@ -{_span(start, old_from, old_to)} +{_span(start, new_from, new_to)} @@")
        for kind, old_from, old_to, new_from, new_to in hunk:
            if kind == "equal":
                lines += [f" {line}" for line in old[old_from:old_to]]
            else:
                lines += [f"-{line}" for line in old[old_from:old_to]]
                lines += [f"+{line}" for line in new[new_from:new_to]]
    return "\n".join(lines)


def _lines(value: Any) -> list[str]:
    if value is None or value == "":
        return []
    text = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False, default=str)
    return text.removesuffix("\n").split("\n")


def shared_start(old: Sequence[str], new: Sequence[str]) -> int:
    differing = (index for index, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1])
    return next(differing, min(len(old), len(new)))


def _hunks(old: list[str], new: list[str]) -> list[list[tuple[str, int, int, int, int]]]:
    if max(len(old), len(new)) > _MAX_COMPARED_LINES:
        return [[("replace", 0, len(old), 0, len(new))]]
    return list(difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT))


def _span(offset: int, start: int, end: int) -> str:
    return f"{offset + start + (end > start)},{end - start}"
