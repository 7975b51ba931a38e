"""Runs each test with both clients. The async one is driven through a wrapper that waits for it."""

import asyncio
import contextlib
import inspect
import threading

import pytest

from ai.sdk import Assistant, AsyncAssistant, AsyncThread, AsyncTurn
from tests.sdk.relay import Relay


class Awaited:
    """Gives an async client, thread or turn the look of a blocking one."""

    def __init__(self, target, loop):
        self._target, self._loop = target, loop

    def __getattr__(self, name):
        value = getattr(self._target, name)
        return (lambda *args, **kwargs: self._settle(value(*args, **kwargs))) if callable(value) else value

    def _settle(self, value):
        if inspect.isasyncgen(value):
            return self._iterate(value)
        if inspect.isawaitable(value):
            value = asyncio.run_coroutine_threadsafe(_await(value), self._loop).result()
        return Awaited(value, self._loop) if isinstance(value, AsyncThread | AsyncTurn) else value

    def _iterate(self, generator):
        async def step():
            return await anext(generator, None)

        while (item := self._settle(step())) is not None:
            yield self._settle(item)


async def _await(awaitable):
    return await awaitable


@contextlib.contextmanager
def background_loop():
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    yield loop
    asyncio.run_coroutine_threadsafe(loop.shutdown_asyncgens(), loop).result()
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


@pytest.fixture(params=["blocking", "async"])
def connect(request):
    """Makes a client for a `Person`, which is closed after the test."""
    with contextlib.ExitStack() as stack:
        loop = stack.enter_context(background_loop()) if request.param == "async" else None

        def connect(person, url=None, **options):
            url, options = url or person.server.url, {"token": person.token, **options}
            client = Awaited(AsyncAssistant(url, **options), loop) if loop else Assistant(url, **options)
            stack.callback(client.close)
            return client

        yield connect


@pytest.fixture
def assistant(connect, editor):
    return connect(editor)


@pytest.fixture
def relay(server):
    with contextlib.closing(Relay(server.port)) as relay:
        yield relay
