"""The values that flows take and give: their types, their bounds and their text."""

import json
from decimal import Decimal
from typing import Any

from . import limits
from .faults import Fault, quoted

TYPES: dict[str, tuple[type, ...]] = {
    "number": (int, float),
    "text": (str,),
    "boolean": (bool,),
    "list": (list,),
    "object": (dict,),
}
_EXACT_IN_A_FLOAT = 2**53


def as_json(value: object) -> str:
    if isinstance(value, Decimal):
        return format(value, "f")
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def size(text: str) -> int:
    return len(text.encode(errors="replace"))


def as_text(value: object) -> str:
    """Formats a value for a template's text, without quotes or exponents."""
    value = for_callers(value)
    if isinstance(value, str):
        return value
    return as_json(Decimal(repr(value)) if isinstance(value, float) else value)


def for_callers(value: object) -> object:
    """Converts a Decimal to an integer or the nearest float, for JSON. Nodes keep all 28 digits."""
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    return value


def check_input(value: object, type_name: str) -> None:
    if type(value) not in TYPES[type_name]:
        raise Fault(f"{quoted(value)} is not of the type {type_name}.")
    _check_bounds(value, depth=0)


def _check_bounds(value: object, depth: int) -> None:
    if isinstance(value, int | float) and not abs(value) < limits.LARGEST_NUMBER:
        raise Fault(f"a number must lie within ±{limits.LARGEST_NUMBER:.1e}.")
    if isinstance(value, list | dict):
        _check_depth(depth)
        for item in value.values() if isinstance(value, dict) else value:
            _check_bounds(item, depth + 1)


def _check_depth(depth: int) -> None:
    if depth >= limits.NESTING:
        raise Fault(f"lists and objects may be nested {limits.NESTING} deep.")


def rounded_floats(value: Any, depth: int = 0) -> Any:
    """Rounds the numbers in a list or object, which zen-engine returns as floats with a wrong last digit."""
    if isinstance(value, float):
        if abs(value) >= _EXACT_IN_A_FLOAT:
            raise Fault(f"a number in a list or object must lie within ±{_EXACT_IN_A_FLOAT:.0e} to be exact.")
        return int(value) if value.is_integer() else float(f"{value:.15g}")
    if isinstance(value, list):
        _check_depth(depth)
        return [rounded_floats(item, depth + 1) for item in value]
    if isinstance(value, dict):
        _check_depth(depth)
        return {key: rounded_floats(value[key], depth + 1) for key in sorted(value)}
    return value
