"""The three types of node: the params that each takes, and how it gets its value."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from . import limits, values
from .expressions import Expression
from .faults import Fault, quoted, within

Evaluate = Callable[[Expression], object]


class Outcome(NamedTuple):
    value: object
    row: int | None = None  # The table row that matched, counted from 1.


class Formula:
    SHAPE = '{"expression": "price * 1.2"}'

    def __init__(self, params: Mapping[str, Any]) -> None:
        self.expression = _source(_only("expression", params, self.SHAPE))

    def sources(self) -> Iterator[tuple[str, str]]:
        yield "expression", self.expression

    def run(self, evaluate: Evaluate) -> Outcome:
        return Outcome(evaluate(Expression(self.expression)))


class Row(NamedTuple):
    when: str | None
    then: str


class Table:
    SHAPE = '{"rows": [{"when": "kg <= 1 and zone == \'EU\'", "then": "4.9"}, {"then": "9.9"}]}'

    def __init__(self, params: Mapping[str, Any]) -> None:
        rows = _only("rows", params, self.SHAPE)
        if not isinstance(rows, list) or not rows:
            raise Fault(f"rows must be a list of at least one row, as in {self.SHAPE}.")
        self.rows: list[Row] = []
        for number, row in enumerate(rows, 1):
            with within(f"row {number}"):
                if self.rows and self.rows[-1].when is None:
                    raise Fault("it is never reached, as the row before has no `when`.")
                self.rows.append(self._read(row))

    def _read(self, row: object) -> Row:
        if not isinstance(row, dict) or "then" not in row or row.keys() - {"when", "then"}:
            raise Fault(f"a row has `when` and `then`, and nothing else, as in {self.SHAPE}.")
        when = row.get("when")
        return Row(None if when in (None, "") else _source(when), _source(row["then"]))

    def sources(self) -> Iterator[tuple[str, str]]:
        for number, row in enumerate(self.rows, 1):
            if row.when is not None:
                yield f"row {number}, when", row.when
            yield f"row {number}, then", row.then

    def run(self, evaluate: Evaluate) -> Outcome:
        for number, row in enumerate(self.rows, 1):
            with within(f"row {number}"):
                matches = row.when is None or evaluate(Expression(row.when))
                if not isinstance(matches, bool):
                    raise Fault("`when` must give true or false.")
                if matches:
                    return Outcome(evaluate(Expression(row.then)), number)
        raise Fault("no row matches. A last row without `when` would catch the rest.")


class Template:
    SHAPE = '{"template": "Hello {{ name }}"}'
    # The expression ends at the first }} that is outside quotes and not followed by another }.
    _EXPRESSION = re.compile(r"""((?:"[^"]*+"|'[^']*+'|[^"'}]|\}(?!\}(?!\})))*+)\}\}""")
    # Refuse {% if %}, ${name} and {name}, which would otherwise reach callers as literal text.
    _OTHER_SYNTAX = re.compile(r"\{%|\$\{|\{[A-Za-z_][\w.]*+\}")

    def __init__(self, params: Mapping[str, Any]) -> None:
        text = _only("template", params, self.SHAPE)
        if not isinstance(text, str):
            raise Fault(f"the template must be text, as in {self.SHAPE}.")
        self.parts: list[tuple[str, str]] = []  # Each part is plain text and the expression that follows it.
        position = 0
        while (start := text.find("{{", position)) >= 0:
            match = self._EXPRESSION.match(text, start + 2)
            if match is None:
                raise Fault(f"{quoted(text[start:])} is never closed with }}}}.")
            self.parts.append((text[position:start], match[1].strip()))
            position = match.end()
        self.ending = text[position:]
        if any(map(self._OTHER_SYNTAX.search, [*(plain for plain, _ in self.parts), self.ending])):
            raise Fault("a template knows only {{ expression }}. For a choice, write {{ test ? 'a' : 'b' }}.")

    def sources(self) -> Iterator[tuple[str, str]]:
        for _, source in self.parts:
            yield "template", source

    def run(self, evaluate: Evaluate) -> Outcome:
        pieces, length = [], 0
        for plain, source in self.parts:
            pieces.append(plain + values.as_text(evaluate(Expression(source))))
            length += len(pieces[-1])
            if length > limits.VALUE_BYTES:
                raise Fault(TOO_LARGE)
        return Outcome("".join(pieces) + self.ending)


# A node's parsed params. Each constructor raises a Fault if they have the wrong shape, and `sources` yields
# (location, expression) for each expression in the node.
Logic = Formula | Table | Template
TYPES: dict[str, type[Logic]] = {"formula": Formula, "table": Table, "template": Template}
TOO_LARGE = f"its value is larger than {limits.VALUE_BYTES // limits.KIB} KiB."


def read(node: Mapping[str, Any]) -> Logic:
    if node["type"] not in TYPES:
        raise Fault(f"there is no node type {quoted(node['type'])}. Use formula, table or template.")
    return TYPES[node["type"]](node["params"])


def names_read(node: Mapping[str, Any]) -> list[str]:
    """Returns the names in the node's expressions. It skips invalid ones, which `checking` reports."""
    names: list[str] = []
    with suppress(Fault):
        for _, source in read(node).sources():
            with suppress(Fault):
                names += Expression(source).names()
    return list(dict.fromkeys(names))


def _only(key: str, params: Mapping[str, Any], shape: str) -> object:
    # Null and empty stand for absent, since some models fill in every field of a schema.
    given = [name for name, value in params.items() if name == key or value not in (None, "", [])]
    if given != [key]:
        raise Fault(f"params must be like {shape}, but have {quoted(given) if given else 'nothing'}.")
    return params[key]


def _source(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool | int | float):
        return values.as_text(value)
    raise Fault(f"{quoted(value)} must be an expression in a string, such as \"kg <= 1 and zone == 'EU'\".")
