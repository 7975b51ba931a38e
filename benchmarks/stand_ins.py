"""The provider, whose pieces carry the time at which they left, and the floor, which only relays them."""

import asyncio
import contextlib
import json
import re
import sys
import time

from websockets.asyncio.server import ServerConnection, serve

PIECES_A_SECOND = 50
_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
_SLOW_CALL = '{"tool_calls":[{"id":"c","function":{"name":"append_line","arguments":%s}}]}'


def _framed(body: bytes) -> bytes:
    return b"%x\r\n%s\r\n" % (len(body), body)


def _chunk(delta: str, finish: str = "null") -> bytes:
    envelope = '"id":"c","object":"chat.completion.chunk","created":1,"model":"m"'
    choice = f'{{"index":0,"delta":{delta},"finish_reason":{finish}}}'
    return _framed(f'data: {{{envelope},"choices":[{choice}]}}\n\n'.encode())


async def _answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """The last `pieces=N` in a request says how long the answer is. `pieces=0` asks for a slow tool."""
    with contextlib.suppress(ConnectionError, asyncio.IncompleteReadError), contextlib.closing(writer):
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.findall(rb"(?i)content-length: *(\d+)", head)[0]))
            pieces = int(re.findall(rb"pieces=(\d+)", body)[-1])
            writer.write(_HEAD)
            if not pieces and b"tool_call_id" not in body:
                writer.write(_chunk(_SLOW_CALL % '{"path":"/dev/null","seconds":5}'))
            began = time.monotonic()
            for number in range(pieces):
                await asyncio.sleep(began + number / PIECES_A_SECOND - time.monotonic())
                writer.write(_chunk(f'{{"content":"{time.time():.6f} "}}'))
            writer.write(_chunk("{}", '"stop"') + _framed(b"data: [DONE]\n\n") + _framed(b""))


async def be_provider(port: int) -> None:
    await (await asyncio.start_server(_answer, "127.0.0.1", port, backlog=2048)).serve_forever()


async def be_floor(port: int, provider_port: int) -> None:
    async def relay(socket: ServerConnection) -> None:
        async for frame in socket:
            reader, writer = await asyncio.open_connection("127.0.0.1", provider_port)
            writer.write(f"POST / HTTP/1.1\r\nContent-Length: {len(frame)}\r\n\r\n{frame!s}".encode())
            while not (line := await reader.readline()).startswith(b"data: [DONE]"):
                delta = json.loads(line[5:])["choices"][0]["delta"] if line.startswith(b"data:") else None
                if delta:
                    await socket.send(json.dumps({"events": [{"type": "delta", "text": delta["content"]}]}))
            await socket.send('{"events": [{"type": "done"}]}')
            writer.close()

    async with serve(relay, "127.0.0.1", port, compression=None) as server:
        await server.serve_forever()


if __name__ == "__main__":
    ports = [int(port) for port in sys.argv[1:]]
    asyncio.run(be_floor(*ports) if len(ports) > 1 else be_provider(*ports))
