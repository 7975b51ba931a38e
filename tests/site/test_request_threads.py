"""The site's ASGI handler: which threads serve a request, and what ends when its client leaves."""

import asyncio
import threading
from io import BytesIO

import pytest
from asgiref.testing import ApplicationCommunicator
from django.db import connection, connections
from django.http import FileResponse, HttpResponse
from django.urls import path

from fluksio.server.handler import Handler
from tests.support import until

pytestmark = [pytest.mark.urls(__name__), pytest.mark.django_db(transaction=True)]
AT_ONCE = 3
together = threading.Barrier(AT_ONCE)
seen = {}


def thread_of(request):
    together.wait(10)
    return HttpResponse(str(threading.get_native_id()))


def download(request):
    connection.ensure_connection()
    seen.update(connection=connections["default"], file=BytesIO(b"Content"))
    return FileResponse(seen["file"])


async def endless(request):
    seen["begun"].set()
    try:
        await asyncio.Event().wait()
    finally:
        seen["cancelled"] = True


def slow(request):
    seen["begun"].set()
    seen["go_on"].wait(10)
    seen["body"] = request.body
    return HttpResponse()


urlpatterns = [path(view.__name__, view) for view in (thread_of, download, endless, slow)]


@pytest.fixture
def handler():
    seen.clear()
    seen.update(begun=threading.Event(), go_on=threading.Event())
    return Handler()


async def begin(handler, view, body=b""):
    scope = {
        "type": "http",
        "method": "GET",
        "path": f"/{view.__name__}",
        "headers": [(b"host", b"localhost")],
    }
    client = ApplicationCommunicator(handler, scope)
    await client.send_input({"type": "http.request", "body": body})
    return client


async def get(handler, view):
    client = await begin(handler, view)
    assert (await client.receive_output(10))["status"] == 200
    content = (await client.receive_output(10))["body"]
    await client.future
    return content


async def leave(client):
    assert await asyncio.to_thread(seen["begun"].wait, 10)
    await client.send_input({"type": "http.disconnect"})
    await asyncio.wait_for(client.future, 10)


async def test_threads_are_reused_by_one_request_at_a_time(handler):
    first, second = [
        set(await asyncio.gather(*(get(handler, thread_of) for _ in range(AT_ONCE)))) for _ in range(2)
    ]
    assert len(first) == AT_ONCE and second == first


@pytest.mark.filterwarnings("ignore:StreamingHttpResponse must consume")
async def test_a_stream_leaves_no_file_or_connection_open(handler):
    assert await get(handler, download) == b"Content"
    assert seen["file"].closed and seen["connection"].connection is None


async def test_an_async_view_is_cancelled_when_its_client_leaves(handler):
    await leave(await begin(handler, endless))
    assert seen["cancelled"]


async def test_any_other_view_then_goes_on_with_its_body_and_holds_up_no_request(handler):
    await leave(await begin(handler, slow, b"Sent"))
    await asyncio.gather(*(get(handler, thread_of) for _ in range(AT_ONCE)))
    assert "body" not in seen
    seen["go_on"].set()
    assert await asyncio.to_thread(until, lambda: seen.get("body")) == b"Sent"
