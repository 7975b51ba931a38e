"""The rules for a cell's text that CSV and .xlsx output share."""

import json
import re
from typing import Any

CELL_LIMIT = 32_767  # Excel counts in UTF-16 units.
FORMULA = re.compile(r"[\t\r]|[\s\x00-\x1f]*[-=+@－＝＋＠]")


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def is_too_long(text: str) -> bool:
    return len(text) * 2 > CELL_LIMIT and len(text.encode("utf-16-le")) > CELL_LIMIT * 2
