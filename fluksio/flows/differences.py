"""Diffs two flow documents. It compares outlines of them, which are easier to read than JSON."""

import difflib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from .engine import nodes
from .engine.faults import Fault

Document = Mapping[str, Any]


def unified(before: Document | None, after: Document | None) -> str:
    """Returns a unified diff, which is empty for equal documents. None means that the flow does not exist."""
    old, new = (list(_outline(document)) if document else [] for document in (before, after))
    lines = difflib.unified_diff(old, new, "before", "after", lineterm="")
    return "\n".join(_with_its_node(line, old) for line in lines)


def _with_its_node(line: str, old: list[str]) -> str:
    """A hunk that begins inside a node names that node, as git names a function."""
    if not (hunk := re.match(r"@@ -([1-9]\d*)", line)) or not old[int(hunk[1]) - 1].startswith(" "):
        return line
    return f"{line} {next(each for each in reversed(old[: int(hunk[1])]) if not each.startswith(' '))}"


def _outline(document: Document) -> Iterator[str]:
    yield f"title: {_shown(document['title'])}"
    if "description" in document:
        yield f"description: {_shown(document['description'])}"
    for each in document["inputs"]:
        default = f" = {_json(each['default'])}" if "default" in each else ""
        yield f"input {_shown(each['name'])}: {_shown(each['type'])}{default}"
        yield from _description(each)
    for node in document["nodes"]:
        yield f"{_shown(node['type'])} {_shown(node['id'])}({', '.join(map(_shown, node['requires']))})"
        yield from _description(node)
        yield from (f"    {line}" for line in _logic(node))
    yield f"outputs: {', '.join(map(_shown, document['outputs']))}"


def _description(part: Document) -> list[str]:
    return [f"    # {_shown(part['description'])}"] if "description" in part else []


def _logic(node: Document) -> list[str]:
    try:
        logic = nodes.read(node)
    except Fault:
        return [f"params: {_json(node['params'])}"]
    if isinstance(logic, nodes.Table):
        return [
            f"{'otherwise' if row.when is None else 'when ' + _shown(row.when)} → {_shown(row.then)}"
            for row in logic.rows
        ]
    return [_shown(logic.expression if isinstance(logic, nodes.Formula) else node["params"]["template"])]


def _shown(text: str) -> str:
    """Escapes line breaks and invisible characters, so that no text can fake a line of an approval's diff."""
    return text if text.isprintable() and text == text.strip() else repr(text)


def _json(value: object) -> str:
    return _shown(json.dumps(value, ensure_ascii=False, sort_keys=True))
