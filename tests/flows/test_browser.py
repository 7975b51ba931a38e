"""The flow pages and the OpenAPI page, in Chromium."""

import pytest
from playwright.sync_api import expect

from ai.testing import calls, says
from tests.flows.documents import constant, flow, formula
from tests.page.axe import violations
from tests.support import FLOW, text_in


@pytest.fixture(scope="module")
def context(browser, editor):
    return editor.browser_context(browser, permissions=["clipboard-read", "clipboard-write"])


@pytest.fixture
def page(context, server):
    """Fails its test on an error in the console, which a breach of the CSP is, or a request elsewhere."""
    page, faults = context.new_page(), []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.url.startswith(server.url) or faults.append(request.url))
    yield page
    page.close()
    assert faults == []


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_a_flow_is_found_run_and_its_call_copied(page):
    page.goto("/flows/")
    page.get_by_role("searchbox").fill("shipping")
    page.keyboard.press("Enter")
    page.wait_for_url("**/?q=shipping")
    assert violations(page) == []
    page.get_by_role("link", name="Shipping price").click()
    page.get_by_label("weight_kg").fill("3")
    page.get_by_label("country").fill("FR")
    page.keyboard.press("Enter")
    expect(page.locator("#result")).to_contain_text("14.4")
    expect(page.locator("#graph")).to_contain_text('"europe"')
    expect(page.get_by_role("row").filter(has_text="matched")).to_have_count(2)
    expect(page.get_by_label("country")).to_be_focused()
    button(page, "Copy").click()
    expect(button(page, "Copied")).to_be_visible()
    assert '"weight_kg": 3, "country": "FR"' in page.evaluate("navigator.clipboard.readText()")
    assert violations(page) == []
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert violations(page) == []


def test_a_field_that_does_not_fit_is_marked_until_it_does(page, editor):
    page.goto(
        f"/flows/{editor.save_flow(flow(formula('out', 'sum(sizes)', 'sizes'), sizes='list'))['name']}/"
    )
    field = page.get_by_label("sizes")
    field.fill("1, 2")
    button(page, "Run").click()
    expect(field).to_have_accessible_description(
        'sizes: Write this as JSON, such as [1, 2] or {"size": "M"}.'
    )
    field.fill("[40, 2]")
    button(page, "Run").click()
    expect(page.locator("#result")).to_contain_text("42")
    expect(field).not_to_have_attribute("aria-invalid", "true")


def test_an_editor_compares_restores_publishes_and_deletes(page, editor):
    path = f"/flows/{editor.save_flow(constant(1))['name']}"
    editor.ok("PUT", path, {**constant("2 +"), "version": 1})
    page.goto(f"{path}/")
    expect(page.get_by_text("cannot read '2 +'")).to_be_visible()
    assert violations(page) == []
    page.get_by_role("link", name="Changes in version 2").click()
    expect(page.locator("ins")).to_have_text("2 +")
    assert violations(page) == []
    page.go_back()
    button(page, "Restore version 1").click()
    button(page, "Publish version 3").click()
    expect(page.get_by_text("Version 3 is published.")).to_be_visible()
    assert editor.ok("POST", f"{path}/run", {})["outputs"] == {"out": 1}
    page.get_by_text("Delete this flow").click()
    button(page, "Delete").click()
    page.wait_for_url("**/flows/")
    assert editor.get(path).status_code == 404
    page.get_by_role("link", name="Deleted flows").click()
    expect(page.get_by_role("heading", name="Deleted flows")).to_be_visible()
    assert violations(page) == []


def test_the_page_follows_what_the_panel_changes_and_keeps_what_was_typed(page, editor, provider):
    name = editor.save_flow()["name"]
    script = provider.script(
        calls("save_flow", name=name, **{**FLOW, "title": "Warmer"}, version=1), says("Saved.")
    )
    page.goto(f"/flows/{name}/")
    page.get_by_label("celsius").fill("20")
    button(page, "Assistant").click()
    page.get_by_role("textbox", name="Message").fill(script.prompt)
    button(page, "Send").click()
    expect(page.locator("#flow-page h1")).to_have_text("Warmer")
    expect(page.get_by_label("celsius")).to_have_value("20")
    assert name in text_in(script.requests[0]["messages"][-1])
    button(page, "Undo").click()
    expect(page.locator("#flow-page h1")).to_have_text(FLOW["title"])


def test_ask_the_assistant_opens_a_chat_that_knows_the_flow(page, provider):
    script = provider.script(says("It routes tickets."))
    page.goto("/flows/ticket-routing/")
    page.get_by_role("link", name="Ask the assistant").click()
    page.get_by_role("textbox", name="Message").fill(script.prompt)
    button(page, "Send").click()
    expect(page.get_by_role("log")).to_contain_text("It routes tickets.")
    assert "ticket-routing" in text_in(script.requests[0]["messages"][-1])


def test_the_openapi_page_shows_both_apis_and_runs_a_flow(page):
    page.goto("/api/v1/docs")
    expect(page.locator("[data-path='/api/v1/ai/status']")).to_be_visible()
    page.locator("[data-path='/api/v1/flows/{name}/run']").click()
    button(page, "Try it out").click()
    page.get_by_placeholder("name").fill("temperature")
    page.locator("textarea").fill('{"inputs": {"celsius": 100}}')
    button(page, "Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("373.15")
    assert violations(page) == []


@pytest.mark.parametrize("width", [780, 900])
def test_the_panel_leaves_the_pages_controls_in_reach(page, editor, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(f"/flows/{editor.save_flow()['name']}/")
    button(page, "Assistant").click()
    edge = page.get_by_role("complementary", name="Assistant").bounding_box()["x"]
    button(page, editor.name).click()
    for name in ("Publish version 1", "Run", editor.name, "Sign out"):
        box = button(page, name).bounding_box()
        assert box["x"] + box["width"] <= edge, name
