"""Stands in for llama-server. Words in the model's file say how it behaves."""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


def option(name):
    return sys.argv[sys.argv.index(name) + 1]


WEIGHTS = Path(option("--model")).read_bytes()
PROPERTIES = {
    "default_generation_settings": {"n_ctx": int(option("--ctx-size"))},
    "chat_template_caps": {"supports_tools": b"tools" in WEIGHTS},
}
ANSWER = {"choices": [{"index": 0, "delta": {"content": "Hello from here."}, "finish_reason": "stop"}]}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(json.dumps(PROPERTIES), "application/json")

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.answer(f"data: {json.dumps(ANSWER)}\n\ndata: [DONE]\n\n", "text/event-stream")

    def answer(self, body, kind):
        self.send_response(
            200 if self.headers["Authorization"] == f"Bearer {os.environ['LLAMA_API_KEY']}" else 401
        )
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body.encode())


if b"broken" in WEIGHTS:
    sys.exit("loading\nerror loading model: unknown architecture\nexiting")
server = ThreadingHTTPServer((option("--host"), int(option("--port"))), Handler)
with Path("starts.jsonl").open("a") as starts:
    print(json.dumps({"pid": os.getpid(), "argv": sys.argv, "env": dict(os.environ)}), file=starts)
server.serve_forever()
