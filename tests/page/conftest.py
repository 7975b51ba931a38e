"""Signed-in browser tabs that fail their test on any console error."""

import pytest

from tests.page.tab import Line, Tab
from tests.support import Server
from tests.support.people import Visitor


@pytest.fixture
def user(server):
    """A new editor, whose list of threads holds only what the test puts there."""
    return server.new_user(editor=True)


@pytest.fixture
def browse(browser):
    """`browse(person, path)` opens a tab. Tabs of one person share a browser's storage."""
    contexts, tabs = {}, []

    def open_tab(person, path="/", **options):
        if person.name not in contexts:
            contexts[person.name] = person.browser_context(browser, **options)
        tabs.append(Tab(contexts[person.name].new_page()))
        if path:
            tabs[-1].page.goto(path)
        return tabs[-1]

    yield open_tab
    errors = [error for tab in tabs for error in tab.errors]
    for context in contexts.values():
        context.close()
    assert errors == []


@pytest.fixture
def tab(browse, user):
    """A new chat."""
    return browse(user)


@pytest.fixture
def wired(browse, user):
    """A new chat, and its line to the server."""
    tab = browse(user, None)
    line = Line(tab)
    tab.page.goto("/")
    return tab, line


class HostVisitor(Visitor):
    def submit(self, path, /, **fields):
        self.get(path)
        return self.post(path, data={"csrfmiddlewaretoken": self.cookies["host_token"], **fields})


class Host(Server):
    def visitor(self):
        return HostVisitor(self.url)


@pytest.fixture(scope="package")
def host(tmp_path_factory, provider_env):
    """A second site, with the assistant under a prefix: see host/settings.py."""
    settings = {"DJANGO_SETTINGS_MODULE": "tests.page.host.settings"}
    server = Host(tmp_path_factory.mktemp("host"), **settings, **provider_env)
    server.shell("call_command('collectstatic', interactive=False, ignore=['ninja'])")
    with server:
        yield server
