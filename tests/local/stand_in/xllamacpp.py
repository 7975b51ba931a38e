"""Stands in for the xllamacpp wheel. A model whose file holds "broken" does not load."""

import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

ANSWER = {"choices": [{"index": 0, "delta": {"content": "Hello from here."}, "finish_reason": "stop"}]}


def get_system_info():
    return "A stand-in."


class CommonParams:
    def __init__(self):
        self.model, self.cpuparams, self.cpuparams_batch = (SimpleNamespace() for _ in range(3))


class Server(ThreadingHTTPServer):
    def __init__(self, params):
        if b"broken" in Path(params.model.path).read_bytes():
            sys.exit("loading\nerror loading model: unknown architecture\nexiting")
        self.params = params
        super().__init__((params.hostnames[0], params.port), Handler)
        start = {"pid": os.getpid(), "argv": sys.argv, "env": dict(os.environ), "niceness": os.nice(0)}
        start |= {"port": params.port, "template": params.chat_template}
        with Path("starts.jsonl").open("a") as starts:
            print(json.dumps(start), file=starts)
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        properties = {"default_generation_settings": {"n_ctx": self.server.params.n_ctx}}
        self.answer(json.dumps(properties), "application/json")

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.answer(f"data: {json.dumps(ANSWER)}\n\ndata: [DONE]\n\n", "text/event-stream")

    def answer(self, body, kind):
        key = self.headers["Authorization"].removeprefix("Bearer ")
        self.send_response(200 if key in self.server.params.api_keys else 401)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body.encode())
