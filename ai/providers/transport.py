"""Carries bytes from providers cheaply: httpx on aiohttp, whose C parser needs a quarter of the CPU time."""

import asyncio
import contextlib
import functools
import os
import ssl
import sys
import urllib.request
from collections.abc import AsyncGenerator, AsyncIterator
from types import SimpleNamespace

import aiohttp
import certifi
import httpx
import truststore
import yarl

from ai.core.hosts import is_loopback
from ai.providers.pacing import Resting

CONNECT_SECONDS = 10.0
LINGER_SECONDS = 1.0
# A Python that brings its own OpenSSL does not know where the system keeps its authorities.
SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)

_Keeper = AsyncGenerator[httpx.AsyncClient, None]
_clients: dict[asyncio.AbstractEventLoop, tuple[httpx.AsyncClient, _Keeper]] = {}


async def http_client() -> httpx.AsyncClient:
    """This event loop's client. It is made on first use, and closed with the loop."""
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
    """This is a generator because `asyncio.run` closes those at its end, and offers no other hook there."""
    client = _Client(transport=Transport(), trust_env=False)
    try:
        yield client
    finally:
        _clients.pop(loop, None)
        await client.aclose()


class _NoCookies(httpx.Cookies):
    def extract_cookies(self, response: httpx.Response) -> None:
        """We keep none, and looking for them is most of what httpx's client costs."""


class _Client(httpx.AsyncClient):
    cookies = _NoCookies()  # type: ignore[override]


class Body(httpx.AsyncByteStream):
    """A response's body. It is also `extensions["body"]`, to be read without httpx's layers of iterators."""

    def __init__(self, response: aiohttp.ClientResponse, resting: Resting) -> None:
        self._response, self._resting = response, resting
        self._broken = False

    async def read(self) -> bytes:
        """Waits for bytes, and gives all that have arrived. At the end of the body it gives none."""
        content = self._response.content
        try:
            return await content.readany()
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            # aiohttp reports a break ahead of the bytes that came before it, and has no public way to them.
            # Without them an answer would lose its last words. A test fails if the field changes.
            unread = b"" if self._broken else b"".join(getattr(content, "_buffer", ()))
            self._broken = True
            if unread:
                return unread
            raise httpx.ReadError(_describe(error)) from None

    def rest(self, seconds: float) -> None:
        """Leaves what arrives to the kernel for up to `seconds`, so that the next read gets all of it."""
        connection = self._response.connection
        if transport := connection and connection.transport:
            self._resting.add(transport, seconds)

    def close(self) -> None:
        """Drops the connection, unless the body is over. A waiting `read` fails."""
        self._response.close()

    def close_soon(self) -> None:
        """Gives the body a moment to end, so that its connection can be used again."""
        if not self._response.closed:
            asyncio.get_running_loop().call_later(LINGER_SECONDS, self.close)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while chunk := await self.read():
            yield chunk

    async def aclose(self) -> None:
        self.close()


class Transport(httpx.AsyncBaseTransport):
    """Belongs to the event loop in which it is made. It has no limit on connections."""

    def __init__(self) -> None:
        tracing = aiohttp.TraceConfig()
        tracing.on_connection_reuseconn.append(_note_reuse)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
            trace_configs=[tracing],
        )
        self._proxy_for = functools.lru_cache(maxsize=64)(proxy_for)
        self._resting = Resting()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        try:
            response = await self._send(request)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            lasting = isinstance(error, aiohttp.ClientSSLError | ssl.SSLError | ValueError)
            raise (httpx.UnsupportedProtocol if lasting else httpx.ConnectError)(_describe(error)) from None
        # aiohttp has decompressed the body already.
        headers = [header for header in response.raw_headers if header[0].lower() != b"content-encoding"]
        body = Body(response, self._resting)
        return httpx.Response(response.status, headers=headers, stream=body, extensions={"body": body})

    async def aclose(self) -> None:
        await self._session.close()

    async def _send(self, request: httpx.Request) -> aiohttp.ClientResponse:
        url = request.url
        proxy = self._proxy_for(url.scheme, url.host, url.port)
        context = await _ssl_context() if url.scheme == "https" else True
        while True:
            attempt = {"reused": False}
            try:
                return await self._session.request(
                    request.method,
                    yarl.URL(str(url), encoded=True),
                    headers=request.headers.multi_items(),
                    data=request.content,
                    allow_redirects=False,
                    proxy=proxy,
                    ssl=context,
                    trace_request_ctx=attempt,
                )
            except aiohttp.ClientConnectionError:
                # The server may have closed a kept connection just as it was taken from the pool.
                if not attempt["reused"]:
                    raise


def proxy_for(scheme: str, host: str, port: int | None) -> str | None:
    """The proxy that the environment names for this address. Loopback never has one."""
    proxies = urllib.request.getproxies()
    proxy = proxies.get(scheme) or proxies.get("all")
    if not proxy or is_loopback(host) or urllib.request.proxy_bypass(f"{host}:{port}" if port else host):
        return None
    if "://" not in proxy:
        return f"http://{proxy}"
    if not proxy.lower().startswith(("http://", "https://")):
        raise httpx.UnsupportedProtocol("the environment names a proxy that is not an HTTP proxy")
    return proxy


_shared_context: ssl.SSLContext | None = None


def _trusting_context() -> ssl.SSLContext:
    """The system's store has a company's own authority, and a bare container may have no store."""
    if os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR"):
        return httpx.create_ssl_context()
    context = _system_context()
    context.load_verify_locations(certifi.where())
    return context


def _system_context() -> ssl.SSLContext:
    """Where the store is a file, truststore reads it again for each connection, and blocks the loop 30 ms."""
    if sys.platform in ("darwin", "win32"):
        return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_default_verify_paths()
    if bundle := next(filter(os.path.isfile, SYSTEM_BUNDLES), None):
        with contextlib.suppress(OSError):  # An empty bundle must not cost us the other authorities.
            context.load_verify_locations(bundle)
    return context


async def _ssl_context() -> ssl.SSLContext:
    """Made once, off the loop: it reads every trusted certificate. Follows SSL_CERT_FILE and SSL_CERT_DIR."""
    global _shared_context
    if _shared_context is None:
        context = await asyncio.to_thread(_trusting_context)
        _shared_context = _shared_context or context  # The pool tells connections apart by their context.
    return _shared_context


async def _note_reuse(session: aiohttp.ClientSession, context: SimpleNamespace, params: object) -> None:
    context.trace_request_ctx["reused"] = True


def _describe(error: Exception) -> str:
    """Our own words for the error, since aiohttp's may quote an address with a proxy's password in it."""
    match error:
        case aiohttp.ClientConnectorCertificateError():
            return "its certificate is not trusted (SSL_CERT_FILE can name a private authority)"
        case aiohttp.ClientSSLError() | ssl.SSLError():
            return "the TLS handshake failed (a local server may need http://)"
        case aiohttp.ClientHttpProxyError():
            return f"the proxy answered HTTP {error.status}"
        case aiohttp.ClientProxyConnectionError():
            return "the proxy did not answer"
        case aiohttp.ClientConnectorDNSError():
            return "no such host was found"
        case TimeoutError():
            return "connecting took too long"
        case aiohttp.ClientConnectorError():
            return "the connection was refused or has no route"
        case aiohttp.ClientResponseError():
            return "its answer was not HTTP"
        case ValueError():
            return "its address, or the proxy's, is not valid"
        case FileNotFoundError():
            return "the file that SSL_CERT_FILE names is missing"
    return "the connection broke"
