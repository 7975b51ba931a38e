"""Lays a flow out from left to right, for the template that draws it as SVG."""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean
from typing import Any

WIDTH, HEIGHT = 148, 52
_COLUMN_GAP, _ROW_GAP, _MARGIN = 44, 14, 8
_LABEL_COLUMNS = 15


@dataclass(eq=False)
class Box:
    """An input or a node. A box without a `kind` is a lane: the gap where an edge crosses a column."""

    name: str
    kind: str = ""
    sources: list["Box"] = field(default_factory=list, repr=False)
    x: int = 0
    y: int = 0

    @property
    def height(self) -> int:
        return HEIGHT if self.kind else 0

    @property
    def middle(self) -> int:
        return self.y + self.height // 2


@dataclass(frozen=True)
class Graph:
    width: int
    height: int
    columns: int
    boxes: list[Box]
    arrows: list[str]  # The SVG paths that end at a box, and so get an arrowhead.
    lanes: list[str]  # The SVG paths that cross a column and continue in another path.


def lay_out(document: Mapping[str, Any]) -> Graph:
    """Also handles a draft with issues: it leaves out unknown names, and draws a cycle as a loop."""
    columns = _columns(document)
    height = max(map(_height, columns), default=0)
    for index, column in enumerate(columns):
        # Put each box level with its sources, so that fewer edges cross.
        column.sort(key=lambda box: fmean([source.middle for source in box.sources] or [height]))
        y = _MARGIN + (height - _height(column)) // 2
        for box in column:
            box.x, box.y = _MARGIN + index * (WIDTH + _COLUMN_GAP), y
            y += box.height + _ROW_GAP
    placed = [box for column in columns for box in column]
    return Graph(
        width=max((box.x + WIDTH for box in placed), default=0) + _MARGIN,
        height=height + 2 * _MARGIN,
        columns=len(columns),
        boxes=[box for box in placed if box.kind],
        arrows=[_curve(source, box) for box in placed if box.kind for source in box.sources],
        lanes=[f"{_curve(box.sources[0], box)}h{WIDTH}" for box in placed if not box.kind],
    )


def fitted(text: str) -> str:
    """Shortens a label to fit a box."""
    used = 0
    for index, character in enumerate(text):
        used += 2 if unicodedata.east_asian_width(character) in "WF" else 1
        if used > _LABEL_COLUMNS:
            return text[: index - 1] + "…"
    return text


def _columns(document: Mapping[str, Any]) -> list[list[Box]]:
    boxes = {each["name"]: Box(each["name"], "input") for each in document["inputs"]}
    boxes |= {node["id"]: Box(node["id"], node["type"] or "?") for node in document["nodes"]}
    requires = {
        node["id"]: [name for name in node["requires"] if name in boxes] for node in document["nodes"]
    }
    depth = _depths(list(boxes), requires)
    columns: defaultdict[int, list[Box]] = defaultdict(list)
    for name, box in boxes.items():
        columns[depth[name]].append(box)
    for name, box in boxes.items():
        readers = [other for other, needed in requires.items() if name in needed]
        # All edges from one box share its lanes, which keeps the picture tidy and its size bounded.
        lanes = [
            box,
            *(Box(name) for _ in range(depth[name] + 1, max(map(depth.__getitem__, readers), default=0))),
        ]
        for index, (earlier, lane) in enumerate(pairwise(lanes), depth[name] + 1):
            lane.sources.append(earlier)
            columns[index].append(lane)
        for reader in readers:
            boxes[reader].sources.append(lanes[max(depth[reader] - depth[name] - 1, 0)])
    return [columns[index] for index in sorted(columns)]


def _depths(names: Sequence[str], requires: Mapping[str, list[str]]) -> dict[str, int]:
    depth: dict[str, int] = {}

    def of(name: str) -> int:
        if name not in depth:
            depth[name] = 0  # This placeholder ends the recursion in a cycle.
            depth[name] = max((of(needed) + 1 for needed in requires.get(name, ())), default=0)
        return depth[name]

    return {name: of(name) for name in names}


def _height(column: list[Box]) -> int:
    return sum(box.height + _ROW_GAP for box in column) - _ROW_GAP


def _curve(source: Box, target: Box) -> str:
    start, pull = source.x + WIDTH, _COLUMN_GAP // 2
    if target.x <= source.x:  # Route a cycle's edge above the boxes, which would hide a straight one.
        above = min(source.y, target.y) - _MARGIN // 2 - 2
        return f"M{start} {source.middle}h6V{above}H{target.x - 7}V{target.middle}h7"
    return (
        f"M{start} {source.middle}C{start + pull} {source.middle} "
        f"{target.x - pull} {target.middle} {target.x} {target.middle}"
    )
