"""The engine's exception, and helpers for wording its messages."""

import json
from collections.abc import Iterator
from contextlib import contextmanager


class Fault(Exception):
    """Something is wrong with a flow or its inputs. The message says what, and how to fix it."""


@contextmanager
def within(location: str) -> Iterator[None]:
    """Prefixes the message of any Fault that the block raises with `location`."""
    try:
        yield
    except Fault as fault:
        raise Fault(f"{location}: {fault}") from None


def quoted(value: object) -> str:
    """Formats a value for a message, shortened and on one line."""
    text = repr(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 70 else text[:69] + "…"
