"""An httpx transport on aiohttp, whose C parser reads a chunk for a fraction of the default's CPU time."""

import asyncio
import functools
import ssl
import urllib.request
from collections.abc import AsyncIterator
from types import SimpleNamespace

import aiohttp
import httpx
import yarl

from ai.core.hosts import is_loopback

CONNECT_SECONDS = 10.0
LINGER_SECONDS = 1.0
# aiohttp has undone the encoding already, and no cookie is wanted.
_DROPPED_HEADERS = (b"content-encoding", b"set-cookie")


class Body(httpx.AsyncByteStream):
    """A response's body. It is also `extensions["body"]`, to be read without httpx's layers of iterators."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response
        self._broken = False

    async def read(self) -> bytes:
        """What has arrived, after waiting for something; no bytes at the end."""
        content = self._response.content
        try:
            return await content.readany()
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            # aiohttp reports a break ahead of the bytes that came before it, and has no public way to them.
            unread = b"" if self._broken else b"".join(getattr(content, "_buffer", ()))
            self._broken = True
            if unread:
                return unread
            raise httpx.ReadError(_describe(error)) from None

    async def rest(self, seconds: float) -> None:
        """Leaves what arrives to the kernel for a while, so that one read gets all of it."""
        connection = self._response.connection
        transport = connection and connection.transport
        if transport and transport.is_reading():
            transport.pause_reading()
            await asyncio.sleep(seconds)  # Whoever cancels this closes the connection.
            if not transport.is_closing():
                transport.resume_reading()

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

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        try:
            response = await self._send(request)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            lasting = isinstance(error, aiohttp.ClientSSLError | ssl.SSLError | ValueError)
            raise (httpx.UnsupportedProtocol if lasting else httpx.ConnectError)(_describe(error)) from None
        headers = [header for header in response.raw_headers if header[0].lower() not in _DROPPED_HEADERS]
        body = Body(response)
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


async def _ssl_context() -> ssl.SSLContext:
    """Made once, off the loop: it reads every trusted certificate. Follows SSL_CERT_FILE and SSL_CERT_DIR."""
    global _shared_context
    if _shared_context is None:
        context = await asyncio.to_thread(httpx.create_ssl_context)
        _shared_context = _shared_context or context  # The pool tells connections apart by their context.
    return _shared_context


async def _note_reuse(session: aiohttp.ClientSession, context: SimpleNamespace, params: object) -> None:
    context.trace_request_ctx["reused"] = True


def _describe(error: Exception) -> str:
    """In our own words, since aiohttp's can hold an address with a proxy's password in it."""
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
