"""Makes sure that a call does what its user approved, and says what changed if it would not."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ai.tools import cards
from ai.tools.context import CallContext
from ai.tools.hooks import Preview, ToolError
from ai.tools.rows import FieldChange, Row, as_diff
from ai.tools.tool import Tool

Seen = dict[str, dict[str, list[str]]]  # By a row's `ref` and a field's key: its label and value.

STALE = "It changed after the preview was shown, so nothing was done. Read it again before asking again."
_LONGEST_SEEN = 200


class Stale(ToolError):
    def __init__(self, meanwhile: str = "") -> None:
        super().__init__(STALE)
        self.meanwhile = cards.cut(meanwhile)  # A diff for the user.


@dataclass(frozen=True)
class ShownPreview:
    """A preview as the user sees it, and all that it rests on: a fingerprint, and then the rows as seen."""

    preview: dict[str, Any]
    state: str
    skipped: Sequence[int] = ()  # The places of the rows that the user unticked.


def show(tool: Tool, call: CallContext) -> ShownPreview:
    made = _preview(tool, call)
    state = _fingerprint(made, call.arguments) + (json.dumps(seen_in(made.rows)) if made.rows else "")
    return ShownPreview(cards.of_preview(made), state)


def _preview(tool: Tool, call: CallContext) -> Preview:
    hooks = tool.options
    made = (hooks.preview or tool.preview)(call)
    if hooks.change:  # Only the site knows whether its hook will offer an undo.
        return made if hooks.preview else replace(made, undoable=None)
    return replace(made, undoable=tool.is_undoable(call)) if hooks.preview else made


def _fingerprint(preview: Preview, arguments: Mapping[str, Any]) -> str:
    shown = [str(preview.title), str(preview.text), preview.diff, str(preview.state), preview.etag]
    whole = json.dumps([*([] if preview.rows else shown), arguments], sort_keys=True)
    return hashlib.sha256(whole.encode()).hexdigest()


def seen_in(rows: Sequence[Row]) -> Seen:
    return {
        row.ref: {key: [label, _short(text)] for key, (label, text) in row.seen.items()}
        for row in rows
        if row.ref
    }


def _short(text: str) -> str:
    if len(text) <= _LONGEST_SEEN:
        return text
    return f"{text[:_LONGEST_SEEN]}… ({hashlib.sha256(text.encode(errors='replace')).hexdigest()[:8]})"


def _read(state: str) -> tuple[str, Seen]:
    fingerprint, brace, rest = state.partition("{")
    return fingerprint, json.loads(brace + rest) if brace else {}


def following(state: str, written: Seen) -> str:
    """A waiting call's state after an earlier call of its round wrote to the same rows, as the user knew."""
    fingerprint, seen = _read(state)
    return (
        fingerprint + json.dumps({ref: written.get(ref, fields) for ref, fields in seen.items()})
        if seen
        else state
    )


def confirm(tool: Tool, call: CallContext, approved: ShownPreview) -> Preview:
    """The preview as it is now, for the rows that stay ticked. Raises `Stale` if it is not as approved."""
    (fingerprint, seen), arguments = _read(approved.state), call.arguments
    if approved.skipped:
        call.arguments = tool.without_rows(arguments, approved.skipped)
    now = _preview(tool, call)
    if _fingerprint(now, arguments) != fingerprint:
        raise Stale(_told_instead(approved.preview, now))
    if any(_changes(now.rows, seen, {})):
        # A field that differs at every read, such as the time of day, is no change of the row.
        first = seen_in(now.rows)
        call.forget_reads()
        now = _preview(tool, call)
        if changed := list(_changes(now.rows, seen, first)):
            raise Stale(as_diff(changed))
    return now


def _changes(rows: Sequence[Row], approved: Seen, just_before: Seen) -> Iterator[Row]:
    now = seen_in(rows)
    for row in (row for row in rows if row.ref):
        old, new = approved.get(row.ref, {}), now[row.ref]
        earlier = just_before.get(row.ref, new)
        fields = [
            FieldChange(label, old[key][1] if key in old else None, new[key][1] if key in new else None)
            for key, (label, _) in (old | new).items()
            if old.get(key, [])[1:] != new.get(key, [])[1:] and earlier.get(key) == new.get(key)
        ]
        if fields:
            yield Row(row.name, "change", fields)


def _told_instead(approved: Mapping[str, Any], now: Preview) -> str:
    """What a site's own preview says now, where that differs."""
    shown = cards.of_preview(now)
    if all(shown[name] == approved.get(name) for name in ("title", "text", "diff")):
        return ""
    difference = shown["diff"].removeprefix("--- before\n+++ after\n")
    return "\n".join(
        filter(None, [f"@@ @@ {shown['title']}", shown["text"] and f" {shown['text']}", difference])
    )
