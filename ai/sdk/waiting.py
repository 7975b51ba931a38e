"""The two ways in which a client waits for the network."""

import asyncio
import inspect
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable
from contextlib import aclosing, asynccontextmanager, closing
from typing import Any

import httpx


class AsyncWaiting:
    def __init__(self, **options: Any) -> None:
        self._http = httpx.AsyncClient(**options)

    async def send(self, request: httpx.Request) -> httpx.Response:
        return await self._http.send(request)

    @asynccontextmanager
    async def stream(
        self, request: httpx.Request
    ) -> AsyncIterator[tuple[httpx.Response, AsyncIterator[bytes]]]:
        """The response and its body's chunks. The body of a refusal is read already."""
        async with aclosing(await self._http.send(request, stream=True)) as response:
            if not response.is_success:
                await response.aread()
            yield response, response.aiter_bytes()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def decision(self, answer: bool | Awaitable[bool]) -> bool:
        return bool(await answer if inspect.isawaitable(answer) else answer)

    async def close(self) -> None:
        await self._http.aclose()


class BlockingWaiting:
    """Has the methods of `AsyncWaiting`. They block and never suspend, so they need no event loop."""

    def __init__(self, **options: Any) -> None:
        self._http = httpx.Client(**options)

    async def send(self, request: httpx.Request) -> httpx.Response:
        return self._http.send(request)

    @asynccontextmanager
    async def stream(
        self, request: httpx.Request
    ) -> AsyncIterator[tuple[httpx.Response, AsyncIterator[bytes]]]:
        async def chunks() -> AsyncGenerator[bytes, None]:
            for chunk in response.iter_bytes():
                yield chunk

        with closing(self._http.send(request, stream=True)) as response:
            if not response.is_success:
                response.read()
            async with aclosing(chunks()) as body:
                yield response, body

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)  # noqa: ASYNC251

    async def decision(self, answer: bool | Awaitable[bool]) -> bool:
        if inspect.isawaitable(answer):  # An awaitable is truthy, so it would approve every call.
            raise TypeError("An async on_approval needs AsyncAssistant.")
        return bool(answer)

    async def close(self) -> None:
        self._http.close()


Waiting = AsyncWaiting | BlockingWaiting
