"""Requests that overlap never share a thread, and later ones need no new thread."""

import asyncio
import threading

import httpx
import pytest
from django.http import HttpResponse
from django.urls import path

from fluksio.server.handler import Handler

AT_ONCE = 3
together = threading.Barrier(AT_ONCE)


def thread_of(request):
    together.wait(10)
    return HttpResponse(str(threading.get_native_id()))


urlpatterns = [path("", thread_of)]


@pytest.mark.urls(__name__)
@pytest.mark.django_db
def test_threads_are_reused_by_one_request_at_a_time():
    async def twice():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(Handler())) as client:
            return [
                await asyncio.gather(*(client.get("http://localhost/") for _ in range(AT_ONCE)))
                for _ in range(2)
            ]

    first, second = ({int(answer.text) for answer in answers} for answers in asyncio.run(twice()))
    assert len(first) == AT_ONCE and second == first
