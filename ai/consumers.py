"""The websocket: it passes commands to `turns`, and then only watches."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any, assert_never

from channels.exceptions import StopConsumer
from channels.generic.websocket import AsyncWebsocketConsumer

from ai import db, rest, stats, turns
from ai.core.errors import AssistantError, NotFound, NotSignedIn, OverLimit
from ai.identity import User
from ai.record.batches import Batch, Position, compact
from ai.turns import places, runtime, service
from ai.watching import backlog
from ai.watching.hub import Watch
from ai.watching.outbox import Outbox
from ai.websocket import commands, frames, handshake
from ai.websocket.inbox import Inbox


class AssistantConsumer(AsyncWebsocketConsumer):  # type: ignore[misc]
    channel_layer_alias = ""  # None for each socket: the process has one channel for them all.

    def __init__(self) -> None:
        super().__init__()
        self._hub = runtime.current().hub
        self._watches: dict[str, Watch] = {}
        self._rate = commands.RateLimit()
        self._sender: asyncio.Task[None] | None = None

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        inbox = Inbox(receive, self._cut_off)
        try:
            await super().__call__(scope, inbox.receive, send)
        finally:  # Channels skips `disconnect` after an error.
            inbox.close()
            self._clean_up()

    async def dispatch(self, message: dict[str, Any]) -> None:
        # Channels would first visit its one shared thread, to close connections that we never open there.
        await getattr(self, message["type"].replace(".", "_"))(message)

    async def websocket_disconnect(self, message: dict[str, Any]) -> None:
        raise StopConsumer

    async def connect(self) -> None:
        try:
            credential = handshake.credential_of(self.scope)
            await db.read(credential.user)
        except Exception as error:
            # Accepted first, since a refused handshake tells a browser nothing.
            await self.accept()
            await self._close_for(rest.as_refusal(error, "Opening a websocket"))
            return
        await self.accept()
        self._outbox = Outbox(credential, backlog.of(self.scope))
        self._hub.outboxes.add(self._outbox)
        self._sender = asyncio.create_task(self._send_frames())
        stats.gauges["sockets"] += 1

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        if not self._sender or self._outbox.closed_by:
            return
        sent: dict[str, Any] = {}
        try:
            allowed = self._rate.allows_one()
            sent = commands.read(text_data)
            if not allowed:
                raise OverLimit("This socket sends too many commands. Wait a second.", retry_after=1)
            await self._obey(commands.parse(sent))
        except NotSignedIn as refusal:
            self._outbox.close(refusal)
        except Exception as error:
            self._outbox.put_frame(frames.error(rest.as_refusal(error, "A websocket command"), sent))
        if self._rate.is_flooded or self._outbox.overflows:
            self._cut_off()

    def _cut_off(self) -> None:
        if self._sender:
            self._outbox.close(
                OverLimit("This socket sends far more than it waits for or reads.", retry_after=1)
            )

    async def _obey(self, command: commands.Command) -> None:
        match command:
            case commands.Ping():
                self._outbox.put_frame(compact({"pong": True}))
            case commands.Unwatch():
                self._unwatch(command.thread)
            case commands.Send():
                await self._start_turn(command)
            case commands.Watch():
                user = await self._user()
                self._watch(
                    await db.read(places.find, user, command.thread, command.turn, command.after or 0)
                )
            case commands.Stop():
                await service.request_stop(await self._user(), command.turn)
            case commands.Approve():
                await turns.decide(await self._user(), command.turn, command.call, command.approve)
            case _:
                assert_never(command)

    async def _start_turn(self, command: commands.Send) -> None:
        user = await self._user()
        # The old watch would see the new turn begin, and the new watch would then repeat that.
        old = self._unwatch(command.thread)
        try:
            turn, first, _ = await service.start_to_watch(user, command.thread, command.question())
        except Exception:
            if old:
                self._watch(old.position)
            raise
        self._watch(Position(turn.thread_id, turn.number, 0), first)

    async def _user(self) -> User:
        return await db.read(self._outbox.credential.user)

    def _watch(self, at: Position, first: Batch | None = None) -> None:
        self._unwatch(at.thread)
        self._watches[at.thread] = Watch(at, self._outbox, partial(self._thread_is_gone, at.thread))
        self._hub.add(self._watches[at.thread], first=first)

    def _unwatch(self, thread: str) -> Watch | None:
        if watch := self._watches.pop(thread, None):
            self._hub.remove(watch)
        return watch

    def _thread_is_gone(self, thread: str) -> None:
        self._unwatch(thread)
        self._outbox.put_frame(frames.error(NotFound("This thread was deleted."), {"thread": thread}))

    async def _send_frames(self) -> None:
        outbox, send = self._outbox, self.base_send
        with suppress(OSError):  # Some servers raise it once the client has left.
            while not outbox.closed_by:
                for item in await outbox.take():
                    for frame in frames.of(item):
                        await send({"type": "websocket.send", "text": frame})
            await self._close_for(outbox.closed_by)

    async def _close_for(self, reason: AssistantError) -> None:
        await self.send(frames.error(reason, {}).decode())
        await self.close(4000 + reason.status)

    def _clean_up(self) -> None:
        for thread in list(self._watches):
            self._unwatch(thread)
        if self._sender:
            self._sender.cancel()
            self._hub.outboxes.discard(self._outbox)
            stats.gauges["sockets"] -= 1
