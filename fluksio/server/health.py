"""Answers `/healthz` before Django, which would refuse a load balancer's plain HTTP request to an IP."""

import threading

from fluksio.server.types import Application, Receive, Scope, Send

PATH = "/healthz"
stopping = threading.Event()


def with_health_check(application: Application) -> Application:
    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] != PATH:
            await application(scope, receive, send)
            return
        status, body = (503, b"stopping\n") if stopping.is_set() else (200, b"ok\n")
        headers = [(b"content-type", b"text/plain"), (b"cache-control", b"no-store")]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    return answer
