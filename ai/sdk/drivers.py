"""The drivers run a procedure by doing the I/O that it yields. One blocks and the other awaits."""

import asyncio
import inspect
import time
from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator
from typing import Any, assert_never

import httpx

from ai.sdk.steps import Action, Ask, Close, Emit, Open, Read, Send, Sleep, Steps, T, advance, emit_result


class Driver:
    """Runs a single procedure, so it holds at most one open response and needs no lock."""

    def __init__(self, http: httpx.Client) -> None:
        self._http = http
        self._response: httpx.Response | None = None
        self._chunks: Iterator[bytes] | None = None

    def finish(self, steps: Steps[T]) -> T:
        results: list[T] = list(self.iterate(emit_result(steps)))
        return results[0]

    def iterate(self, steps: Steps[None]) -> Generator[Any, None, None]:
        outcome: object = None
        try:
            while step := advance(steps, outcome):
                outcome = None
                if isinstance(step, Emit):
                    yield step.value
                else:
                    outcome = self._attempt(step)
        finally:
            self._close()

    def _attempt(self, step: Action) -> object:
        try:
            return self._perform(step)
        except httpx.RequestError as error:
            # The error comes from the user's callback, so the SDK must not retry it.
            if isinstance(step, Ask):
                raise
            return error

    def _perform(self, step: Action) -> object:
        match step:
            case Read():
                return next(self._chunks, b"") if self._chunks else b""
            case Send(request):
                return self._http.send(request)
            case Open(request):
                self._response = response = self._http.send(request, stream=True)
                if not response.is_success:
                    response.read()
                self._chunks = response.iter_bytes()
                return response
            case Ask(callback, approval):
                decision = callback(approval)
                if inspect.isawaitable(decision):  # An awaitable is truthy, so it would approve every call.
                    raise TypeError("An async on_approval needs AsyncAssistant.")
                return bool(decision)
            case Close():
                self._close()
            case Sleep(seconds):
                time.sleep(seconds)
            case _:
                assert_never(step)
        return None

    def _close(self) -> None:
        response, self._response, self._chunks = self._response, None, None
        if response:
            response.close()


class AsyncDriver:
    def __init__(self, http: httpx.AsyncClient) -> None:
        self._http = http
        self._response: httpx.Response | None = None
        self._chunks: AsyncIterator[bytes] | None = None

    async def finish(self, steps: Steps[T]) -> T:
        results: list[T] = [result async for result in self.iterate(emit_result(steps))]
        return results[0]

    async def iterate(self, steps: Steps[None]) -> AsyncGenerator[Any, None]:
        outcome: object = None
        try:
            while step := advance(steps, outcome):
                outcome = None
                if isinstance(step, Emit):
                    yield step.value
                else:
                    outcome = await self._attempt(step)
        finally:
            await self._close()

    async def _attempt(self, step: Action) -> object:
        try:
            return await self._perform(step)
        except httpx.RequestError as error:
            if isinstance(step, Ask):
                raise
            return error

    async def _perform(self, step: Action) -> object:
        match step:
            case Read():
                return await anext(self._chunks, b"") if self._chunks else b""
            case Send(request):
                return await self._http.send(request)
            case Open(request):
                self._response = response = await self._http.send(request, stream=True)
                if not response.is_success:
                    await response.aread()
                self._chunks = response.aiter_bytes()
                return response
            case Ask(callback, approval):
                decision = callback(approval)
                return bool(await decision if inspect.isawaitable(decision) else decision)
            case Close():
                await self._close()
            case Sleep(seconds):
                await asyncio.sleep(seconds)
            case _:
                assert_never(step)
        return None

    async def _close(self) -> None:
        response, self._response, self._chunks = self._response, None, None
        if response:
            await response.aclose()
