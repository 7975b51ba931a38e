"""ASGI middleware that stands in front of Django."""

import ipaddress
import threading
from collections.abc import Awaitable, Callable
from typing import Any

HEALTH_PATH = "/healthz"
stopping = threading.Event()
Scope = dict[str, Any]
Receive = Callable[[], Awaitable[Any]]
Send = Callable[[Any], Awaitable[None]]
Application = Callable[[Scope, Receive, Send], Awaitable[None]]


def behind_proxy(application: Application) -> Application:
    """Takes the client's address and scheme from the reverse proxy's headers.

    Daphne's own option trusts an address that the client can forge, and sets no scheme for websockets.
    """

    async def forward(scope: Scope, receive: Receive, send: Send) -> None:
        if address := _address(_last(scope, b"x-forwarded-for")):
            scope["client"] = (address, 0)
        if _last(scope, b"x-forwarded-proto") == "https":
            scope["scheme"] = "wss" if scope["type"] == "websocket" else "https"
        await application(scope, receive, send)

    return forward


def _last(scope: Scope, header: bytes) -> str:
    """The value that the nearest proxy added."""
    values: list[bytes] = [value for name, value in scope.get("headers", ()) if name == header]
    return values[-1].rpartition(b",")[2].strip().decode("latin-1") if values else ""


def _address(value: str) -> str | None:
    without_port = value.rpartition(":")[0].strip("[]")  # Some proxies add the client's port.
    for candidate in (value, without_port):
        try:
            return str(ipaddress.ip_address(candidate))
        except ValueError:
            continue
    return None


def with_health_check(application: Application) -> Application:
    """Answers `/healthz` here, since Django would refuse a load balancer's plain HTTP request to an IP."""

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] != HEALTH_PATH:
            await application(scope, receive, send)
            return
        status, body = (503, b"stopping\n") if stopping.is_set() else (200, b"ok\n")
        headers = [(b"content-type", b"text/plain"), (b"cache-control", b"no-store")]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    return answer
