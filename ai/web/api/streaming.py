"""One turn's events as server-sent events."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import suppress

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIRequest
from django.db import connections
from django.http import HttpRequest, StreamingHttpResponse

from ai import conf, rest
from ai.core import events
from ai.core.errors import AssistantError
from ai.core.events import Batch, Position, TurnStatus
from ai.core.text import to_json_bytes
from ai.engine import announcing, limits, pending, worker
from ai.engine.watching import Outbox
from ai.models import QueuedTurn, Turn, db
from ai.models.credentials import Credential
from ai.models.event_batch import catch_up
from ai.web import unsent_bytes

HEARTBEAT_SECONDS = 10
# Under WSGI a stream holds one of the server's workers, and gunicorn kills a worker after 30 seconds.
WSGI_SECONDS = 20
# A decision may need the very worker that the stream holds.
_WSGI_SECONDS_WHILE_WAITING = 2
_QUEUE_POLL_SECONDS = 1
_POLL_SECONDS = 0.2
_HEADERS = {
    "Cache-Control": "no-store, no-transform",
    "X-Accel-Buffering": "no",  # For nginx.
    "Content-Encoding": "identity",  # GZipMiddleware leaves an encoded response alone.
}

Reshape = Callable[[bytes], bytes]


def take_slot(request: HttpRequest) -> threading.Semaphore:
    return limits.take_slot(request.user.pk, "event streams", conf.current().max_streams_per_user)


async def events_of(
    request: HttpRequest,
    slot: threading.Semaphore,
    turn: Turn,
    after: int = 0,
    *,
    reshape: Reshape = lambda event: event,
    resumable: bool = True,
) -> StreamingHttpResponse:
    """Under WSGI a `resumable` stream ends early, and its client connects again."""
    stream = _Stream(rest.credential_of(request), slot, turn, after, reshape)
    if isinstance(request, ASGIRequest):
        return await event_stream(stream.pushed(unsent_bytes.of(request.scope)))
    return await event_stream(stream.polled(resumable))


async def event_stream(content: Iterator[bytes] | AsyncIterator[bytes]) -> StreamingHttpResponse:
    if isinstance(content, AsyncIterator):
        await sync_to_async(_release_connections)()
    return StreamingHttpResponse(content, content_type="text/event-stream; charset=utf-8", headers=_HEADERS)


def _release_connections() -> None:
    """Django would keep the request's connection until the stream ends."""
    for connection in connections.all(initialized_only=True):
        if not connection.in_atomic_block:
            connection.close()


class _Stream:
    """It ends without `done` if the user is signed out, the thread is deleted or the process stops."""

    def __init__(
        self, credential: Credential, slot: threading.Semaphore, turn: Turn, after: int, reshape: Reshape
    ) -> None:
        self._credential, self._slot, self._reshape = credential, slot, reshape
        self._turn, self._after = turn, after
        self._ended = False

    async def pushed(self, unsent: Callable[[], int]) -> AsyncIterator[bytes]:
        hub, outbox = worker.current().hub, Outbox(self._credential, unsent)
        hub.outboxes.add(outbox)
        announcing.open_streams.inc()
        try:
            yield b": open\n\n"  # Sends the headers on their way.
            with suppress(AssistantError, *db.OUTAGE):
                while not (self._turn.number or self._ended or outbox.closed_by):
                    yield await db.read(self._poll) or b": queued\n\n"
                    await asyncio.sleep(0 if self._turn.number else _QUEUE_POLL_SECONDS)
            if self._turn.number:
                hub.watch(outbox, self._position, one_turn=True)
            while outbox.watches and not (self._ended or outbox.closed_by):
                try:
                    async with asyncio.timeout(HEARTBEAT_SECONDS):
                        items = await outbox.take()
                except TimeoutError:
                    yield b"" if outbox.full else b": heartbeat\n\n"
                else:
                    yield self._encode(item for item in items if isinstance(item, Batch))
        finally:
            announcing.open_streams.dec()
            hub.remove(outbox)
            self._slot.release()

    def polled(self, resumable: bool) -> Iterator[bytes]:
        began = last_running = time.monotonic()
        try:
            with suppress(AssistantError, *db.OUTAGE):
                while not self._ended:
                    # A WSGI server notices that the client has left only when it writes.
                    yield (news := self._poll()) or b": waiting\n\n"
                    time.sleep(0 if news else _POLL_SECONDS)
                    if self._turn.status != TurnStatus.waiting:
                        last_running = time.monotonic()
                    give_up = min(began + WSGI_SECONDS, last_running + _WSGI_SECONDS_WHILE_WAITING)
                    if resumable and time.monotonic() > give_up:
                        return
        finally:
            self._slot.release()

    @property
    def _position(self) -> Position:
        return Position(self._turn.thread_id, self._turn.number, self._after)

    def _poll(self) -> bytes:
        """The new events in the record. It raises if the user's rights or the thread are gone."""
        self._turn = pending.find_turn(self._credential.user(), self._turn.pk)
        if self._turn.number:
            batches = catch_up(self._position)[0]
        else:
            batches = [_withdrawn(self._turn).after(self._after)] if not self._turn.is_open else []
        db.release_pooled()
        return self._encode(batch for batch in batches if batch.turn == self._turn.pk)

    def _encode(self, batches: Iterable[Batch]) -> bytes:
        lines = []
        for batch in batches:
            self._ended, self._after = batch.final, max(self._after, batch.last)
            for number, event in enumerate(batch.events, batch.seq):
                lines.append(b"id: %d\ndata: %s\n\n" % (number, self._reshape(event)))
        return b"".join(lines)


def _withdrawn(turn: Turn) -> Batch:
    """A turn that was withdrawn from its queue has no record, but its watchers still see it begin and end."""
    message = QueuedTurn.objects.get(pk=turn.pk).question["message"]
    start = events.Start(thread=turn.thread_id, turn=turn.pk, message=message, key=turn.key)
    told = [to_json_bytes(events.to_wire(event)) for event in (start, events.Done(status=TurnStatus.stopped))]
    return Batch(turn.thread_id, turn.pk, 0, 1, told, final=True)
