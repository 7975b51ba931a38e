"""The drivers run a procedure by doing the I/O that it yields. One blocks and the other awaits."""

import asyncio
import inspect
import time
from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator
from typing import Any, assert_never

import httpx

from ai.sdk.actions import (
    Action,
    AskApproval,
    Close,
    Emit,
    Open,
    Procedure,
    Read,
    Send,
    Sleep,
    T,
    advance,
    emit_result,
)


class Driver:
    """Runs a single procedure, so it holds at most one open response and needs no lock."""

    def __init__(self, http: httpx.Client) -> None:
        self._http = http
        self._response: httpx.Response | None = None
        self._chunks: Iterator[bytes] | None = None

    def finish(self, procedure: Procedure[T]) -> T:
        results: list[T] = list(self.iterate(emit_result(procedure)))
        return results[0]

    def iterate(self, procedure: Procedure[None]) -> Generator[Any, None, None]:
        outcome: object = None
        try:
            while action := advance(procedure, outcome):
                outcome = None
                if isinstance(action, Emit):
                    yield action.value
                else:
                    outcome = self._attempt(action)
        finally:
            self._close()

    def _attempt(self, action: Action) -> object:
        try:
            return self._perform(action)
        except httpx.RequestError as error:
            if isinstance(action, AskApproval):  # The user's callback raised this, so do not retry.
                raise
            return error

    def _perform(self, action: Action) -> object:
        match action:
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
            case AskApproval(callback, approval):
                decision = callback(approval)
                if inspect.isawaitable(decision):  # An awaitable is truthy, so it would approve every call.
                    raise TypeError("An async on_approval needs AsyncAssistant.")
                return bool(decision)
            case Close():
                self._close()
            case Sleep(seconds):
                time.sleep(seconds)
            case _:
                assert_never(action)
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

    async def finish(self, procedure: Procedure[T]) -> T:
        results: list[T] = [result async for result in self.iterate(emit_result(procedure))]
        return results[0]

    async def iterate(self, procedure: Procedure[None]) -> AsyncGenerator[Any, None]:
        outcome: object = None
        try:
            while action := advance(procedure, outcome):
                outcome = None
                if isinstance(action, Emit):
                    yield action.value
                else:
                    outcome = await self._attempt(action)
        finally:
            await self._close()

    async def _attempt(self, action: Action) -> object:
        try:
            return await self._perform(action)
        except httpx.RequestError as error:
            if isinstance(action, AskApproval):
                raise
            return error

    async def _perform(self, action: Action) -> object:
        match action:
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
            case AskApproval(callback, approval):
                decision = callback(approval)
                return bool(await decision if inspect.isawaitable(decision) else decision)
            case Close():
                await self._close()
            case Sleep(seconds):
                await asyncio.sleep(seconds)
            case _:
                assert_never(action)
        return None

    async def _close(self) -> None:
        response, self._response, self._chunks = self._response, None, None
        if response:
            await response.aclose()
