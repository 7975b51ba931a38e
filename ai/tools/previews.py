"""What a call would change, and what it did change: by the site's hooks, or else by reading the thing."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from ai.core.text import clean, clean_json
from ai.tools.diffs import diff
from ai.tools.endpoints import Endpoint
from ai.tools.hooks import Answer, Change, Preview, ToolError
from ai.tools.registry import Tool
from ai.tools.visits import Visit

# Bytes as JSON. Together they stay under 100 KiB.
_MAX_TITLE, _MAX_TEXT, _MAX_DIFF = 1000, 30_000, 70_000
_NAMING_FIELDS = ("title", "name", "subject", "display")


@dataclass(frozen=True)
class Shown:
    """A preview as the user sees it, and a fingerprint of all that it rests on."""

    preview: dict[str, str]
    state: str


def preview_of(tool: Tool, visit: Visit) -> Preview:
    return tool.options.preview(visit) if tool.options.preview else _default_preview(tool, visit)


def shown(preview: Preview, visit: Visit) -> Shown:
    title, text = str(preview.title), str(preview.text)
    whole = json.dumps(
        [title, text, preview.diff, str(preview.state), preview.etag, visit.arguments], sort_keys=True
    )
    visible = {
        "title": _cut(title, _MAX_TITLE),
        "text": _cut(text, _MAX_TEXT),
        "diff": _cut(preview.diff, _MAX_DIFF),
    }
    return Shown(visible, hashlib.sha256(whole.encode()).hexdigest())


def before_change(tool: Tool, visit: Visit) -> Any:
    if tool.options.before:
        return tool.options.before(visit)
    return None if tool.reads or tool.options.change else _read_thing(tool, visit)


def change_of(tool: Tool, visit: Visit, before: Any, answer: Answer) -> Change | None:
    if tool.options.change:
        return tool.options.change(visit, before, answer)
    after = _read_thing(tool, visit) if isinstance(before, Answer) else None
    if after is None or not all(each.ok or each.status in (404, 410) for each in (before, after)):
        return None
    difference = diff(before.data if before.ok else None, after.data if after.ok else None)
    return Change(visit.registry.label(tool.name, visit.arguments), difference) if difference else None


def stored(change: Change) -> tuple[dict[str, str], dict[str, Any] | None]:
    """The change for its card, and its undo, as JSON."""
    card = {"title": _cut(str(change.title), _MAX_TITLE), "diff": _cut(change.diff, _MAX_DIFF)}
    steps = [
        {
            "operation": step.operation,
            "arguments": dict(step.arguments),
            "if_match": step.if_match,
            "expect": dict(step.expect),
        }
        for step in change.undo
    ]
    return card, clean_json(json.loads(json.dumps({"steps": steps}))) if steps else None


def _default_preview(tool: Tool, visit: Visit) -> Preview:
    title = visit.registry.label(tool.name, visit.arguments)
    text = "\n".join(
        f"{name}: {json.dumps(item, ensure_ascii=False)}" for name, item in visit.arguments.items()
    )
    thing = _read_thing(tool, visit)
    if thing is None or not isinstance(tool.target, Endpoint):
        return Preview(title, text)
    if thing.status == 429 or thing.status >= 500:
        raise ToolError(thing.error)
    if not thing.ok:
        # The right to write need not include the right to read, so the write itself is left to be refused.
        return Preview(title, text, state=str(thing.status))
    if isinstance(thing.data, dict) and (
        name := next(filter(None, map(thing.data.get, _NAMING_FIELDS)), None)
    ):
        title = title if str(name) in title else f"{title} (“{name}”)"
    reader = visit.registry.api.reader_of(tool.target)
    same_path = reader is not None and reader.path == tool.target.path
    return Preview(
        title,
        text,
        diff=_expected_diff(tool.target, visit, thing.data) if same_path else "",
        state=json.dumps([thing.etag or thing.data], sort_keys=True),
        # An ETag belongs to one address, and a weak one never satisfies If-Match.
        etag=thing.etag if same_path and not thing.etag.startswith("W/") else "",
    )


def _expected_diff(endpoint: Endpoint, visit: Visit, data: Any) -> str:
    if endpoint.method == "DELETE":
        return diff(data, None)
    fields = endpoint.fields.items()
    new = {f.name: visit.arguments[key] for key, f in fields if f.place == "body" and key in visit.arguments}
    if not isinstance(data, dict):
        return ""
    return diff({name: data[name] for name in new if name in data}, new)


def _read_thing(tool: Tool, visit: Visit) -> Answer | None:
    if not isinstance(tool.target, Endpoint) or tool.target.method == "GET":
        return None  # A GET that is listed as a write must not be run to preview itself.
    reader = visit.registry.api.reader_of(tool.target)
    if reader is None or any(t.target is reader and not t.reads for t in visit.registry.tools.values()):
        return None
    try:
        arguments = reader.check(tool.target.path_values(visit.arguments))
    except ToolError:
        return None  # It needs more than the path tells.
    return visit.send(reader, arguments)


def _cut(text: str, limit: int) -> str:
    text, note = clean(text), "\n… (too long to show in full)"
    kept = text[:limit]
    while (size := len(json.dumps(kept))) > limit:
        kept = kept[: len(kept) * limit // size]
    return text if kept == text else kept + note
