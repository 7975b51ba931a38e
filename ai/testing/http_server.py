"""The scripted provider's HTTP server. It streams a reply and notices when the client disconnects."""

import contextlib
import selectors
import socket
import socketserver
import sys
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from ai.testing.replies import Reply, Write

POLL_SECONDS = 0.02
LONGEST_WAIT = 60.0

# Prefer poll: epoll takes a file descriptor of its own, and select fails beyond 1,024 descriptors.
Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class ReplyServer(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, port: int, answer: Callable[["Handler"], Reply]) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.answer = answer
        self.accepted = 0
        self.open_sockets: set[socket.socket] = set()
        threading.Thread(target=self.serve_forever, args=(POLL_SECONDS,), daemon=True).start()

    def server_bind(self) -> None:
        # HTTPServer would look up the host's name here, which can take seconds.
        socketserver.TCPServer.server_bind(self)
        self.server_port = self.server_address[1]

    def process_request(self, request: Any, client_address: Any) -> None:
        self.accepted += 1
        self.open_sockets.add(request)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        self.open_sockets.discard(request)
        super().close_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    def close(self) -> None:
        self.shutdown()
        for connection in list(self.open_sockets):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: ReplyServer
    hung_up: threading.Event  # It is set if the client disconnects during the reply.

    def do_POST(self) -> None:
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.hung_up = threading.Event()
        reply = self.server.answer(self)
        try:
            self._play(reply)
        except ConnectionError:
            self.close_connection = True
            self.hung_up.set()

    do_GET = do_POST

    def _play(self, reply: Reply) -> None:
        self.send_response(reply.status)
        for name, value in {**reply.headers, "Transfer-Encoding": "chunked"}.items():
            self.send_header(name, value)
        self.end_headers()
        if all(self._write(write) for write in reply.writes):
            self.wfile.write(b"0\r\n\r\n")
        else:
            self.close_connection = True

    def _write(self, write: Write) -> bool:
        """Returns False when the reply hangs up."""
        if isinstance(write, bytes):
            if write:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(write), write))
        elif isinstance(write, threading.Event):
            deadline = time.monotonic() + LONGEST_WAIT
            while not write.wait(POLL_SECONDS) and time.monotonic() < deadline:
                self._pause(0)
        elif isinstance(write, int | float):
            if write:
                self._pause(write)
        else:
            return False
        return True

    def _pause(self, seconds: float) -> None:
        with Selector() as selector:
            selector.register(self.connection, selectors.EVENT_READ)
            if selector.select(seconds):  # During a reply, the socket is readable only if the client left.
                raise ConnectionResetError

    def log_message(self, format: str, *args: Any) -> None:
        """Keeps test output quiet."""
