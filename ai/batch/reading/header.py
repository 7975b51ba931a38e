"""Finds the row that names a grid's columns, below any title."""

import re
import statistics
from collections.abc import Sequence

from ai.batch.reading.common import Cells, fold, quoted
from ai.errors import Invalid

SAMPLE_ROWS = 50
USUAL_NAME = re.compile(
    r"(prompt|question|query|queries|text|texte|texto|input|message|ticket|comment|feedback|review|request"
    r"|description|content|body|subject|task|instruction|sentence|frage|fragen|pregunta|domanda|vraag"
    r"|вопрос|текст|问题|問題|質問|질문)s?"
)


def is_name(cell: str) -> bool:
    """Whether this reads like a column's name, and not like a sentence or a value."""
    cell = cell.strip()
    wide = sum(character >= "\u2e80" for character in cell)  # Scripts that put no spaces between words.
    is_short = 0 < len(cell) <= 40 and len(cell.split()) <= 3 and wide <= 6
    return is_short and not re.search(r"^[-+]?\d|\d.*\d.*\d|[?!.:。？！]$|\n", cell)


def is_usual_name(cell: str) -> bool:
    return bool(USUAL_NAME.fullmatch(fold(cell)))


def all_names(row: Cells) -> bool:
    return all(map(is_name, row.filled))


def holds(row: Cells, wanted: frozenset[str]) -> bool:
    return wanted <= {fold(cell) for cell in row.cells if len(cell) < 1000}


def is_one_column(sample: Sequence[Cells]) -> bool:
    return all(len(row.filled) == 1 for row in sample)


def named_header(sample: Sequence[Cells], wanted: frozenset[str]) -> int | None:
    """Where in these non-empty rows the wanted names stand, unless as values under an earlier header."""
    matches = [index for index, row in enumerate(sample) if holds(row, wanted)]
    if not matches:
        return None
    index = matches[0]
    if len(matches) > 1 and _is_heading(sample[index], sample[matches[1]]):
        return matches[1]
    return index if _is_preamble(sample[:index], sample[index]) else None


def _is_heading(first: Cells, second: Cells) -> bool:
    """A title that is the wanted name, or the upper half of a header whose cells are merged downwards."""
    is_above = len(first.filled) == 1 or second.number == first.number + 1
    return is_above and len(second.filled) > len(first.filled) and all_names(second)


def _is_preamble(above: Sequence[Cells], header: Cells) -> bool:
    if not above:
        return True
    is_set_apart = header.number > above[-1].number + 1
    if len(header.filled) == 1:
        if is_usual_name(above[0].filled[0]) and not is_set_apart:
            return False
        details = all(len(row.filled) > 1 or ":" in row.filled[0] for row in above[1:])
        return (details and len(above[0].filled) == 1) or (is_set_apart and len(above) <= 5)
    rivals = [row for row in above if len(row.filled) >= len(header.filled) and all_names(row)]
    return not rivals or (is_set_apart and all_names(header))


def find_header(sample: Sequence[Cells], wanted: frozenset[str]) -> int | None:
    """The header's position among these non-empty rows, or None for one column of prompts alone."""
    if (index := named_header(sample, wanted)) is not None:
        return index
    if not is_one_column(sample):
        if all_names(sample[0]) and is_usual_name(sample[0].filled[0]):
            return 0
        widest = max(len(row.filled) for row in sample)
        return next(index for index, row in enumerate(sample) if len(row.filled) > max(1, widest // 2))
    for index, row in enumerate(sample[:6]):
        is_title = len(sample) > index + 1 and is_usual_name(sample[index + 1].filled[0])
        if is_usual_name(row.filled[0]) and not is_title and _is_preamble(sample[:index], row):
            return index
    return _lone_header(sample)


def _lone_header(sample: Sequence[Cells]) -> int | None:
    cells = [row.filled[0] for row in sample]
    for index in range(1, min(6, len(sample) - 1)):
        above, row, below = sample[index - 1 : index + 2]
        is_set_apart = row.number - above.number > below.number - row.number
        is_preamble = index == 1 or all(cell.startswith("#") or ": " in cell for cell in cells[1:index])
        is_commented = all(cell.startswith("# ") for cell in cells[:index])
        is_unlike_the_next = is_name(cells[index]) and not is_name(cells[index + 1])
        if is_unlike_the_next and (is_commented or (is_set_apart and is_preamble)):
            return index
    words = cells[0].replace("_", " ").split()
    if len(cells) == 1 or not is_name(cells[0]):
        return None
    is_unlike_the_rest = statistics.median(map(len, cells[1:])) >= 2 * len(cells[0])
    if len(cells[0].split()) == 1 or any(map(is_usual_name, words)) or is_unlike_the_rest:
        return 0
    raise Invalid(
        f"{sample[0].place} ({quoted(cells[0])}) could be the column's name or the first prompt. "
        f"Use --header-row {sample[0].number} if it is the name, and --header-row 0 if it is a prompt."
    )
