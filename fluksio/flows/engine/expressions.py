"""Tokenizes expressions, to find the names that they read and the mistakes that zen-engine misses.

For example, zen-engine silently treats an unknown name as null.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from . import limits
from .faults import Fault, quoted

OPERATOR_WORDS = frozenset({"and", "or", "not", "in", "as"})
RESERVED = OPERATOR_WORDS | {"true", "false", "null"}
FUNCTIONS = frozenset(
    {"abs", "avg", "ceil", "floor", "max", "median", "min", "mode", "rand", "round", "sum", "trunc"}
    | {"contains", "endsWith", "extract", "fuzzyMatch", "len", "lower", "matches", "split", "startsWith"}
    | {"trim", "upper", "all", "count", "filter", "flatMap", "flatten", "map", "none", "one", "some"}
    | {"keys", "merge", "mergeDeep", "values", "bool", "isNumeric", "number", "string", "type", "d", "date"}
)

_INSTEAD = {
    "&&": "and",
    "||": "or",
    "=": "==",
    "===": "==",
    "!==": "!=",
    "<>": "!=",
    "**": "^",
    "=>": "# for the item, as in map(items, #.price)",
    ";": "a node of its own for each step",
}
_TOKEN = re.compile(
    r"""(?P<literal>\d[\d_]*(?:\.(?!\.)\d*)?(?:e[+-]?\d+)?|"[^"]*"|'[^']*'|\#)
      | (?P<name>(?:[^\W\d]|\$)[\w$\#]*)
      | (?P<open>[(\[{]) | (?P<close>[)\]}])
      | (?P<symbol>[=!]==|[=!<>]=|=>|<>|&&|\|\||\*\*|\?\?|\.\.|\S)""",
    re.VERBOSE,
)
_BACKTICK_TEXT = re.compile(r".(?:[^`$]|\$(?!\{))*(`|\$\{)", re.DOTALL)
_BACKTICK_KINDS = {("`", "`"): "literal", ("`", "${"): "open", ("}", "${"): "symbol", ("}", "`"): "close"}
DEPTH_CHANGE = {"open": 1, "close": -1}


class Token(NamedTuple):
    kind: str
    text: str
    start: int


_EDGE = Token("symbol", "", 0)


class Expression:
    """A tokenized expression. The constructor raises a Fault for mistakes that the tokens reveal."""

    def __init__(self, source: str) -> None:
        if len(source) > limits.EXPRESSION_CHARACTERS:
            raise Fault(f"an expression may have {limits.EXPRESSION_CHARACTERS:,} characters. Split it up.")
        self.source = source
        self._tokens = list(scan(source))
        if not self._tokens:
            raise Fault("the expression is empty.")
        self._check_symbols()
        self._check_calls()

    def aliases(self) -> set[str]:
        """Returns the names given to list items, as in `map(items as item, item.price)`."""
        return {token.text for before, token, _ in self.in_context() if before.text == "as"}

    def names(self) -> list[str]:
        """Returns the inputs and nodes that the expression reads, in order."""
        aliases = self.aliases()
        found = (
            token.text
            for before, token, after in self.in_context()
            if token.kind == "name" and before.text != "." and after.text != "("
            if not (before.text in ("{", ",") and after.text == ":")  # An object's key.
        )
        return [name for name in dict.fromkeys(found) if name not in RESERVED and name not in aliases]

    def in_context(self) -> Iterator[tuple[Token, Token, Token]]:
        padded = [_EDGE, *self._tokens, _EDGE]
        return zip(padded, padded[1:], padded[2:], strict=False)

    def _check_symbols(self) -> None:
        depth = 0
        for token in self._tokens:
            if token.text in _INSTEAD:
                raise Fault(f"there is no {token.text} here. Use {_INSTEAD[token.text]}.")
            if token.text in ("'", '"', "`"):
                raise Fault(f"a {token.text} is never closed. Text cannot hold its own quotation mark.")
            depth += DEPTH_CHANGE.get(token.kind, 0)
            if depth > limits.NESTING:
                raise Fault(f"brackets may be nested {limits.NESTING} deep. Split the expression up.")
        if depth:
            raise Fault(f"the brackets in {quoted(self.source)} do not match.")

    def _check_calls(self) -> None:
        for before, token, after in self.in_context():
            is_call = token.kind == "name" and after.text == "(" and before.text != "."
            if is_call and token.text not in FUNCTIONS | OPERATOR_WORDS:
                known = ", ".join(sorted(FUNCTIONS))
                raise Fault(f"there is no function {quoted(token.text)}. There are: {known}.")


def scan(source: str) -> Iterator[Token]:
    position, in_backticks = 0, False
    while match := _TOKEN.search(source, position):
        token = Token(str(match.lastgroup), match[0], match.start())
        # In `a ${b} c`, the text on either side of an expression counts as its brackets.
        if token.text == ("}" if in_backticks else "`"):
            text = _BACKTICK_TEXT.match(source, token.start)
            in_backticks = text is not None and text[1] == "${"
            if text:
                token = Token(_BACKTICK_KINDS[token.text, text[1]], text[0], token.start)
        yield token
        position = token.start + len(token.text)
