"""Shows a cell's number as its format code says (ECMA-376, 18.8.31), with English separators and names."""

import functools
import re
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal, localcontext

from openpyxl.utils.datetime import WINDOWS_EPOCH

# The short dates look different in each country, and the file does not say how. ISO cannot be misread.
BUILT_IN_FORMATS = {
    **dict.fromkeys([14, *range(27, 32), 36, *range(50, 59)], "yyyy-mm-dd"),
    **dict.fromkeys(range(32, 36), "hh:mm:ss"),
    22: "yyyy-mm-dd hh:mm",
    44: '"$"#,##0.00;"$"(#,##0.00);"$"-',  # openpyxl's codes for 44 and 47 lack their separators.
    47: "mm:ss.0",
}
TOKEN = re.compile(r'(?is)"[^"]*"?|[\\_*].|\[[^\]]*\]|general|am/pm|a/p|e[+-]|y+|m+|d+|h+|s+|.')
CONDITION = re.compile(r"\[([<=>]+)\s*(-?\d+(?:\.\d+)?)\]")
DATE_PART = re.compile(r"(?i)y+|m+|d+|h+|s+|\[(h+|m+|s+)\]")
SECONDS = {"h": 3600, "m": 60, "s": 1}
PADDING = {"0": "0", "?": " ", "#": ""}


def show_number(number: float, code: str, epoch: datetime = WINDOWS_EPOCH) -> str:
    """Raises ValueError or OverflowError for a number that is no date, where the format asks for one."""
    value = Decimal(f"{number:.15g}")  # A spreadsheet keeps no more digits.
    tokens, needs_sign = _section(_sections(code), value)
    if _is_date(tokens):
        return _date(number, tokens, epoch).strip()
    with localcontext(rounding=ROUND_HALF_UP):
        shown = _unsigned(abs(value), tokens).strip()
    return f"-{shown}" if needs_sign and value < 0 and re.search("[1-9]", shown) else shown


@functools.lru_cache(maxsize=512)
def _sections(code: str) -> list[list[str]]:
    """The tokens for positive numbers, negative ones and zero. A section for text is left out."""
    sections: list[list[str]] = [[]]
    for token in TOKEN.findall(code[:255] or "General"):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return [tokens for tokens in sections[:3] if "@" not in tokens or _is_date(tokens)] or [["General"]]


def _section(sections: list[list[str]], value: Decimal) -> tuple[list[str], bool]:
    """The part of the code for this value, and whether a minus sign has to be added."""
    conditions = [next(filter(None, map(CONDITION.fullmatch, tokens)), None) for tokens in sections]
    if any(conditions):
        for tokens, condition in zip(sections, conditions, strict=True):
            if condition is None or _relation(value, Decimal(condition[2])) in condition[1]:
                return tokens, "-" not in tokens and "(" not in tokens
        return ["General"], True
    if value < 0 and len(sections) > 1:
        return sections[1], False
    return sections[2 if value == 0 and len(sections) > 2 else 0], True


def _relation(value: Decimal, bound: Decimal) -> str:
    return "<" if value < bound else ">" if value > bound else "="


def _literal(token: str) -> str:
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    if token.startswith('"'):
        return token.strip('"')
    return token[1:] if token.startswith("\\") else "" if token[0] in "[_*@" else token


def _unsigned(value: Decimal, tokens: list[str]) -> str:
    codes = [token.lower() for token in tokens]
    if "general" in codes or PADDING.keys().isdisjoint(tokens):
        return "".join(_general(value) if token.lower() == "general" else _literal(token) for token in tokens)
    if re.search(r"\?/[?\d]", "".join(tokens)):  # A fraction is given as the decimal that it stands for.
        return _general(value)
    if "e+" in codes or "e-" in codes:
        return _scientific(value, "".join(code for code in codes if code in ("0", "#", ".", "e+", "e-")))
    return _fixed(value * 100 ** tokens.count("%"), tokens)


def _general(value: Decimal) -> str:
    """A narrow column would show fewer digits, but that depends on the screen."""
    return f"{value.normalize():f}" if not value or -10 < value.adjusted() < 21 else f"{value.normalize():E}"


def _scientific(value: Decimal, code: str) -> str:
    decimals = code.partition("e")[0].partition(".")[2]
    mantissa, _, exponent = f"{value:.{len(decimals)}E}".partition("E")
    return f"{mantissa}E{int(exponent) if value else 0:+03}"


def _fixed(value: Decimal, tokens: list[str]) -> str:
    tokens, is_grouped, thousands = _without_commas(tokens)
    point = tokens.index(".") if "." in tokens else len(tokens)
    places = sum(token in PADDING for token in tokens[point:])
    whole, _, decimals = f"{value.scaleb(-3 * thousands):.{places}f}".partition(".")
    digits = iter(decimals.rstrip("0"))
    rest = (next(digits, PADDING[token]) if token in PADDING else _literal(token) for token in tokens[point:])
    return _whole(whole.lstrip("0"), tokens[:point], is_grouped) + "".join(rest)


def _without_commas(tokens: list[str]) -> tuple[list[str], bool, int]:
    """A comma between digits groups them; one after them divides by a thousand."""
    kept: list[str] = []
    is_grouped, thousands = False, 0
    for token, following in zip(tokens, [*tokens[1:], ""], strict=True):
        if token != "," or not kept or kept[-1] not in PADDING:
            kept.append(token)
        elif following in PADDING:
            is_grouped = True
        else:
            thousands += 1
    return kept, is_grouped, thousands


def _whole(digits: str, tokens: list[str], is_grouped: bool) -> str:
    """Fills the places from the right. The leftmost takes all the digits that remain."""
    places = [index for index, token in enumerate(tokens) if token in PADDING]
    shown = [_literal(token) for token in tokens]
    if is_grouped:
        digits = re.sub(r"(?<=\d)(?=(\d{3})+$)", ",", digits.zfill(tokens.count("0")))
    for index in reversed(places):
        taken = digits if index == places[0] else digits[-1:]
        shown[index], digits = taken or PADDING[tokens[index]], digits.removesuffix(taken)
    return "".join(shown) + digits


def _is_date(tokens: list[str]) -> bool:
    codes = {token.lower() for token in tokens}
    parts = "".join(filter(DATE_PART.fullmatch, codes))
    return bool(parts) and codes.isdisjoint(["#", "?", "general"]) and ("0" not in codes or "s" in parts)


def _date(serial: float, tokens: list[str], epoch: datetime) -> str:
    codes = [token.lower() for token in tokens]
    places = codes.count("0")
    seconds, fraction = divmod(round(abs(serial) * 86400 * 10**places), 10**places)
    decimals = iter(str(fraction).zfill(places))
    shown = ["-" if serial < 0 else ""]
    for index, (token, code) in enumerate(zip(tokens, codes, strict=True)):
        if code == "0":
            shown.append(next(decimals))
        elif code in ("am/pm", "a/p"):
            shown.append((token if code == "a/p" else "AM/PM").split("/")[seconds // 43200 % 2])
        elif not DATE_PART.fullmatch(code):
            shown.append(_literal(token))
        elif code[0] in "[hs" or _is_minutes(codes, index):
            shown.append(_clock_part(code, seconds, has_half_days="am/pm" in codes or "a/p" in codes))
        elif serial < 0:
            raise ValueError("A date cannot be negative.")
        else:
            shown.append(_calendar_part(code, seconds // 86400, epoch))
    return "".join(shown)


def _is_minutes(codes: list[str], index: int) -> bool:
    """`m` is the month, except after hours or before seconds."""
    before = next(filter(DATE_PART.fullmatch, reversed(codes[:index])), "")
    after = next(filter(DATE_PART.fullmatch, codes[index + 1 :]), "")
    return codes[index] in ("m", "mm") and ("h" in before or "s" in after)


def _clock_part(code: str, seconds: int, *, has_half_days: bool) -> str:
    if code[0] == "[":  # A duration does not wrap around.
        return str(seconds // SECONDS[code[1]]).zfill(len(code) - 2)
    number = seconds // SECONDS[code[0]] % (24 if code[0] == "h" else 60)
    if code[0] == "h" and has_half_days:
        number = number % 12 or 12
    return str(number).zfill(min(2, len(code)))


def _calendar_part(code: str, days: int, epoch: datetime) -> str:
    # The 1900 system counts a 29 February 1900 that never was.
    day = epoch + timedelta(days + 1 if days < 60 and epoch == WINDOWS_EPOCH else days)
    if code[0] == "y":
        return f"{day:%Y}" if len(code) > 2 else f"{day:%y}"
    if len(code) <= 2:
        return str(day.month if code[0] == "m" else day.day).zfill(len(code))
    name = f"{day:%B}" if code[0] == "m" else f"{day:%A}"
    return name[0] if code == "mmmmm" else name[:3] if len(code) == 3 else name
