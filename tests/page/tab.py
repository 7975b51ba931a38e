"""The chat as a person finds their way around it: by roles and names."""

import re
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

PHONE = {"viewport": {"width": 375, "height": 700}, "has_touch": True, "is_mobile": True}


class Tab:
    def __init__(self, page):
        self.page = page
        self.errors = []
        self.expected_errors = [
            "WebSocket is already in CLOSING"
        ]  # Chromium logs it when a close crosses a ping.
        self.log = page.get_by_role("log")
        self.composer = page.get_by_role("textbox", name="Message", exact=True)
        self.sidebar = page.get_by_role("navigation", name="Chats")
        page.on("pageerror", lambda error: self.errors.append(error.stack or error.message))
        page.on("console", self._hear)

    def _hear(self, message):
        if message.type == "error" and not any(text in message.text for text in self.expected_errors):
            self.errors.append(f"{message.text} at {message.location['url']}")

    @property
    def thread(self):
        return parse_qs(urlsplit(self.page.url).query)["thread"][0]

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def send(self, message):
        self.composer.fill(message)
        self.button("Send").click()

    def ask(self, message):
        """Sends, and waits for the turn's end."""
        finished = self.log.locator("article:not([data-state=running])")
        before = finished.count()
        self.send(message)
        expect(finished).to_have_count(before + 1)

    def wait_until_idle(self):
        expect(self.button("Regenerate").last).to_be_visible()

    def choose(self, item):
        """Picks from the open thread's menu."""
        self.button("Chat options").click()
        self.page.get_by_role("menuitem", name=item, exact=True).click()

    def press_twice(self, name, between):
        """A double click on one spot, whose second half comes once `between` has returned."""
        self.button(name).hover()
        # The timer of an earlier press would run on by the real clock, and uncover this one.
        expect(self.page.locator(".ai-press-cover")).to_be_hidden()
        self.page.clock.install()
        self.page.clock.pause_at(self.page.evaluate("Date.now()") / 1000 + 60)
        box = self.button(name).bounding_box()
        spot = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        self.page.mouse.click(*spot)
        between()
        self.page.mouse.click(*spot)
        self.page.clock.resume()

    def lose_answer(self, address):
        """The server gets the next write to this address, and the tab never hears back."""

        def swallow(route):
            if route.request.method == "GET":
                return route.fallback()
            route.fetch()
            route.abort()
            return self.page.unroute(address, swallow)

        self.expected_errors.append("ERR_FAILED")
        self.page.route(address, swallow)

    def clipboard(self):
        self.page.context.grant_permissions(["clipboard-read"])
        return self.page.evaluate("navigator.clipboard.readText()")


class Line:
    """A tab's websocket and polling, which a test can cut. Make it before the page loads."""

    def __init__(self, tab):
        self.up, self.polls_pass = True, False
        self._sockets = []
        tab.page.route_web_socket("**/ws/ai/", self._connect)
        tab.page.route(re.compile(r"/ai/(status|threads/\w+/events)"), self._poll)
        tab.expected_errors.append("ERR_FAILED")

    def _poll(self, route):
        if self.up or self.polls_pass:
            route.continue_()
        else:
            route.abort()

    def _connect(self, socket):
        if self.up:
            self._sockets += [socket.connect_to_server(), socket]
        else:
            socket.close()

    def cut(self):
        self.up = False
        while self._sockets:
            self._sockets.pop().close()

    def mend(self):
        self.up = True
