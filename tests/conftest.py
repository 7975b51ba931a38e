"""Fixtures for every folder: one scripted provider, one real server, its users, and Chromium."""

import os

import pytest

from ai.testing import ScriptedProvider
from tests.support import Server, needs

API_KEY = "sk-usual-key-0000"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _without_skips((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _without_skips((yield))


def _without_skips(report):
    """CI installs all that the tests need, so a skip there is a test that silently went missing."""
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"CI allows no skip. {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session")
def provider():
    provider = ScriptedProvider()
    yield provider
    provider.close()


@pytest.fixture(scope="session")
def provider_env(provider):
    """The environment that points a `Server` at the scripted provider."""
    return {"AI_API_BASE": provider.url, "AI_API_KEY": API_KEY, "AI_MODEL": "m"}


@pytest.fixture(scope="session")
def server(tmp_path_factory, provider_env):
    """Shared by the whole session. A test that changes its provider must put it back."""
    with Server(tmp_path_factory.mktemp("data"), **provider_env) as server:
        yield server


@pytest.fixture
def another_server(server):
    """Starts more processes on the session server's data, until the test ends."""
    started = []

    def start(**env):
        started.append(server.another(**env))
        return started[-1]

    yield start
    for other in started:
        other.close()


@pytest.fixture(scope="session")
def root(server):
    return server.new_user(superuser=True)


@pytest.fixture(scope="session")
def editor(server):
    return server.new_user(editor=True)


@pytest.fixture(scope="session")
def viewer(server):
    return server.new_user()


@pytest.fixture(scope="module")
def browser():
    """For one module only: while it lives, Playwright's event loop bars async tests and the ORM."""
    chromium = needs("chromium")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=15_000)
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=quiet)
        yield browser
        browser.close()
