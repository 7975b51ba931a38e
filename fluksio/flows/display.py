"""Shapes a version, and a run of it, for the templates."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from django.utils.translation import gettext_lazy as _

from . import graph
from .engine import nodes
from .engine.faults import Fault
from .engine.values import as_text
from .models import Version

_KINDS = {
    "input": _("Input"),
    "formula": _("Formula"),
    "table": _("Decision table"),
    "template": _("Template"),
}
_DIFF_KINDS = {"+": "added", "-": "removed", "@": "gap"}


@dataclass
class Run:
    """A run as the page shows it. It is empty until the flow has run, and then has outputs or a fault."""

    values: dict[str, Any] = field(default_factory=dict)
    rows: dict[str, int | None] = field(default_factory=dict)
    outputs: dict[str, Any] = field(default_factory=dict)
    fault: str = ""

    def output_texts(self) -> list[tuple[str, str]]:
        return [(name, as_text(value)) for name, value in self.outputs.items()]


def steps(version: Version, run: Run) -> list[dict[str, Any]]:
    """Describes each node for the template. `logic` is None if the node's params are invalid."""
    return [
        {**node, **_facts(node["id"], node["type"], version, run), "logic": _logic(node)}
        for node in version.document["nodes"]
    ]


def picture(version: Version, run: Run) -> dict[str, Any]:
    laid_out = graph.lay_out(version.document)
    boxes = []
    for box in laid_out.boxes:
        facts = _facts(box.name, box.kind, version, run)
        caption = graph.fitted(facts["value"] or str(facts["kind"]))
        boxes.append({**facts, "box": box, "label": graph.fitted(box.name), "caption": caption})
    return {"graph": laid_out, "boxes": boxes, "box_width": graph.WIDTH, "box_height": graph.HEIGHT}


def diff_lines(unified: str) -> list[tuple[str, str]]:
    """Each line's kind and text, without the diff's own heading."""
    lines = []
    for line in unified.split("\n")[2:]:
        lines.append((_DIFF_KINDS.get(line[0], "same"), line[1:]))
        if line[0] == "@" and (node := line.partition(" @@ ")[2]):
            lines.append(("same", node))
    return lines[1:]


def curl(url: str, body: Mapping[str, Any]) -> str:
    """Builds a POSIX shell command. Its JSON is plain ASCII, so it carries no terminal control codes."""
    return " \\\n  ".join(
        [
            f"curl {shlex.quote(url)}",
            '-H "Authorization: Bearer $TOKEN"',
            "-H 'Content-Type: application/json'",
            f"-d {shlex.quote(json.dumps(body))}",
        ]
    )


def shown(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _facts(name: str, kind: str, version: Version, run: Run) -> dict[str, Any]:
    return {
        "kind": _KINDS.get(kind, kind),
        "is_output": name in version.document["outputs"],
        "has_issue": any(issue["at"] == name for issue in version.issues),
        "value": shown(run.values[name]) if name in run.values else "",
        "row": run.rows.get(name),
    }


def _logic(node: Mapping[str, Any]) -> nodes.Logic | None:
    try:
        return nodes.read(node)
    except Fault:
        return None
