"""The side panel, on a host with a prefix, a nonce-only CSP, hostile CSS and hashed static files."""

import threading

import pytest
from playwright.sync_api import expect

from ai.testing import Reply, calls, says
from tests.page.axe import violations
from tests.support import FLOW, text_in, unique, until


@pytest.fixture
def user(host):
    return host.new_user(editor=True)


@pytest.fixture
def tab(browse, user):
    tab = browse(user, "/pages/one/")
    tab.button("Assistant").click()
    expect(tab.composer).to_be_focused()
    return tab


def test_a_closed_panel_loads_next_to_nothing(browse, user):
    tab = browse(user, None)
    requests = []
    tab.page.on("request", lambda request: requests.append(request.url))
    tab.page.on("websocket", lambda socket: requests.append(socket.url))
    tab.page.goto("/pages/one/")
    expect(tab.button("Assistant")).to_be_visible()
    names = {url.rpartition("/")[2].partition(".")[0] for url in requests if "/pages/" not in url}
    assert names - {"icon"} == {"panel", "storage", "tabs", "launcher", "tokens"}
    assert violations(tab.page) == []


def test_the_hosts_styles_and_shortcuts_do_not_reach_into_the_panel(tab):
    heading = tab.page.get_by_role("heading", name="Assistant")
    expect(heading).to_have_css("text-transform", "none")
    expect(heading).to_have_css("letter-spacing", "normal")
    tab.page.keyboard.type("jk")
    assert tab.page.evaluate("keys") == 0
    assert violations(tab.page) == []
    tab.composer.press("Escape")
    expect(tab.button("Assistant")).to_be_focused()
    tab.button("Ask about this").click()
    expect(tab.composer).to_have_value("jk")


def test_the_thread_goes_along_from_page_to_page_and_the_model_knows_which_is_open(tab, provider):
    go_on = threading.Event()
    script = provider.script(says("Begun here, ", go_on, "ended there."), says("Again."))
    tab.send(script.prompt)
    expect(tab.log).to_contain_text("Begun here")
    tab.page.goto("/pages/two/")
    go_on.set()
    expect(tab.log).to_contain_text("Begun here, ended there.")
    tab.wait_until_idle()
    tab.ask(script.prompt)
    assert "Page one (/pages/one/)" in text_in(script.requests[0]["messages"][-1])
    assert "Page two (/pages/two/)" in text_in(script.requests[1]["messages"][-1])
    tab.page.get_by_role("link", name="Open in the full page").click()
    expect(tab.sidebar).to_contain_text(script.prompt)
    expect(tab.log).to_contain_text("Again.")


def test_the_page_hears_of_a_write_and_of_its_undo_but_not_of_a_read(tab, provider, user):
    name = user.save_flow()["name"]
    save = calls("save_flow", **{**FLOW, "title": "Changed", "name": name, "version": 1})
    tab.ask(provider.script(calls("get_flow", name=name), save, says("Saved.")).prompt)
    tab.button("Undo").click()
    expect(tab.log).to_contain_text("Undone")
    change = {"name": "save_flow", "link": f"/flows/{name}/"}
    assert tab.page.evaluate("changes") == [{**change, "undone": False}, {**change, "undone": True}]
    tab.page.reload()
    expect(tab.log).to_contain_text("Undone")
    assert tab.page.evaluate("changes") == []


def test_the_page_hears_of_a_write_in_a_regenerated_answer(tab, provider, user):
    save = calls("save_flow", **FLOW, name=unique("flow"))
    tab.ask(provider.script(says("No."), save, says("Saved.")).prompt)
    tab.button("Regenerate").click()
    expect(tab.button("Undo")).to_be_visible()
    assert [change["name"] for change in tab.page.evaluate("changes")] == ["save_flow"]


def test_a_panel_that_cannot_load_says_so_and_tries_again(browse, user):
    tab = browse(user, "/pages/one/")
    tab.expected_errors.append("status of 502")
    tab.page.route("**/panel/?*", lambda route: route.fulfill(status=502), times=1)
    tab.button("Assistant").click()
    expect(tab.page.get_by_role("alert")).to_contain_text("did not load")
    tab.button("Assistant").click()
    expect(tab.composer).to_be_visible()


def test_the_full_page_works_under_its_own_strict_policy_and_from_right_to_left(browse, user, provider):
    tab = browse(user, None, locale="he")
    policy = tab.page.goto("/help/assistant/").headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    tab.ask(provider.script(says("שלום\n\n```\ncode\n```")).prompt)
    expect(tab.log.locator("pre")).to_have_css("direction", "ltr")
    assert tab.page.locator(".ai-sidebar").bounding_box()["x"] > tab.composer.bounding_box()["x"]
    assert violations(tab.page) == []


def test_the_page_hears_of_a_write_in_a_chat_that_the_panel_has_left(tab, provider):
    go_on = threading.Event()
    save = calls("save_flow", **FLOW, name=unique("flow"))
    tab.send(provider.script(Reply([go_on, *save.writes]), says("Saved.")).prompt)
    expect(tab.button("Stop")).to_be_visible()
    tab.button("New chat").click()
    go_on.set()
    expect(tab.log).to_be_empty()
    until(lambda: tab.page.evaluate("changes"), 15, "the change")
    assert [change["name"] for change in tab.page.evaluate("changes")] == ["save_flow"]
