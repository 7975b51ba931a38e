"""Many chats at once, and what they cost the server."""

import asyncio
import contextlib
import json
import os
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from websockets.asyncio.client import ClientConnection, connect

from benchmarks.stand_ins import PIECES_A_SECOND
from tests.support import Person

STARTS_SPREAD_OVER = 2  # Seconds.


async def open_socket(url: str, **options: Any) -> ClientConnection:
    patient = {"open_timeout": 60, "close_timeout": 1, "ping_interval": None}
    return await connect(url, proxy=None, compression=None, **patient, **options)


class Chat:
    """With the product, or with the floor, which needs no person."""

    def __init__(self, port: int, person: Person | None = None, thread: str | None = None) -> None:
        self.port, self.person, self.thread = port, person, thread

    async def open(self) -> None:
        self.thread = self.thread or (self.person and self.person.thread())
        headers = self.person and self.person.bearer
        self.socket = await open_socket(f"ws://127.0.0.1:{self.port}/ws/ai/", additional_headers=headers)

    async def say(self, op: str, **fields: Any) -> None:
        await self.socket.send(json.dumps({"op": op, "thread": self.thread, **fields}))

    async def ask(self, message: str) -> AsyncIterator[str]:
        await self.say("send", message=message)
        async for piece in self.listen():
            yield piece

    async def listen(self) -> AsyncIterator[str]:
        async for frame in self.socket:
            for event in json.loads(frame)["events"]:
                if event["type"] == "delta":
                    yield event["text"]
                elif event["type"] == "done":
                    return

    async def close(self) -> None:
        await self.socket.close()


class ChainlitChat(Chat):
    async def open(self) -> None:
        self.socket = await open_socket(f"ws://127.0.0.1:{self.port}/ws/socket.io/?EIO=4&transport=websocket")
        await self.socket.recv()
        session = {"clientType": "webapp", "sessionId": str(uuid.uuid4()), "userEnv": "{}"}
        await self.socket.send("40" + json.dumps({**session, "threadId": "", "chatProfile": ""}))
        while not str(await self.socket.recv()).startswith("40"):
            pass
        await self.socket.send('42["connection_successful"]')

    async def ask(self, message: str) -> AsyncIterator[str]:
        sent = {"id": str(uuid.uuid4()), "name": "User", "type": "user_message", "output": message}
        sent["createdAt"] = "2026-01-01T00:00:00Z"
        await self.socket.send("42" + json.dumps(["client_message", {"fileReferences": [], "message": sent}]))
        began = False
        async for frame in self.socket:
            if frame == "2":
                await self.socket.send("3")
            elif str(frame).startswith("42"):
                name, *data = json.loads(frame[str(frame).index("[") :])
                if name in ("stream_start", "stream_token"):
                    began = True
                    yield data[0]["token" if name == "stream_token" else "output"]
                elif name == "task_end" and began:
                    return


class Figures(NamedTuple):
    missing: float
    cpu_us: float  # For each piece.
    p50_ms: float  # Added by the server.
    p99_ms: float
    first_ms: float  # The median.
    memory_mib: float

    @property
    def holds(self) -> bool:
        return not self.missing and self.p99_ms < 250 and self.first_ms < 500

    def __str__(self) -> str:
        return (
            f"{self.cpu_us:5.0f} µs a piece, added {self.p50_ms:6.1f} ms (p99 {self.p99_ms:6.1f}), "
            f"first piece {self.first_ms:6.1f} ms, {self.memory_mib:4.0f} MiB, {self.missing:.0f} missing"
        )


def usage(pids: Sequence[int]) -> tuple[float, float]:
    """CPU seconds and resident MiB of these processes and of all that they started."""
    stats = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            stats[int(path.parent.name)] = path.read_text().rsplit(")", 1)[1].split()
    family = list(pids)
    for member in family:
        family += [pid for pid, stat in stats.items() if int(stat[1]) == member]
    ticks = sum(int(value) for pid in family for value in stats[pid][11:15])
    pages = sum(int(stats[pid][21]) for pid in family)
    return ticks / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGE_SIZE") / 2**20


async def measure(
    pids: Sequence[int],
    chats: Sequence[Chat],
    pieces: int = 200,
    meanwhile: Callable[[], Awaitable[object]] | None = None,
) -> Figures:
    for chat in chats:
        await chat.open()
    await asyncio.sleep(1)
    added: list[float] = []
    firsts: list[float] = []

    async def talk(number: int, chat: Chat) -> None:
        await asyncio.sleep(number / len(chats) * STARTS_SPREAD_OVER)
        asked: float | None = time.time()
        async for piece in chat.ask(f"pieces={pieces}"):
            now = time.time()
            added.extend(now - float(stamp) for stamp in piece.split())
            if asked:
                firsts.append(now - asked)
                asked = None

    before, _ = usage(pids)
    work = [talk(number, chat) for number, chat in enumerate(chats)] + ([meanwhile()] if meanwhile else [])
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(asyncio.gather(*work), pieces / PIECES_A_SECOND + 40)
    await asyncio.sleep(0.5)  # Work that is put off until after the answer counts too.
    after, memory = usage(pids)
    await asyncio.gather(*(chat.close() for chat in chats))
    cpu_us = (after - before) / len(added) * 1e6
    latencies = _ms(added, 0.5), _ms(added, 0.99), _ms(firsts, 0.5)
    return Figures(len(chats) * pieces - len(added), cpu_us, *latencies, memory)


def _ms(seconds: list[float], share: float) -> float:
    return sorted(seconds)[int(len(seconds) * share)] * 1000
