"""Django's ASGI handler, with fewer changes of thread and fewer new threads."""

from collections import deque
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from asgiref.sync import ThreadSensitiveContext, sync_to_async
from django.core.handlers.asgi import ASGIHandler
from django.http import HttpRequest, HttpResponseBase

_MOST_IDLE_THREADS = 8


class Handler(ASGIHandler):
    def __init__(self) -> None:
        self.load_middleware(is_async=False)
        # An executor that falls off the end is collected, and its thread then ends.
        self._idle: deque[ThreadPoolExecutor] = deque(maxlen=_MOST_IDLE_THREADS)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        """Each request has a thread to itself, as in Django's own, but an earlier request's will do."""
        thread = self._idle.pop() if self._idle else ThreadPoolExecutor(1, "request")
        async with ThreadSensitiveContext(executor=thread):
            await super().__call__(scope, receive, send)
        # Django's last step was on this thread, even if the client left. After an error it may be at work.
        self._idle.append(thread)

    async def get_response_async(self, request: HttpRequest) -> HttpResponseBase:
        """Django's own changes threads twice for each middleware, which costs more than most views."""
        return await sync_to_async(self.get_response)(request)
