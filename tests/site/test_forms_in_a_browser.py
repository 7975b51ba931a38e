"""Forms between two clicks, two tabs, an outage and a session that ended, in Chromium."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from tests.support import PASSWORD, unique


@pytest.fixture
def page(browser, root):
    context = root.browser_context(browser)
    page, errors = context.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    context.close()
    assert errors == []


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def sign_in(page, person):
    page.get_by_label("Username").fill(person.name)
    page.get_by_label("Password").fill(PASSWORD)
    button(page, "Sign in").click()
    expect(button(page, "Sign in")).to_be_hidden()


def sign_in_elsewhere(page, person):
    with page.context.new_page() as other:
        other.goto("/accounts/login/?next=/accounts/password/")
        sign_in(other, person)


@pytest.mark.parametrize(
    ("path", "field", "press", "done"),
    [
        ("/tokens/", "#ai-token-name", "Create token", "It cannot be shown again"),
        ("/admin/auth/group/add/", "#id_name", "Save", "was added successfully"),
    ],
)
def test_typed_text_outlives_a_reload_an_outage_and_the_session(page, root, path, field, press, done):
    typed = unique("typed")
    page.goto(path)
    page.fill(field, typed)
    page.reload()
    expect(page.get_by_text("What you typed earlier is back")).to_be_visible()

    page.context.set_offline(True)
    button(page, press).click()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.context.set_offline(False)
    page.context.clear_cookies()
    button(page, press).click()
    link = page.get_by_role("alert").get_by_role("link", name="Sign in")
    # No draft keeps a group's chosen permissions, so its form stays open.
    assert link.get_attribute("target") == ("_blank" if "group" in path else None)
    page.goto(link.get_attribute("href"))
    sign_in(page, root)
    expect(page.locator(field)).to_have_value(typed)

    sign_in_elsewhere(page, root)
    button(page, press).click()
    expect(page.get_by_text(done)).to_be_visible()
    page.goto(path)
    expect(page.locator(field)).to_have_value("")


def test_a_form_that_came_back_with_an_error_outlives_the_session(page, root):
    typed = unique("typed")
    page.goto("/admin/ai/provider/add/")
    page.fill("#id_name", typed)
    button(page, "Save").click()
    expect(page.locator(".errornote")).to_be_visible()
    page.fill("#id_model", "mended")
    page.context.clear_cookies()
    button(page, "Save").click()
    page.get_by_role("alert").get_by_role("link", name="Sign in").click()
    sign_in(page, root)
    expect(page.locator("#id_name")).to_have_value(typed)
    expect(page.locator("#id_model")).to_have_value("mended")


def test_a_key_is_not_stored_and_its_form_waits_for_the_same_user(page, root, viewer):
    page.goto("/admin/ai/provider/add/")
    page.fill("#id_name", "Ours")
    page.fill("#id_api_key", "sk-typed")
    assert "sk-typed" not in page.evaluate("JSON.stringify([sessionStorage, localStorage])")
    sign_in_elsewhere(page, viewer)
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("Someone else has signed in")
    sign_in_elsewhere(page, root)
    expect(page.get_by_text("Nothing was sent yet. You can send it now.")).to_be_visible()
    expect(page.locator("#id_api_key")).to_have_value("sk-typed")
    page.reload()
    button(page, "Discard it").click()
    page.reload()
    expect(page.locator("#id_name")).to_have_value("")


def test_after_the_session_ended_run_says_so_and_publish_comes_back_unsent(page, root):
    name = root.save_flow()["name"]
    page.goto(f"/flows/{name}/")
    page.get_by_label("celsius").fill("100")
    button(page, "Run").click()
    expect(page.locator("#result")).to_contain_text("212")
    page.context.set_offline(True)
    place = button(page, "Publish version 1").bounding_box()
    button(page, "Publish version 1").click()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    assert button(page, "Publish version 1").bounding_box()["x"] == place["x"]
    page.context.set_offline(False)
    page.context.clear_cookies()
    button(page, "Run").click()
    expect(page.get_by_role("alert")).to_contain_text("You are signed out")
    expect(page.locator("#flow-page")).not_to_contain_text(re.compile(r"\b212\b"))
    button(page, "Publish version 1").click()
    sign_in(page, root)
    expect(page.get_by_label("celsius")).to_have_value("100")
    assert root.ok("GET", f"/flows/{name}")["published"] is None


def test_a_flows_page_follows_another_tab_and_drops_what_is_no_longer_true(page, root):
    path = f"/flows/{root.save_flow()['name']}"
    page.goto(f"{path}/")
    button(page, "Publish version 1").dblclick()
    expect(page.get_by_text("Version 1 is published.")).to_be_visible()
    root.ok("PATCH", path, {"old": "32", "new": "33"})
    with page.context.new_page() as other:
        other.goto(f"{path}/")
        button(other, "Publish version 2").click()
        expect(page.get_by_text("Published v2")).to_be_visible()
    expect(page.get_by_text("Version 1 is published.")).to_be_hidden()


def test_the_second_half_of_a_double_click_does_not_revoke_the_next_token(page, server, root):
    server.shell(f"for name in 'AB': call_command('ai_token', {root.name!r}, name='Twice ' + name)")
    page.clock.set_fixed_time("2030-01-01T00:00:00")
    page.goto("/tokens/")
    revoke = page.get_by_role("button", name="Revoke Twice")
    box = revoke.first.bounding_box()
    with page.expect_navigation():
        page.mouse.click(box["x"] + 9, box["y"] + 9)
    page.evaluate("() => { window.fetch = () => (window.asked = true) }")
    page.mouse.click(box["x"] + 9, box["y"] + 9)
    assert revoke.bounding_box() == box and not page.evaluate("window.asked")


def test_presses_that_arrive_together_make_one_token(root):
    visitor, name = root.sign_in(), unique("together")
    fields = {"form_key": unique("key"), "name": name, "days": 7}
    with ThreadPoolExecutor(4) as pool:
        pages = list(pool.map(lambda _: visitor.submit("/tokens/", **fields).text, range(4)))
    assert len({re.search(r"fa_\w{64}", page)[0] for page in pages}) == 1
    assert visitor.get("/tokens/").text.count(f"Revoke {name}") == 1
