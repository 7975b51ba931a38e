"""How many bytes the web server holds for a client that reads slowly.

Daphne never makes `send` wait: it hands everything to Twisted, whose buffer has no limit. Neither offers a
public way to its size, so we read Twisted's private fields; without that, one stalled reader can fill the
process's memory. tests/turns/test_slow_readers.py fails if the fields change. Other servers make `send` wait,
and there the answer is zero.
"""

from collections.abc import Callable, Mapping
from typing import Any

SCOPE_KEY = "ai.unsent"


def meter(send: Any) -> Callable[[], int]:
    protocol = next(iter(getattr(send, "args", ())), None)  # Daphne's is partial(handle_reply, protocol).
    transport = getattr(protocol, "transport", None)
    while transport is not None and not hasattr(transport, "dataBuffer"):  # Under TLS or HTTP's channel.
        transport = getattr(transport, "transport", None)
    if transport is None:
        return _nothing
    return lambda: len(transport.dataBuffer) - transport.offset + transport._tempDataLen


def of(scope: Mapping[str, Any]) -> Callable[[], int]:
    unsent: Callable[[], int] = scope.get(SCOPE_KEY, _nothing)
    return unsent


def _nothing() -> int:
    return 0
