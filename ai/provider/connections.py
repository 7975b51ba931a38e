"""One HTTP client for each event loop, made on first use and closed with the loop."""

import asyncio
from collections.abc import AsyncGenerator

import httpx

from ai.provider.transport import Transport

_Keeper = AsyncGenerator[httpx.AsyncClient, None]
_clients: dict[asyncio.AbstractEventLoop, tuple[httpx.AsyncClient, _Keeper]] = {}


async def http_client() -> httpx.AsyncClient:
    loop = asyncio.get_running_loop()
    if loop not in _clients:
        for other in list(_clients):
            if other.is_closed():
                _clients.pop(other, None)
        keeper = _keep(loop)
        _clients[loop] = await anext(keeper), keeper
    return _clients[loop][0]


async def aclose() -> None:
    """Closes this event loop's connections to providers. A later request opens new ones."""
    if kept := _clients.get(asyncio.get_running_loop()):
        await kept[1].aclose()


async def _keep(loop: asyncio.AbstractEventLoop) -> _Keeper:
    """A generator, because `asyncio.run` closes those at its end, and has no other hook for it."""
    client = httpx.AsyncClient(transport=Transport(), trust_env=False)
    try:
        yield client
    finally:
        _clients.pop(loop, None)
        await client.aclose()
