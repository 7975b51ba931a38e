"""The geometry of a bar chart with one stacked bar a day. The template draws it as SVG."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from django.utils.formats import date_format

from ai.admin.base import format_count

_HEIGHT = 1000
_DAY_WIDTH = 10
_LEAST_HEIGHT = 8  # This keeps a day with little use visibly different from a day with none.


@dataclass(frozen=True)
class Block:
    series: int
    x: int
    y: int
    height: int
    title: str


@dataclass(frozen=True)
class Chart:
    first: date
    last: date
    labels: Sequence[str]
    top: str
    width: int
    blocks: Sequence[Block]
    height = _HEIGHT
    bar_width = _DAY_WIDTH - 2


def draw(values: Mapping[date, Sequence[int]], labels: Sequence[str], first: date, last: date) -> Chart:
    days = [first + timedelta(days=offset) for offset in range((last - first).days + 1)]
    top = _round_up(max((sum(values.get(day, ())) for day in days), default=0))
    blocks = []
    for column, day in enumerate(days):
        y = _HEIGHT
        for series, value in enumerate(values.get(day, ())):
            if value:
                height = min(max(value * _HEIGHT // top, _LEAST_HEIGHT), y)
                y -= height
                title = f"{date_format(day)}: {format_count(value)} {labels[series]}"
                blocks.append(Block(series, column * _DAY_WIDTH + 1, y, height, title))
    return Chart(first, last, labels, format_count(top), len(days) * _DAY_WIDTH, blocks)


def _round_up(count: int) -> int:
    """Rounds up to one significant digit, so 4,312 becomes 5,000."""
    step: int = 10 ** (len(str(count)) - 1)
    return max(-(-count // step) * step, 1)
