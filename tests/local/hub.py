"""A model hub on loopback, with just the routes that a download uses."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

REVISION = "a" * 40


class Hub(ThreadingHTTPServer):
    """`repos` maps a name to its files. An answer stops after `cut_after` bytes, once `go_on` is set."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos = {}
        self.asked = []
        self.sent = []
        self.ranges = []
        self.cut_after = None
        self.go_on = threading.Event()
        self.go_on.set()
        self.keeps_to_ranges = True
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.go_on.set()
        self.shutdown()
        self.server_close()

    def address_of(self, repo, name):
        return f"{self.url}/{repo}/resolve/{REVISION}/{name}"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        owner, name, *rest = path.removeprefix("/api/models").strip("/").split("/", 4)
        self.server.asked.append(f"{owner}/{name}")
        files = self.server.repos.get(f"{owner}/{name}")
        if files is None:
            self._send(403, b"{}")
        elif not rest:
            self._send(200, json.dumps({"id": f"{owner}/{name}", "sha": REVISION}).encode())
        elif rest[0] == "tree":
            self._send(200, json.dumps([_entry(*file) for file in files.items()]).encode())
        else:
            self.server.sent.append(rest[2])
            self._send_file(files[rest[2]])

    def _send_file(self, data):
        asked = self.headers["Range"]
        self.server.ranges.append(asked)
        start = int(asked.removeprefix("bytes=").rstrip("-")) if asked and self.server.keeps_to_ranges else 0
        self._send(206 if start else 200, data[start:], self.server.cut_after)
        self.server.go_on.wait(60)

    def _send(self, status, body, cut_after=None):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:cut_after])

    def log_message(self, *arguments):
        pass


def _entry(name, data):
    lfs = {"oid": hashlib.sha256(data).hexdigest(), "size": len(data), "pointerSize": 134}
    return {"type": "file", "path": name, "size": len(data), "oid": REVISION, "lfs": lfs}
