"""The frames that the server sends."""

from collections.abc import Iterator
from typing import Any

from ai.core.errors import AssistantError, OverLimit
from ai.core.text import clean
from ai.record.batches import Batch, compact
from ai.watching.outbox import Item

_FRAME_BYTES = 256 * 1024  # Well under Daphne's 1 MiB, which only a single large event comes near.
_LONGEST_ECHO = 200


def of(item: Item) -> Iterator[str]:
    if not isinstance(item, Batch):
        yield item.decode()
    elif item.events:
        for part in item.split(_FRAME_BYTES):
            events = b",".join(part.events).decode()
            yield f'{{"thread":"{part.thread}","turn":"{part.turn}","seq":{part.seq},"events":[{events}]}}'


def error(refusal: AssistantError, command: dict[str, Any]) -> bytes:
    """Says which command was refused, by what the client put in it."""
    body: dict[str, Any] = {"code": refusal.code, "detail": clean(str(refusal))}
    if isinstance(refusal, OverLimit):
        body["retry_after"] = refusal.retry_after
    named = {name: command.get(name) for name in ("op", "thread", "key")}
    echo = {name: value[:_LONGEST_ECHO] for name, value in named.items() if isinstance(value, str)}
    return compact({"error": body, **echo})
