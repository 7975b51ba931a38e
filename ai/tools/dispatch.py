"""Sends a request through the site's whole stack, in this thread, with no server and no socket."""

import ipaddress
import json
import re
import time
from collections.abc import AsyncIterable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from io import BytesIO
from typing import Any

from asgiref.sync import async_to_sync, iscoroutinefunction
from django.conf import settings
from django.core import signals
from django.core.handlers.asgi import ASGIRequest
from django.core.handlers.base import BaseHandler
from django.db import connections
from django.http import HttpRequest, HttpResponseBase
from django.urls import set_script_prefix

from ai.core.text import clean, clean_json
from ai.tools.hooks import Answer

MAX_ANSWER_BYTES = 8 * 2**20
# Requests must not seem to come from loopback, since sites give that extra rights, as with INTERNAL_IPS.
_NO_ADDRESS = ("0.0.0.0", 0)


@dataclass(frozen=True)
class SiteRequest:
    method: str
    path: str
    query: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)
    content: bytes = b""
    around_view: "AroundView | None" = None


# Runs in the view's place, inside all middleware. It gets the request, and a function that calls the view.
AroundView = Callable[[HttpRequest, Callable[[], HttpResponseBase]], HttpResponseBase]


def is_json(media_type: str) -> bool:
    return media_type.partition(";")[0].strip().lower().endswith(("/json", "+json"))


def guess_origin() -> str:
    """A scheme and host that the site accepts without a redirect; its public name if it has one."""
    hosts = [host.lstrip(".") for host in settings.ALLOWED_HOSTS if host != "*"] or ["localhost"]
    host = min(hosts, key=lambda host: (_is_local(host), settings.PREPEND_WWW and host[:4] != "www."))
    if settings.PREPEND_WWW and not host.startswith("www."):
        host = f"www.{host}"
    secure = (
        settings.SECURE_SSL_REDIRECT or settings.SESSION_COOKIE_SECURE or settings.SECURE_PROXY_SSL_HEADER
    )
    return f"{'https' if secure else 'http'}://{host}"


def _is_local(host: str) -> bool:
    try:
        ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return host == "localhost"
    return True


class Dispatcher(BaseHandler):
    def __init__(self, origin: str) -> None:
        self.scheme, _, self.host = origin.rstrip("/").partition("://")
        self.load_middleware()

    def send(
        self, request: SiteRequest, credentials: Mapping[str, str], mark: Any, deadline: float
    ) -> Answer:
        scope = {**self._scope(request, credentials), "assistant": mark}
        set_script_prefix(settings.FORCE_SCRIPT_NAME or "/")
        for connection in connections.all(initialized_only=True):
            connection.close_at = None  # Kept for the whole call. The call's thread closes it.
        signals.request_started.send(sender=type(self), scope=scope)
        inner = ASGIRequest(scope, BytesIO(request.content))
        # Exactly the path that was checked, whether or not the script name ends with a slash.
        inner.path_info = inner.META["PATH_INFO"] = request.path
        inner.around_view = request.around_view  # type: ignore[attr-defined]
        response = self.get_response(inner)
        try:
            return _answer(response, deadline)
        finally:
            _end_new_session(inner)
            response.close()

    def make_view_atomic(self, view: Any) -> Any:
        """Django's last step before it calls a view, and so the place to put something around that."""
        view = super().make_view_atomic(view)
        in_thread = async_to_sync(view) if iscoroutinefunction(view) else view

        def call_view(request: Any, /, *args: Any, **kwargs: Any) -> Any:
            call = partial(in_thread, request, *args, **kwargs)
            return request.around_view(request, call) if request.around_view else call()

        return call_view

    def _scope(self, request: SiteRequest, credentials: Mapping[str, str]) -> dict[str, Any]:
        headers = {
            "host": self.host,
            "origin": f"{self.scheme}://{self.host}",
            "user-agent": "fluksio-assistant",
            "accept": "application/json, */*;q=0.1",
            "content-length": str(len(request.content)),
            **{name.lower(): value for name, value in credentials.items()},
            **request.headers,
        }
        return {
            "type": "http",
            "http_version": "1.1",
            "method": request.method,
            "scheme": self.scheme,
            "path": (settings.FORCE_SCRIPT_NAME or "").rstrip("/") + request.path,
            "query_string": request.query.encode(),
            "headers": [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers.items()],
            "client": _NO_ADDRESS,
            "server": (self.host, 443 if self.scheme == "https" else 80),
        }


def _end_new_session(request: HttpRequest) -> None:
    """Deletes a session that the site started or renewed during the request, since no browser holds it."""
    key = getattr(getattr(request, "session", None), "session_key", None)
    if key and key != request.COOKIES.get(settings.SESSION_COOKIE_NAME):
        request.session.delete()


def _answer(response: HttpResponseBase, deadline: float) -> Answer:
    headers = {name.lower(): value for name, value in response.items()}
    status, kind = response.status_code, headers.get("content-type", "")
    if 300 <= status < 400:
        target = headers.get("location", "").partition("?")[0]
        return Answer(
            status, {"detail": f"The site redirects to {target}, and tools follow no redirect."}, headers
        )
    # An error page is for browsers, and under DEBUG a crash shows settings and source.
    if status >= 400 and not is_json(kind) and (status >= 500 or "html" in kind):
        return Answer(status, None, headers)
    content = _content(response, deadline)
    if content is None:
        note = f"The answer is over {MAX_ANSWER_BYTES // 2**20} MiB or did not end. Ask for less."
        return Answer(status, {"detail": note}, headers)
    return Answer(status, _parsed(content, kind, response.charset) if content else None, headers)


def _content(response: Any, deadline: float) -> bytes | None:
    if getattr(response, "is_async", False):
        return async_to_sync(_collect_async)(response.streaming_content, deadline)
    return _collect(response.streaming_content if response.streaming else [response.content], deadline)


def _collect(chunks: Iterable[bytes], deadline: float) -> bytes | None:
    content = bytearray()
    for count, chunk in enumerate(chunks):
        content += chunk
        if len(content) > MAX_ANSWER_BYTES or (count and time.monotonic() > deadline):
            return None
    return bytes(content)


async def _collect_async(chunks: AsyncIterable[bytes], deadline: float) -> bytes | None:
    content = bytearray()
    async for chunk in chunks:
        content += chunk
        if len(content) > MAX_ANSWER_BYTES or time.monotonic() > deadline:
            return None
    return bytes(content)


def _parsed(content: bytes, kind: str, charset: str) -> Any:
    if is_json(kind):
        try:
            return clean_json(json.loads(content, parse_constant=lambda _: None))
        except (ValueError, RecursionError):
            pass  # It is passed on as text.
    if is_json(kind) or re.match(r"text/|[^;]*(xml|yaml|ndjson|javascript)", kind):
        try:
            return {"content_type": kind, "text": clean(content.decode(charset, "replace"))}
        except LookupError:
            pass  # Text in an unknown character set is treated as binary.
    return {"content_type": kind, "bytes": len(content), "note": "Not text, so it is left out."}
