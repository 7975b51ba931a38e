"""How a call ended: what the model is told, what the user is shown, and what an undo needs."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ai.core.text import clean, clean_json, to_json
from ai.models import CallState
from ai.tools import cards, results
from ai.tools.confirming import Seen, seen_in
from ai.tools.hooks import Answer, Change

_MAX_ERROR = 8000


@dataclass(frozen=True)
class Outcome:
    state: CallState
    content: str  # JSON for the model.
    error: str = ""
    bad_arguments: bool = False
    change: dict[str, Any] | None = None
    undo: dict[str, Any] | None = None
    link: str = ""
    problem: str = ""  # The error in words for the user, where those differ.
    meanwhile: str | None = None  # Set if the approval was stale: a diff of what had changed.
    written: Seen = field(default_factory=dict)

    @property
    def ok(self) -> bool:
        return self.state == CallState.OK

    def noting(self, **notes: Any) -> "Outcome":
        """With more for the model to read beside the result."""
        data = json.loads(self.content)
        return replace(self, content=to_json((data if isinstance(data, dict) else {"data": data}) | notes))


def of_answer(answer: Answer, limit: int, portion: results.Portion | None) -> Outcome:
    if not answer.ok:
        return failed(answer.error, answer)
    data = {"ok": True, "status": answer.status} if answer.data is None else answer.data
    # Some APIs name the next page only in this header. Without it, the model would take one page for all.
    if following := re.search(r'<([^<>]*)>;\s*rel="?next\b', answer.headers.get("link", "")):
        data = {"data": data, "next": following[1]}
    return Outcome(CallState.OK, results.present(data, limit, portion))


def failed(error: str, answer: Answer | None = None) -> Outcome:
    content: dict[str, Any] = {"error": clean(error)[: _MAX_ERROR // 2]}
    if answer and answer.data is not None:
        content["answer"] = answer.data
    return Outcome(CallState.FAILED, results.shorten(content, _MAX_ERROR), content["error"])


def unknown(cause: str) -> Outcome:
    unsure = failed(f"{cause} It is unknown whether the change was made: check before trying again.")
    return replace(unsure, state=CallState.UNKNOWN)


def with_change(outcome: Outcome, change: Change) -> Outcome:
    steps = [
        {**vars(step), "arguments": dict(step.arguments), "expect": dict(step.expect)} for step in change.undo
    ]
    rows = [
        {**row.undo, "place": place, "name": row.name} for place, row in enumerate(change.rows) if row.undo
    ]
    undo: Mapping[str, Any] = {"steps": steps} if steps else {"rows": rows}
    stored = clean_json(json.loads(json.dumps(undo))) if steps or rows else None
    if left := [row for row in change.rows if row.problem]:
        outcome = outcome.noting(_not_done=[clean(f"{row.name}: {row.problem}")[:300] for row in left[:50]])
    return replace(outcome, change=cards.of_change(change), undo=stored, written=seen_in(change.rows))
