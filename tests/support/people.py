"""One user's clients: the HTTP API, the websocket and a signed-in browser session."""

import json
import ssl

import httpx
from websockets.sync.client import connect

from tests.support.events import sse, types
from tests.support.helpers import unique

PASSWORD = "correct-horse-battery"
FLOW = {
    "title": "Celsius to Fahrenheit",
    "inputs": [{"name": "celsius", "type": "number"}],
    "nodes": [
        {
            "id": "fahrenheit",
            "type": "formula",
            "requires": ["celsius"],
            "params": {"expression": "celsius * 1.8 + 32"},
        }
    ],
    "outputs": ["fahrenheit"],
}
# A context with no authorities spares each client the loading of a CA bundle.
LOOPBACK = {"trust_env": False, "verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), "timeout": 60}


class Person(httpx.Client):
    """A user's API client. Paths are under /api/v1."""

    def __init__(self, server, name, token):
        self.server, self.name, self.token = server, name, token
        self.bearer = {"Authorization": f"Bearer {token}"}
        limits = httpx.Limits(max_keepalive_connections=0)  # So that it outlives a restart.
        super().__init__(base_url=f"{server.url}/api/v1", headers=self.bearer, limits=limits, **LOOPBACK)

    def at(self, server):
        return Person(server, self.name, self.token)

    def ok(self, method, path, body=None):
        response = self.request(method, path, json=body)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text[:500]}"
        return response.json() if response.content else None

    def thread(self):
        return self.ok("POST", "/ai/threads", {})["id"]

    def start(self, message, thread=None, **fields):
        return self.ok("POST", f"/ai/threads/{thread or self.thread()}/turns", {"message": message, **fields})

    def events(self, turn, after=0, to="done", skips=False):
        """The turn's events up to the first of type `to`, checked to be numbered in order."""
        headers = {"Last-Event-ID": str(after)} if after else {}
        seen = []
        with self.stream("GET", f"/ai/turns/{turn['id']}/events", headers=headers) as response:
            for number, event in sse(response):
                assert number > after if skips else number == after + 1, f"event {number} follows {after}"
                after = number
                seen.append(event)
                if event["type"] in (to, "done"):
                    break
        assert types(seen)[-1:] == [to], f"no {to} event; the last were {seen[-3:]}"
        return seen

    def ask(self, message, thread=None, **fields):
        return self.events(self.start(message, thread, **fields))

    def turn(self, turn):
        return self.ok("GET", f"/ai/turns/{turn['id']}")

    def save_flow(self, document=FLOW):
        return self.ok("PUT", f"/flows/{unique('flow')}", document)

    def socket(self):
        return Socket(self.server, self.bearer)

    def sign_in(self):
        """A client with a new session's cookies, as a browser would have. Paths start at the site's root."""
        visitor = self.server.visitor()
        response = visitor.submit("/accounts/login/", username=self.name, password=PASSWORD)
        assert response.status_code == 302, response.status_code
        return visitor

    def browser_context(self, browser, **options):
        """A Playwright context in which this user is signed in."""
        context = browser.new_context(base_url=self.server.url, **options)
        cookies = self.sign_in().cookies.items()
        context.add_cookies(
            [{"name": name, "value": value, "url": self.server.url} for name, value in cookies]
        )
        return context


class Visitor(httpx.Client):
    """Keeps cookies and fills in forms."""

    def __init__(self, url, **options):
        super().__init__(base_url=url, **{**LOOPBACK, **options})

    def submit(self, path, /, **fields):
        if "csrftoken" not in self.cookies:
            self.get(path)
        return self.post(path, data={"csrfmiddlewaretoken": self.cookies["csrftoken"], **fields})


class Socket:
    def __init__(self, server, headers, origin=None, path="/ws/ai/", **options):
        url = server.url.replace("http", "ws", 1) + path
        self._open = lambda: connect(url, additional_headers=headers, origin=origin, proxy=None, **options)
        self._held = []

    def __enter__(self):
        self._connection = self._open()
        self.ws = self._connection.__enter__()
        return self

    def __exit__(self, *exception):
        self._connection.__exit__(*exception)

    def say(self, op, **fields):
        self.ws.send(json.dumps({"op": op, **fields}))

    def frame(self, timeout=30):
        """The next batch or error."""
        while True:
            frame = json.loads(self.ws.recv(timeout=timeout))
            if "events" in frame or "error" in frame:
                return frame

    def events(self, after=0, to="done"):
        """One turn's events up to the first of type `to`, checked to be numbered without gaps."""
        seen = []
        while types(seen[-1:]) != [to]:
            if not self._held:
                frame = self.frame()
                assert frame.keys() >= {"thread", "turn", "seq", "events"}, frame
                self._held = list(enumerate(frame["events"], frame["seq"]))[::-1]
                continue
            number, event = self._held.pop()
            assert number == after + len(seen) + 1, f"event {number} is out of order"
            assert event["type"] != "done" or to == "done", f"no {to} event in {seen[-3:]}, {event}"
            seen.append(event)
        return seen
