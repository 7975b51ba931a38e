"""Takes the client's address and scheme from the reverse proxy's headers.

Daphne can do this too, but it trusts the first address in X-Forwarded-For, which the client can forge, and it
sets no scheme for websockets.
"""

import ipaddress

from fluksio.server.types import Application, Receive, Scope, Send


def behind_proxy(application: Application) -> Application:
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
