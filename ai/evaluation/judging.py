"""Compares what the model did with what a task expects. Each fault is a phrase for the report."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from ai.core.events import TurnStatus
from ai.core.text import to_json
from ai.evaluation.tasks import ApiStep, Task, Word
from ai.models import Call, CallState, Turn
from ai.tools import Answer

_NUMBER = re.compile(r"(?:(?<![\w.,])[-−])?\d+(?:[.,]\d+)*")


def faults(task: Task, turns: Sequence[Turn], calls: Sequence[Call]) -> Iterator[str]:
    last = turns[-1]
    if last.status != TurnStatus.completed:
        yield f"the turn {last.status}: {last.error}"
        return
    if last.finish != "stop" or not last.text.strip():
        yield "the answer is empty or was cut short"
    yield from _call_faults(task, calls)
    for choice in task.says:
        if not any(_says(last.text, word) for word in choice):
            yield f"the answer lacks {' or '.join(map(to_json, choice))}"
    yield from (f"the answer has {to_json(word)}" for word in task.never_says if _says(last.text, word))


def _call_faults(task: Task, calls: Sequence[Call]) -> Iterator[str]:
    if task.calls == [] and calls:
        yield f"it called {calls[0].name}, where no call was needed"
    done = [call for call in calls if call.state == CallState.OK]
    for wanted in task.calls or ():
        if not any(call.name == wanted.name and matches(call.arguments, wanted.arguments) for call in done):
            yield f"no call like {wanted.name} {to_json(wanted.arguments)} succeeded"
    may_write = {*task.writes, *task.asks, *(call.name for call in task.calls or ())}
    written = {call.name for call in calls if call.writes and call.state in (CallState.OK, CallState.UNKNOWN)}
    if unwanted := written - may_write:
        yield f"it changed something with {', '.join(sorted(unwanted))}"
    asked = {call.name for call in calls if call.asked}
    if asked != set(task.asks):
        got, expected = (", ".join(sorted(names)) or "nothing" for names in (asked, task.asks))
        yield f"it asked to approve {got}, and not {expected}"


def step_fault(step: ApiStep, answer: Answer) -> str:
    if answer.status != step.status if step.status else not answer.ok:
        return f"{step.operation} answered: {answer.error or answer.status}"
    if step.expect and not matches(answer.data, step.expect):
        data = answer.data if isinstance(answer.data, dict) else {}
        found = to_json({name: data.get(name) for name in step.expect})[:300]
        return f"{step.operation} gave {found}, and not {to_json(step.expect)}"
    return ""


def matches(found: Any, wanted: Any) -> bool:
    """Compares JSON values. `found` may have extra keys, and the wanted key `*` matches any key."""
    if isinstance(wanted, dict):
        return isinstance(found, dict) and all(_has(found, key, value) for key, value in wanted.items())
    if isinstance(wanted, list):
        return isinstance(found, list) and len(found) == len(wanted) and all(map(matches, found, wanted))
    return bool(found == wanted) and isinstance(found, bool) == isinstance(wanted, bool)


def _has(found: dict[str, Any], key: str, wanted: Any) -> bool:
    if key == "*":
        return any(matches(value, wanted) for value in found.values())
    return key in found and matches(found[key], wanted)


def _says(answer: str, word: Word) -> bool:
    """Text must match at the start of a word, ignoring case. A number must match by value."""
    if isinstance(word, str):
        return bool(re.search(rf"(?<![^\W_]){re.escape(_plain(word))}", _plain(answer), re.ASCII))
    return any(math.isclose(value, word) for text in _NUMBER.findall(answer) for value in _values(text))


def _plain(text: str) -> str:
    """Models write typographic apostrophes, hyphens and spaces where a task has plain ones."""
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'").replace("\u2010", "-")


def _values(number: str) -> Iterator[float]:
    """Yields both readings of a number, since a comma may mark decimals or separate thousands."""
    with_decimal_comma = re.sub(r"\.(?=\d{3}[.,])", "", number).replace(",", ".")
    for text in (with_decimal_comma, re.sub(r",(?=\d{3}\b)", "", number)):
        with suppress(ValueError):
            yield float(text.replace("−", "-"))
