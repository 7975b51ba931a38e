"""Calls zen-engine and rewords its errors. Only flow workers import this module."""

import json
import re
from collections.abc import Mapping
from decimal import Decimal

import zen

from . import guards, values
from .expressions import Expression
from .faults import Fault, quoted

# zen-engine would turn a number into a float and a range into text, so it is asked for the type too.
_WITH_TYPE = """map([({})], [
    type(#),
    type(#) == "number" ? string(#) : type(#) == "date" and not #.isValid() ? null : #
])"""
_NULL = "gives no value. Look for a missing field, an index past the end or an invalid date."
_MISMATCH = re.compile(r"Opcode (\w+): Unsupported type")
_NEEDS = {
    "Add": "+ needs two numbers or two texts (string(x) makes text)",
    "Compare": "<, <=, > and >= need two numbers or two dates",
    "In": "`in` needs a list or range on its right (for text, use contains)",
    "Not": "`not` needs true or false, and brackets around a comparison",
    **dict.fromkeys(
        ["Subtract", "Multiply", "Divide", "Modulo", "Exponent", "Negate"], "arithmetic needs numbers"
    ),
    **dict.fromkeys(["JumpIfFalse", "JumpIfTrue"], "a condition must be true or false"),
}


def check_syntax(expression: Expression) -> None:
    error = zen.validate_expression(expression.source)
    if error is None:
        return
    reason = error["source"]
    if reason == "Incomplete parser output":
        reason = "Write a choice as `test ? a : b`, text in quotes, and numbers as 0.5, below 7.9e28"
    elif "number of arguments" in reason:
        reason += ". min, max, sum and avg take one list, as in max([a, b])"
    raise Fault(f"cannot read {quoted(expression.source)}. {reason.rstrip('.')}.")


def evaluate(expression: Expression, known: Mapping[str, str]) -> object:
    """Evaluates with `known`, which maps each name to its JSON text. A number is returned as a Decimal."""
    context = ",".join(f'"{name}":{known[name]}' for name in expression.names())
    try:
        [[type_name, value]] = zen.evaluate_expression(
            _WITH_TYPE.format(guards.guarded(expression)), "{" + context + "}"
        )
    except BaseException as error:  # A panic in Rust arrives as a BaseException.
        raise Fault(f"{quoted(expression.source)} failed: {_in_plain_words(error)}.") from None
    if value is None:
        raise Fault(f"{quoted(expression.source)} {_NULL}")
    if type_name == "interval":
        raise Fault("a range is not a value. To list its numbers, write map([1..5], #).")
    return Decimal(value) if type_name == "number" else values.rounded_floats(value)


def _in_plain_words(error: BaseException) -> str:
    reason = str(error).partition("\n")[0]
    if isinstance(error, MemoryError):
        return "it needs too much memory"
    if reason.startswith('{"type"'):
        reason = str(json.loads(reason).get("source", reason))
    for function, meaning in guards.FAILURES.items():
        if f"`{function}`" in reason:
            return meaning
    if "overflow" in reason.lower() or "calculate exponent" in reason:
        return "the number is too large, or cannot be worked out"
    if (mismatch := _MISMATCH.match(reason)) and mismatch[1] in _NEEDS:
        return f"{_NEEDS[mismatch[1]]}, and a value is missing or of another type"
    return re.sub(r"^Opcode \w+: ", "", reason)[:200]
