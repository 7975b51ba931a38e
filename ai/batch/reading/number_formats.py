"""Shows a cell's number as its format code says (ECMA-376, 18.8.31), with English separators."""

import functools
import operator
import re
from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction

from ai.batch.reading.date_formats import is_date, show_date

TOKEN = re.compile(
    r'"[^"]*"?|[\\_*].|\[[^\]]*\]|general|am/pm|a/p|e[+-]|y+|m+|d+|h+|s+|.', re.IGNORECASE | re.DOTALL
)
CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)\s*(-?\d+(?:\.\d+)?)\]")
COMPARE = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "<>": operator.ne,
}
PADDING = {"0": "0", "?": " ", "#": ""}
WIDE = Context(prec=1000, rounding=ROUND_HALF_UP)
Tokens = Sequence[str]


def show_number(number: float, code: str, *, from_1904: bool = False) -> str:
    """Raises ValueError for a number that is no date, where the format asks for one."""
    value = Decimal(f"{number:.15g}")  # All the digits that a spreadsheet keeps.
    tokens, is_signed = _section(_sections(code), value)
    if is_date(tokens):
        return show_date(number, tokens, _literal, from_1904=from_1904).strip()
    shown = _unsigned(abs(value), tokens).strip()
    return f"-{shown}" if is_signed and value < 0 and re.search("[1-9]", shown) else shown


@functools.lru_cache(maxsize=512)
def _sections(code: str) -> list[list[str]]:
    sections: list[list[str]] = [[]]
    for token in TOKEN.findall(code[:255] or "General"):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return [tokens for tokens in sections[:3] if "@" not in tokens or is_date(tokens)] or [["General"]]


def _section(sections: Sequence[Tokens], value: Decimal) -> tuple[Tokens, bool]:
    """The part of the code for this value, and whether a minus sign has to be added."""
    conditions = [next(filter(None, map(CONDITION.fullmatch, tokens)), None) for tokens in sections]
    if any(conditions):
        for tokens, condition in zip(sections, conditions, strict=True):
            if condition is None or COMPARE[condition[1]](value, Decimal(condition[2])):
                return tokens, "-" not in tokens and "(" not in tokens
        return ["General"], True
    if value < 0 and len(sections) > 1:
        return sections[1], False
    return sections[2 if value == 0 and len(sections) > 2 else 0], True


def _literal(token: str) -> str:
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    if token.startswith('"'):
        return token.strip('"')
    return token[1:] if token.startswith("\\") else "" if token[0] in "[_*@" else token


def _unsigned(value: Decimal, tokens: Tokens) -> str:
    lowered = [token.lower() for token in tokens]
    places = [index for index, token in enumerate(tokens) if token in PADDING]
    if "general" in lowered or not places:
        return "".join(_general(value) if token.lower() == "general" else _literal(token) for token in tokens)
    value *= 100 ** tokens.count("%")
    for mark in ("e+", "e-"):
        if mark in lowered:
            return _scientific(value, tokens, lowered.index(mark))
    if "/" in tokens and tokens.index("/") - 1 in places:
        return _fraction(value, tokens, tokens.index("/"))
    return _fixed(value, tokens)


def _general(value: Decimal) -> str:
    """A narrow column would show fewer digits, but that depends on the screen."""
    return f"{value.normalize():f}" if not value or -10 < value.adjusted() < 21 else f"{value.normalize():E}"


def _fixed(value: Decimal, tokens: Tokens) -> str:
    tokens, is_grouped, thousands = _without_commas(tokens)
    point = tokens.index(".") if "." in tokens else len(tokens)
    before, after = tokens[:point], tokens[point + 1 :]
    rounded = _round(value.scaleb(-3 * thousands), _count_places(after))
    whole, _, decimals = f"{rounded:f}".partition(".")
    shown = _whole(whole.lstrip("0"), before, is_grouped)
    if point == len(tokens):
        return shown
    digits = iter(decimals.rstrip("0"))
    rest = (next(digits, PADDING[token]) if token in PADDING else _literal(token) for token in after)
    return f"{shown}.{''.join(rest)}"


def _count_places(tokens: Tokens) -> int:
    return sum(token in PADDING for token in tokens)


def _round(value: Decimal, places: int) -> Decimal:
    return value.quantize(Decimal(1).scaleb(-places), context=WIDE)


def _without_commas(tokens: Tokens) -> tuple[Tokens, bool, int]:
    """A comma between digits groups them; one after them divides by a thousand."""
    kept: list[str] = []
    is_grouped, thousands = False, 0
    for index, token in enumerate(tokens):
        if token != "," or not kept or kept[-1] not in PADDING:
            kept.append(token)
        elif _count_places(tokens[index + 1 : index + 2]):
            is_grouped = True
        else:
            thousands += 1
    return kept, is_grouped, thousands


def _whole(digits: str, tokens: Tokens, is_grouped: bool = False) -> str:
    """Fills the places from the right. The leftmost takes all the digits that remain."""
    places = [index for index, token in enumerate(tokens) if token in PADDING]
    shown = [_literal(token) for token in tokens]
    if not places:
        return "".join(shown) + digits
    if is_grouped:
        digits = re.sub(r"(?<=\d)(?=(\d{3})+$)", ",", digits.zfill(tokens.count("0")))
    for index in reversed(places):
        taken = digits if index == places[0] else digits[-1:]
        shown[index], digits = taken or PADDING[tokens[index]], digits[:-1]
    return "".join(shown)


def _scientific(value: Decimal, tokens: Tokens, mark: int) -> str:
    mantissa = tokens[:mark]
    point = mantissa.index(".") if "." in mantissa else mark
    step = max(1, _count_places(mantissa[:point]))
    exponent = value.adjusted() // step * step if value else 0
    if _round(value.scaleb(-exponent), _count_places(mantissa[point:])) >= 10**step:
        exponent += step
    sign = "-" if exponent < 0 else "+" if tokens[mark][1] == "+" else ""
    power = _whole(str(abs(exponent)), tokens[mark + 1 :])
    return f"{_fixed(value.scaleb(-exponent), mantissa)}{tokens[mark][0]}{sign}{power}"


def _fraction(value: Decimal, tokens: Tokens, slash: int) -> str:
    start, end = slash, slash + 1
    while start and tokens[start - 1] in PADDING:
        start -= 1
    while end < len(tokens) and (tokens[end] in PADDING or tokens[end].isdecimal()):
        end += 1
    below = "".join(tokens[slash + 1 : end])
    if below.isdecimal() and int(below):
        numerator, denominator = int(_round(value * int(below), 0)), int(below)
    else:
        numerator, denominator = (
            Fraction(value).limit_denominator(10 ** len(below) - 1 or 9).as_integer_ratio()
        )
    whole = 0
    if _count_places(tokens[:start]):
        whole, numerator = divmod(numerator, denominator)
    before = _whole(str(whole) if whole or not numerator else "", [t for t in tokens[:start] if t != ","])
    part = f"{numerator}/{denominator}" if numerator else ""
    return before + part + "".join(map(_literal, tokens[end:]))
