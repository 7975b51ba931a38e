"""The panel on the help desk's own pages, in Chromium."""

import json

import pytest
from playwright.sync_api import expect

from ai.testing import calls, says
from tests.support import PASSWORD


@pytest.fixture
def page(browser, desk):
    """Ada's view of ticket 1. Any console error, such as a breach of the CSP, fails the test."""
    context = browser.new_context(base_url=desk.url)
    page, faults = context.new_page(), []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.goto("/sign-in/")
    expect(button(page, "Assistant")).to_have_count(0)
    page.get_by_label("Email").fill("ada@example.com")
    page.get_by_label("Password").fill(PASSWORD)
    button(page, "Sign in").click()
    page.wait_for_url("**/tickets/1/")
    yield page
    context.close()
    assert faults == []


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def send(page, script):
    page.get_by_role("textbox", name="Message").fill(script.prompt)
    button(page, "Send").click()
    return page.get_by_role("log")


def ask_in_panel(page, script):
    button(page, "Assistant").click()
    return send(page, script)


def tool_result(script):
    return json.loads(script.requests[-1]["messages"][-1]["content"])


def status(page, ticket):
    return page.request.get(f"/api/tickets/{ticket}/").json()["status"]


def test_the_panel_reads_a_ticket_and_keeps_its_own_look(page, provider):
    script = provider.script(calls("tickets_retrieve", id=1), says("It is about a paper jam."))
    expect(ask_in_panel(page, script)).to_contain_text("It is about a paper jam.")
    assert tool_result(script)["subject"] == "Paper jam on floor 3"
    expect(page.get_by_role("textbox", name="Message")).to_have_css("text-transform", "none")
    expect(page.get_by_role("log")).to_have_css("letter-spacing", "normal")


def test_the_panel_closes_a_ticket_only_after_approval_and_tells_the_page(page, provider):
    page.evaluate(
        "document.addEventListener('ai:changed', (event) => { document.title = event.detail.name })"
    )
    log = ask_in_panel(page, provider.script(calls("tickets_close", id=3), says("It is closed.")))
    expect(log).to_contain_text("Toner is low")
    assert status(page, 3) == "open"
    button(page, "Approve").click()
    expect(log).to_contain_text("It is closed.")
    expect(page).to_have_title("tickets_close")
    assert status(page, 3) == "closed"


@pytest.mark.parametrize("tool", ["tickets_retrieve", "tickets_close"])
def test_another_teams_ticket_is_refused_by_the_help_desks_permission_class(page, provider, tool):
    script = provider.script(calls(tool, id=2), says("I may not."))
    log = ask_in_panel(page, script)
    if tool == "tickets_close":
        button(page, "Approve").click()
    expect(log).to_contain_text("I may not.")
    expect(log).to_contain_text("This ticket belongs to another team.")
    expect(log).not_to_contain_text("salary")
    assert "salary" not in json.dumps(script.requests)


def test_the_full_chat_works_inside_the_hosts_base_template(page, provider):
    page.goto("/assistant/")
    expect(send(page, provider.script(says("Hello, Ada.")))).to_contain_text("Hello, Ada.")
    expect(page.get_by_text("Acme help desk")).to_be_visible()
    expect(button(page, "Assistant")).to_have_count(0)


def test_the_hosts_scripts_and_styles_leave_the_chat_page_alone(page, provider):
    page.goto("/assistant/")
    page.evaluate("""() => {
        for (const each of document.querySelectorAll("select, [hidden]")) each.hidden = false;
        document.addEventListener("keydown", (event) => event.preventDefault());
    }""")
    message = page.get_by_role("textbox", name="Message")
    message.press_sequentially("a/b")
    expect(message).to_have_value("a/b")
    expect(page.get_by_role("combobox", name="Model")).to_be_hidden()
    expect(message).to_have_css("text-transform", "none")
    expect(send(page, provider.script(says("Hello.")))).to_contain_text("Hello.")
    expect(page.get_by_role("log")).to_have_css("letter-spacing", "normal")
