"""Shows a cell's serial number as the date, time or duration that its format code asks for."""

import re
from collections.abc import Callable, Sequence
from datetime import date, timedelta

PART = re.compile(r"y+|m+|d+|h+|s+|\[(h+|m+|s+)\]", re.IGNORECASE)
MONTHS = "January February March April May June July August September October November December"
WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
SECONDS = {"h": 3600, "m": 60, "s": 1}


def is_date(tokens: Sequence[str]) -> bool:
    if any(token in ("#", "?") or token.lower() == "general" for token in tokens):
        return False
    parts = [token.lower() for token in tokens if PART.fullmatch(token)]
    return bool(parts) and ("0" not in tokens or any("s" in part for part in parts))


def show_date(serial: float, tokens: Sequence[str], literal: Callable[[str], str], *, from_1904: bool) -> str:
    codes = [token.lower() for token in tokens]
    places = codes.count("0")
    ticks = round(abs(serial) * 86400 * 10**places)
    seconds, fraction = divmod(ticks, 10**places)
    decimals = iter(str(fraction).zfill(places))
    has_half_days = "am/pm" in codes or "a/p" in codes
    shown = ["-" if serial < 0 else ""]
    for index, code in enumerate(codes):
        if code == "0":
            shown.append(next(decimals))
        elif code in ("am/pm", "a/p"):
            halves = "AM/PM" if code == "am/pm" else tokens[index]
            shown.append(halves.split("/")[seconds // 43200 % 2])
        elif not PART.fullmatch(code):
            shown.append(literal(tokens[index]))
        elif code[0] == "[":
            shown.append(str(seconds // SECONDS[code[1]]).zfill(len(code) - 2))
        elif code[0] in "hs" or _is_minutes(codes, index):
            shown.append(_clock_part(code, seconds, has_half_days))
        else:
            shown.append(_date_part(code, _day(-1 if serial < 0 else seconds // 86400, from_1904)))
    return "".join(shown)


def _is_minutes(codes: Sequence[str], index: int) -> bool:
    """`m` is the month, except after hours or before seconds."""
    before = [code for code in codes[:index] if PART.fullmatch(code)][-1:]
    after = [code for code in codes[index + 1 :] if PART.fullmatch(code)][:1]
    return codes[index] in ("m", "mm") and ("h" in "".join(before) or "s" in "".join(after))


def _clock_part(code: str, seconds: int, has_half_days: bool) -> str:
    number = seconds // SECONDS[code[0]] % (24 if code[0] == "h" else 60)
    if code[0] == "h" and has_half_days:
        number = number % 12 or 12
    return str(number).zfill(min(2, len(code)))


def _day(days: int, from_1904: bool) -> date:
    # The 1900 system counts a 29 February 1900 that never was.
    epoch = date(1904, 1, 1) if from_1904 else date(1899, 12, 31 if days < 60 else 30)
    if not 0 <= days <= (date.max - epoch).days:
        raise ValueError("no such date")
    return epoch + timedelta(days)


def _date_part(code: str, day: date) -> str:
    if code[0] == "y":
        return str(day.year) if len(code) > 2 else f"{day.year % 100:02}"
    if len(code) <= 2:
        return str(day.month if code[0] == "m" else day.day).zfill(len(code))
    name = MONTHS.split()[day.month - 1] if code[0] == "m" else WEEKDAYS.split()[day.weekday()]
    return name[0] if code == "mmmmm" else name[:3] if len(code) == 3 else name
