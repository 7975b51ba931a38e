"""The websocket's consumer. It passes commands to the engine, and then only watches."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, assert_never

from channels.exceptions import StopConsumer
from channels.generic.websocket import AsyncWebsocketConsumer
from django.utils.functional import SimpleLazyObject

from ai import rest
from ai.core.errors import AssistantError, NotSignedIn, OverLimit, TooLarge
from ai.core.events import Position
from ai.core.text import to_json_bytes
from ai.engine import announcing, service, worker
from ai.engine.watching import Outbox
from ai.models import db
from ai.models.credentials import User, chatting_user
from ai.web import unsent_bytes
from ai.web.websocket import handshake, protocol

BURST = 300  # Commands.
A_SECOND = 50
MAX_FRAME_BYTES = 1024 * 1024
MAX_WAITING_BYTES = 8 * 1024 * 1024
_FRAME_OVERHEAD = 256

Frame = dict[str, Any]


class AssistantConsumer(AsyncWebsocketConsumer):  # type: ignore[misc]
    channel_layer_alias = ""  # A socket needs no channel, since the worker has one for all of them.

    def __init__(self) -> None:
        super().__init__()
        self._hub = worker.current().hub
        self._rate = RateLimit()
        self._sender: asyncio.Task[None] | None = None

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        inbox = Inbox(receive, self._cut_off)
        try:
            await super().__call__(scope, inbox.receive, send)
        finally:  # Channels skips `disconnect` after an error.
            inbox.close()
            self._clean_up()

    async def dispatch(self, message: dict[str, Any]) -> None:
        # Channels' own would first wait for its shared thread, to close connections that we never open there.
        await getattr(self, message["type"].replace(".", "_"))(message)

    async def websocket_disconnect(self, message: dict[str, Any]) -> None:
        raise StopConsumer

    async def frame_too_large(self, message: dict[str, Any]) -> None:
        if self._sender:
            refusal = TooLarge(f"A frame may have at most {MAX_FRAME_BYTES >> 20} MiB. Shorten the message.")
            self._outbox.put_notice(protocol.error_frame(refusal, {}))

    async def connect(self) -> None:
        try:
            credential = handshake.credential_of(self.scope)
            await db.read(chatting_user, credential)
        except Exception as error:
            # The socket is accepted and then closed, since a browser cannot see why a handshake failed.
            await self.accept()
            await self._close_for(rest.as_refusal(error, "Opening a websocket"))
            return
        await self.accept()
        self._outbox = Outbox(credential, unsent_bytes.of(self.scope))
        self._hub.outboxes.add(self._outbox)
        self._sender = asyncio.create_task(self._send_frames())
        announcing.open_sockets.inc()

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        if not self._sender or self._outbox.closed_by:
            return
        sent: dict[str, Any] = {}
        try:
            allowed = self._rate.allows_one()
            sent = protocol.read(text_data)
            if not allowed:
                raise OverLimit("This socket sends too many commands. Wait a second.", retry_after=1)
            await self._obey(protocol.parse(sent))
        except NotSignedIn as refusal:
            self._outbox.close(refusal)
        except Exception as error:
            self._outbox.put_notice(protocol.error_frame(rest.as_refusal(error, "A websocket command"), sent))
        if self._rate.is_flooded or self._outbox.overflows:
            self._cut_off()

    def _cut_off(self) -> None:
        if self._sender:
            self._outbox.close(
                OverLimit("This socket sends far more than it waits for or reads.", retry_after=1)
            )

    async def _obey(self, command: protocol.Command) -> None:
        match command:
            case protocol.Ping():
                self._outbox.put_notice(b'{"pong":true}')
            case protocol.Unwatch():
                self._hub.unwatch(self._outbox, command.thread)
            case protocol.Send():
                await self._start_turn(command)
            case protocol.Watch():
                user = await self._user()
                at = await db.read(service.position, user, command.thread, command.turn, command.after or 0)
                self._hub.watch(self._outbox, at)
            case protocol.Stop():
                await service.request_stop(await self._user(), command.turn)
            case protocol.Approve():
                await service.decide(await self._user(), command.turn, command)
            case protocol.Steer():
                await service.steer(await self._user(), command.turn, command.message, command.key)
            case _:
                assert_never(command)

    async def _start_turn(self, command: protocol.Send) -> None:
        # Admission loads the user as it begins, which saves a change of thread before the first piece.
        user = SimpleLazyObject(partial(chatting_user, self._outbox.credential))
        # The old watch would see the new turn begin, and the new watch would then repeat that.
        old = self._hub.unwatch(self._outbox, command.thread)
        try:
            turn, first, *_ = await service.start(user, command.thread, command)
        except Exception:
            if old:
                self._hub.watch(self._outbox, old)
            raise
        if turn.number:
            self._hub.watch(self._outbox, Position(turn.thread_id, turn.number, 0), first=first)
            return
        queued = {"thread": turn.thread_id, "queued": turn.pk, "key": turn.key, "status": turn.status}
        self._outbox.put_notice(to_json_bytes(queued))
        self._hub.watch(self._outbox, old or await db.read(service.position, user, turn.thread_id, None, 0))

    async def _user(self) -> User:
        return await db.read(chatting_user, self._outbox.credential)

    async def _send_frames(self) -> None:
        outbox, send = self._outbox, self.base_send
        with suppress(OSError):  # Some servers raise it once the client has left.
            while not outbox.closed_by:
                for item in await outbox.take():
                    for frame in protocol.frames_of(item):
                        await send({"type": "websocket.send", "text": frame})
            await self._close_for(outbox.closed_by)

    async def _close_for(self, reason: AssistantError) -> None:
        await self.send(protocol.error_frame(reason, {}).decode())
        await self.close(4000 + reason.status)

    def _clean_up(self) -> None:
        if self._sender:
            self._sender.cancel()
            self._hub.remove(self._outbox)
            announcing.open_sockets.dec()


class RateLimit:
    """A bucket of commands that refills steadily. It also counts the refusals, to spot a flood."""

    def __init__(self) -> None:
        self._left, self._at = float(BURST), time.monotonic()
        self._refused = 0

    def allows_one(self) -> bool:
        now = time.monotonic()
        self._left, self._at = min(BURST, self._left + (now - self._at) * A_SECOND), now
        if self._left >= BURST:
            self._refused = 0
        if self._left < 1:
            self._refused += 1
            return False
        self._left -= 1
        return True

    @property
    def is_flooded(self) -> bool:
        return self._refused > 10 * BURST


class Inbox:
    """Frames that wait while a command is carried out. Daphne's own queue for them has no limit."""

    def __init__(self, receive: Callable[[], Awaitable[Frame]], on_overflow: Callable[[], None]) -> None:
        self._queue: asyncio.Queue[Frame] = asyncio.Queue()
        self._size = 0
        self._filling = asyncio.create_task(self._fill(receive, on_overflow))

    async def receive(self) -> Frame:
        message = await self._queue.get()
        self._size -= _size(message)
        return message

    def close(self) -> None:
        self._filling.cancel()

    async def _fill(self, receive: Callable[[], Awaitable[Frame]], on_overflow: Callable[[], None]) -> None:
        while True:
            message = await receive()
            if _size(message) - _FRAME_OVERHEAD > MAX_FRAME_BYTES:
                message = {"type": "frame.too_large"}
            if message["type"] != "websocket.disconnect" and self._size + _size(message) > MAX_WAITING_BYTES:
                on_overflow()
                continue
            self._size += _size(message)
            self._queue.put_nowait(message)
            if message["type"] == "websocket.disconnect":
                return


def _size(message: Frame) -> int:
    return len(message.get("text") or message.get("bytes") or "") + _FRAME_OVERHEAD
