"""Finds the row that names a grid's columns, below any title."""

import re
import statistics
from collections.abc import Sequence

from ai.batch.reading.common import fold
from ai.core.errors import Invalid
from ai.files.common import Cells, quoted

SAMPLE_ROWS = 50
USUAL_NAME = re.compile(
    r"(prompt|question|query|queries|text|texte|texto|input|message|ticket|comment|feedback|review|request"
    r"|description|content|body|subject|task|instruction|sentence|frage|fragen|pregunta|domanda|vraag"
    r"|вопрос|текст|问题|問題|質問|질문)s?"
)
# Words that name a list of things, which a list of short prompts would hardly begin with.
LIST_NAME = re.compile(
    r"(name|title|word|term|phrase|keyword|topic|item|product|city|cities|country|countries|company|url"
    r"|id|code|number|date|email|address|note|issue|value|data|line|entry|idea|column)s?"
)
SENTENCE_START = re.compile(
    r"(hi|hello|hey|hallo|hola|bonjour|thanks|please|say|tell|write|give|show|list|explain|describe|define"
    r"|translate|summari[sz]e|what|who|why|how|where|when|which|i|my)\b|name an? "
)


def is_name(cell: str) -> bool:
    """Whether this reads like a column's name, and not like a sentence or a value."""
    cell = cell.strip()
    wide = sum(character >= "\u2e80" for character in cell)  # Scripts that put no spaces between words.
    is_short = 0 < len(cell) <= 40 and len(cell.split()) <= 3 and wide <= 6
    return is_short and not re.search(r"^[-+]?\d|\d.*\d.*\d|[?!.:。？！]$|: |\n", cell)


def is_usual_name(cell: str) -> bool:
    return bool(USUAL_NAME.fullmatch(fold(cell)))


def opens_sentence(cell: str) -> bool:
    return bool(SENTENCE_START.match(fold(cell)))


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
    return index if _is_preamble(sample, index) else None


def _is_heading(first: Cells, second: Cells) -> bool:
    """A title that is the wanted name, or the upper half of a header whose cells are merged downwards."""
    is_above = len(first.filled) == 1 or second.number == first.number + 1
    return is_above and len(second.filled) > len(first.filled) and all_names(second)


def _is_preamble(sample: Sequence[Cells], index: int) -> bool:
    """Whether the rows above this one are titles and details, so that it can be the header."""
    above, header, below = sample[:index], sample[index], sample[index + 1 : index + 2]
    if not above:
        return True
    is_set_apart = header.number > above[-1].number + 1
    if len(header.filled) == 1:
        if is_usual_name(above[0].filled[0]) and not is_set_apart:
            return False
        details = all(len(row.filled) > 1 or ":" in row.filled[0] for row in above[1:])
        return (details and len(above[0].filled) == 1) or (is_set_apart and len(above) <= 5)
    other_headers = [row for row in above if len(row.filled) >= len(header.filled) and all_names(row)]
    return not other_headers or (all_names(header) and (is_set_apart or not all(map(all_names, below))))


def find_header(sample: Sequence[Cells], wanted: frozenset[str]) -> int | None:
    """The header's position among these non-empty rows, or None for one column of prompts alone."""
    if (index := named_header(sample, wanted)) is not None:
        return index
    if not is_one_column(sample):
        if all_names(sample[0]) and is_usual_name(sample[0].filled[0]):
            return 0
        widest = max(len(row.filled) for row in sample)
        return next(index for index, row in enumerate(sample) if len(row.filled) > max(1, widest // 2))
    _refuse_unsplit(sample[0], wanted)
    top = [row.filled[0] for row in sample[:6]]
    for index, cell in enumerate(top):
        if {fold(cell)} == wanted and (index == 1 or not is_usual_name(top[0])):
            return index
    for index, cell in enumerate(top):
        is_title = len(sample) > index + 1 and is_usual_name(sample[index + 1].filled[0])
        if is_usual_name(cell) and not is_title and _is_preamble(sample, index):
            return index
    return _single_column_header(sample)


def _refuse_unsplit(first: Cells, wanted: frozenset[str]) -> None:
    """A spreadsheet that expected another delimiter puts each whole line into its first column."""
    parts = re.split(r"[,;\t]", first.filled[0])
    if len(parts) > 1 and wanted <= set(map(fold, parts)) and all(part == part.strip() for part in parts):
        raise Invalid(
            f"{first.place} has a whole header in one cell ({quoted(first.filled[0])}). Split the cells "
            "into columns, or give the right --delimiter. If it is one column, use --header-row."
        )


def _single_column_header(sample: Sequence[Cells]) -> int | None:
    cells = [row.filled[0] for row in sample]
    for index in range(1, min(6, len(sample) - 1)):
        above, row, below = sample[index - 1 : index + 2]
        is_set_apart = row.number - above.number > below.number - row.number
        is_preamble = index == 1 or all(cell.startswith("#") or ": " in cell for cell in cells[1:index])
        is_commented = all(cell.startswith("# ") for cell in cells[:index])
        is_unlike_the_next = is_name(cells[index]) and not is_name(cells[index + 1])
        if is_unlike_the_next and (is_commented or (is_set_apart and is_preamble)):
            return index
    first, rest = cells[0], cells[1:]
    if not rest or not is_name(first) or ", " in first or opens_sentence(first):
        return None
    words = re.split(r"[\s_-]+", fold(first))
    if any(is_usual_name(word) or LIST_NAME.fullmatch(word) for word in words) or _differs_from_values(
        first, rest
    ):
        return 0
    raise Invalid(
        f"{sample[0].place} ({quoted(cells[0])}) could be the column's name or the first prompt. "
        f"Use --header-row {sample[0].number} if it is the name, and --header-row 0 if it is a prompt."
    )


def _differs_from_values(first: str, rest: Sequence[str]) -> bool:
    """One word above phrases or words in another letter case, or a few words above far longer texts."""
    alike = sum(
        is_name(cell) and len(cell.split()) == 1 and cell.islower() == first.islower() for cell in rest
    )
    if len(first.split()) == 1 and alike * 2 <= len(rest):
        return True
    return statistics.median(map(len, rest)) >= 2 * len(first)
