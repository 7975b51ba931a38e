"""A bad network between a client and the server, on loopback."""

import contextlib
import select
import socket
import socketserver
import threading


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), Pipe)
        self.target = ("127.0.0.1", port)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.cuts = self.streams = 0
        self.cut_streams_after = None  # Bytes of each response to /events that get through.
        self.lose_answer_to = (
            None  # The server gets the next request that holds these bytes; the answer is lost.
        )
        self.answer_instead = []  # Whole responses for the next requests, which the server never gets.
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class Pipe(socketserver.BaseRequestHandler):
    def handle(self):
        self.room = None
        with contextlib.suppress(OSError), socket.create_connection(self.server.target) as self.upstream:
            while True:
                source = select.select([self.request, self.upstream], [], [])[0][0]
                forward = self.to_server if source is self.request else self.to_client
                if not (data := source.recv(65536)) or not forward(data):
                    return

    def to_server(self, data):
        relay = self.server
        if relay.answer_instead and b" HTTP/1.1" in data:
            self.request.sendall(relay.answer_instead.pop(0))
            return False
        if relay.lose_answer_to and relay.lose_answer_to in data:
            relay.lose_answer_to, self.room = None, 0
        elif b"/events" in data:
            relay.streams += 1
            self.room = relay.cut_streams_after
        self.upstream.sendall(data)
        return True

    def to_client(self, data):
        if self.room is not None and len(data) > self.room:
            self.server.cuts += 1
            self.request.sendall(data[: self.room])
            return False
        if self.room is not None:
            self.room -= len(data)
        self.request.sendall(data)
        return True
