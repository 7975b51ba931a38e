"""How the engine says that something in a flow is wrong."""

import json
from collections.abc import Iterator
from contextlib import contextmanager


class Fault(Exception):
    """A sentence about what is wrong with a flow or its inputs, and what to do."""


@contextmanager
def within(place: str) -> Iterator[None]:
    """Puts the place in front of a fault raised inside."""
    try:
        yield
    except Fault as fault:
        raise Fault(f"{place}: {fault}") from None


def quoted(value: object) -> str:
    """A value as a sentence shows it: short, and on one line."""
    text = repr(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 70 else text[:69] + "…"
