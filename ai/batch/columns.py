"""The output's columns: all of the input's, then the batch's own, then the schema's fields."""

import re
from collections.abc import Iterable
from typing import Any

from ai.batch.reading.rows import Row, Rows
from ai.batch.store import Result

OWN_COLUMNS = ("prompt", "answer", "status", "error")
WHOLE_OUTPUT = "output"
MAX_FIELDS = 2_000
PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,9})(\.[0-9]{0,4}[1-9])?")


class Columns:
    def __init__(self, rows: Rows, own: Iterable[str], fields: Iterable[str] = ()) -> None:
        self.own = list(own)
        self.fields = _renamed(list(fields), self.own, "output_")
        kept = [name for name in rows.columns if name != "prompt" or rows.prompt_column_differs]
        self.inputs = _renamed(kept, [*self.own, *self.fields.values()], "input_")
        self.names = [*self.inputs.values(), *self.own, *self.fields.values()]

    def values(self, row: Row, result: Result | None = None, *, numbers: bool = False) -> dict[str, Any]:
        """With `numbers`, input that reads as a plain number becomes one, as it was in its workbook."""
        given = {self.inputs[name]: value for name, value in row.values.items() if name in self.inputs}
        if numbers:
            given = {name: _number(value) for name, value in given.items()}
        if result is None:
            return {**given, "prompt": row.prompt}
        own = {
            "prompt": row.prompt,
            "answer": result.answer,
            "status": result.status,
            "error": result.error or None,
            "notices": " ".join(result.notices) or None,
            "thread": result.thread,
        }
        output = _fields(result.output)
        return {
            **given,
            **{name: own[name] for name in self.own},
            **{column: output.get(name) for name, column in self.fields.items()},
        }


def field_names(schema: dict[str, Any], results: Iterable[Result]) -> list[str]:
    """The schema's properties, and what else the answers hold, as with `$ref` or `anyOf`."""
    names = dict.fromkeys(schema.get("properties", {}))
    for result in results:
        if len(names) < MAX_FIELDS:  # The rest can still be read in `answer`.
            names.update(dict.fromkeys(_fields(result.output)))
    return list(names)[:MAX_FIELDS]


def _fields(output: Any) -> dict[str, Any]:
    if output is None:
        return {}
    return output if isinstance(output, dict) else {WHOLE_OUTPUT: output}


def _renamed(names: list[str], reserved: list[str], prefix: str) -> dict[str, str]:
    taken, renamed = {*names, *reserved}, {name: name for name in names}
    for name in reserved:
        if name in renamed:
            while renamed[name] in taken:
                renamed[name] = prefix + renamed[name]
            taken.add(renamed[name])
    return renamed


def _number(text: str) -> str | float:
    if not PLAIN_NUMBER.fullmatch(text):
        return text
    return float(text) if "." in text else int(text)
