"""A new site, in Chromium: from the printed link to a colleague who has signed in."""

import re

import pytest
from playwright.sync_api import expect

from tests.page.axe import violations
from tests.support import PASSWORD, Server, until


@pytest.fixture
def page(browser):
    context = browser.new_context()
    page, errors = context.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    yield page
    context.close()
    assert errors == []


def choose_password(page, label, button):
    assert violations(page) == []
    page.get_by_label(label, exact=True).fill(PASSWORD)
    page.get_by_label("The same again").fill(PASSWORD)
    page.get_by_role("button", name=button).click()


def test_the_first_superuser_sets_up_and_invites_a_colleague(page, tmp_path):
    with Server(tmp_path) as site:
        page.goto(until(lambda: re.search(r"http://\S+key=\S+", site.output()))[0])
        page.get_by_label("Username").fill("ada")
        choose_password(page, "Password", "Create the account")

        page.get_by_role("button", name="ada", exact=True).click()
        page.get_by_role("link", name="Invite a colleague").click()
        page.get_by_label("Username").fill("grace")
        page.get_by_label("Flow editors").check()
        assert violations(page) == []
        page.get_by_role("button", name="Make the link").click()
        page.get_by_role("button", name="Copy the link").click()
        expect(page.get_by_role("button", name="Copied")).to_be_visible()
        link = page.evaluate("getSelection().toString()")

        page.get_by_role("button", name="ada", exact=True).click()
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
        assert violations(page) == []

        page.goto(link)
        choose_password(page, "New password", "Save and sign in")
        expect(page.get_by_role("button", name="grace", exact=True)).to_be_visible()
        expect(page.get_by_role("link", name="Admin", exact=True)).to_be_hidden()
        page.goto("about:blank")
