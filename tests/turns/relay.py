"""A TCP relay on loopback that can be cut, so that one test's outage spares the others' service."""

import contextlib
import socket
import threading
from urllib.parse import urlsplit

from tests.support import free_port


class Relay:
    def __init__(self, url):
        parts = urlsplit(url)
        self._target, self._port = (parts.hostname, parts.port), free_port()
        login = parts.netloc.rpartition("@")[0]
        self.url = parts._replace(netloc=f"{login}@127.0.0.1:{self._port}".removeprefix("@")).geturl()
        self.carried = bytearray()  # Toward the service.
        self._sockets = []

    def __enter__(self):
        self.restore()
        return self

    def __exit__(self, *exception):
        self.cut()

    def restore(self):
        listener = socket.create_server(("127.0.0.1", self._port))
        self._sockets.append(listener)
        threading.Thread(target=self._accept, args=[listener], daemon=True).start()

    def cut(self):
        while self._sockets:
            with contextlib.suppress(OSError), self._sockets.pop(0) as each:
                each.shutdown(socket.SHUT_RDWR)

    def _accept(self, listener):
        with contextlib.suppress(OSError):
            while True:
                near, far = listener.accept()[0], socket.create_connection(self._target)
                self._sockets += [near, far]
                for ends in [(near, far, self.carried), (far, near, bytearray())]:
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, sink, log):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65_536):
                log += data
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
