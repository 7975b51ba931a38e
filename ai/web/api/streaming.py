"""One turn's events as server-sent events."""

import asyncio
from collections.abc import AsyncIterator, Callable

from asgiref.sync import sync_to_async
from django.db import connections
from django.http import HttpRequest, StreamingHttpResponse

from ai import rest
from ai.core.events import Batch, Position
from ai.engine import announcing, worker
from ai.engine.watching import Outbox
from ai.models import Turn
from ai.web import unsent_bytes

HEARTBEAT_SECONDS = 10
_HEADERS = {
    "Cache-Control": "no-store, no-transform",
    "X-Accel-Buffering": "no",  # For nginx.
    "Content-Encoding": "identity",  # GZipMiddleware leaves an encoded response alone.
}


async def events_of(
    request: HttpRequest, turn: Turn, after: int = 0, reshape: Callable[[bytes], bytes] = lambda event: event
) -> StreamingHttpResponse:
    outbox = Outbox(rest.credential_of(request), unsent_bytes.of(getattr(request, "scope", {})))
    await sync_to_async(_release_connections)()
    stream = _stream(Position(turn.thread_id, turn.number, after), outbox, reshape)
    return StreamingHttpResponse(stream, content_type="text/event-stream; charset=utf-8", headers=_HEADERS)


def _release_connections() -> None:
    """Django would keep the request's connection until the stream ends."""
    for connection in connections.all(initialized_only=True):
        if not connection.in_atomic_block:
            connection.close()


async def _stream(at: Position, outbox: Outbox, reshape: Callable[[bytes], bytes]) -> AsyncIterator[bytes]:
    hub = worker.current().hub
    hub.watch(outbox, at, one_turn=True)
    announcing.open_streams.inc()
    try:
        yield b": open\n\n"  # Sends the headers on their way.
        ended = False
        while not ended and not outbox.closed_by:
            try:
                async with asyncio.timeout(HEARTBEAT_SECONDS):
                    batches = [item for item in await outbox.take() if isinstance(item, Batch)]
            except TimeoutError:
                yield b"" if outbox.full else b": heartbeat\n\n"
                continue
            # The hub removes the watch when the thread is deleted.
            ended = any(batch.final for batch in batches) or not outbox.watches
            yield b"".join(
                b"id: %d\ndata: %s\n\n" % (number, reshape(event))
                for batch in batches
                for number, event in enumerate(batch.events, batch.seq)
            )
    finally:
        announcing.open_streams.dec()
        hub.remove(outbox)
