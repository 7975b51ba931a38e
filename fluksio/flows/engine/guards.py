"""Rewrites an expression so that undefined arithmetic fails, and exact roots stay exact.

zen-engine gives null for 1 / 0, 0 for 0 ^ -1, -1 for (-1) ^ 0.5, and a little over 3 for 9 ^ 0.5.
"""

from .expressions import DEPTH_CHANGE, OPERATOR_WORDS, Expression, Token

# The language cannot raise an error, so a guard calls one of these functions with an invalid argument. Flows
# may not call them, so a failure in one always comes from a guard.
FAILURES = {"duration": "division by zero", "time": "a negative number has no fractional power"}

_BEFORE_DIVISOR, _AFTER_DIVISOR = " map([", '], # == 0 ? duration("none") : #)[0] '
# A fractional power is accurate to about 26 digits, so a result this close to a number with 12 decimals is
# rounded to that number. The division drops the zeros that rounding adds.
_ROOT = "map([#[0] ^ #[1]], abs(# - round(#, 12)) <= # / 1e24 ? round(#, 12) / 1.000000000000 : #)[0]"
_BEFORE_BASE = " map([["
_AFTER_EXPONENT = f"""]],
    -#[1] > 0 and #[0] == 0 ? duration("none")
    : #[1] % 1 == 0 ? #[0] ^ #[1]
    : -#[0] > 0 ? time("none")
    : {_ROOT})[0] """
_CONTINUES_AN_OPERAND = frozenset({"^", "??", ".", "(", "["})


def guarded(expression: Expression) -> str:
    pieces: list[str] = []
    endings: list[tuple[int, str]] = []  # The closing text and bracket depth of each open guard.
    # For each depth, the index in `pieces` where the current operand begins.
    operand_starts: dict[int, int] = {}
    depth, after_value = 0, False
    for before, token, _ in expression.in_context():
        pieces.append(expression.source[before.start + len(before.text) : token.start])
        if after_value and token.text not in _CONTINUES_AN_OPERAND:
            while endings and endings[-1][0] == depth:
                pieces.append(endings.pop()[1])
        if token.text == "^":
            pieces.insert(operand_starts.get(depth, 0), _BEFORE_BASE)
            pieces.append(",")
            endings.append((depth, _AFTER_EXPONENT))
        elif token.text in ("/", "%"):
            pieces.append(token.text + _BEFORE_DIVISOR)
            endings.append((depth, _AFTER_DIVISOR))
        else:
            pieces.append(token.text)
        depth += DEPTH_CHANGE.get(token.kind, 0)
        is_sign = token.text in ("+", "-") and not after_value
        after_value = _ends_a_value(before, token)
        if not (after_value or is_sign or token.text in (".", "??")):
            operand_starts[depth] = len(pieces)
    return "".join([*pieces, *(ending for _, ending in reversed(endings))])


def _ends_a_value(before: Token, token: Token) -> bool:
    if token.kind == "name":
        return token.text not in OPERATOR_WORDS or before.text == "."
    return token.kind in ("literal", "close")
