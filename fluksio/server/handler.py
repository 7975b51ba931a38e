"""Django's ASGI handler, with all of a request's synchronous work in one visit to a thread.

Django's own starts a thread for each request, keeps it for as long as a stream lasts, and changes to it twice
for each middleware and once for each signal. That costs more than most views.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from typing import IO, Any, TypeVar, cast

from asgiref.sync import sync_to_async
from django.core import signals
from django.core.exceptions import RequestAborted
from django.core.handlers.asgi import ASGIHandler, get_script_prefix
from django.db import close_old_connections
from django.http import FileResponse, HttpResponseBase
from django.urls import set_script_prefix

T = TypeVar("T")

_MOST_IDLE_THREADS = 8


class Handler(ASGIHandler):
    def __init__(self) -> None:
        self.load_middleware(is_async=False)
        # An executor that falls off the end is collected, and its thread then ends.
        self._idle: deque[ThreadPoolExecutor] = deque(maxlen=_MOST_IDLE_THREADS)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            await super().__call__(scope, receive, send)  # It refuses.
            return
        with suppress(RequestAborted):
            body = await self.read_body(receive)
            async with AsyncExitStack() as ending:
                answering = asyncio.create_task(self._answer(scope, body, send, ending))
                leaving = asyncio.create_task(receive())  # After the body, only a disconnect can come.
                try:
                    await asyncio.wait([answering, leaving], return_when=asyncio.FIRST_COMPLETED)
                finally:
                    leaving.cancel()
                    answering.cancel()
                with suppress(asyncio.CancelledError):
                    await answering

    async def _answer(self, scope: Any, body: IO[bytes], send: Any, ending: AsyncExitStack) -> None:
        response = await self._in_thread(self._respond, scope, body)
        if response.streaming:
            ending.push_async_callback(self._in_thread, response.close)
        await self.send_response(response, send)

    def _respond(self, scope: Any, body: IO[bytes]) -> HttpResponseBase:
        set_script_prefix(get_script_prefix(scope))
        signals.request_started.send(sender=type(self), scope=scope)
        try:
            request, refusal = self.create_request(scope, body)
            response = self.get_response(request) if request else cast(HttpResponseBase, refusal)
        finally:
            body.close()
            close_old_connections()  # A stream is closed on another thread, and a cancelled view gives none.
        if isinstance(response, FileResponse):
            response.block_size = self.chunk_size
        if not response.streaming:
            response.close()
        return response

    async def _in_thread(self, work: Callable[..., T], *args: Any) -> T:
        thread = self._idle.pop() if self._idle else ThreadPoolExecutor(1, "request")
        result = await sync_to_async(work, thread_sensitive=False, executor=thread)(*args)
        self._idle.append(thread)  # Not after a cancellation, which may leave it at work.
        return result
