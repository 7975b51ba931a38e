"""One card for many changes, in a browser."""

import pytest
from playwright.sync_api import expect

from ai.testing import calls, says
from tests.changes.conftest import ORDER, in_the_admin, one_by_one
from tests.page.axe import violations
from tests.page.tab import PHONE
from tests.support import text_in


@pytest.fixture
def tab(browse, clerk):
    return browse(clerk)


def tick(tab, name):
    return tab.log.get_by_role("checkbox", name=name, exact=True)


@pytest.mark.parametrize("reply", [one_by_one, in_the_admin])
def test_the_user_unticks_two_approves_once_and_undoes_with_one_click(tab, provider, orders, reply):
    tab.send(provider.script(reply(orders.make(8)), says("Packed.")).prompt)
    expect(tab.log).to_contain_text("8 of 8 ticked")
    expect(tab.log).to_contain_text("This can be undone")
    ticks = tab.log.locator("tbody").get_by_role("checkbox")
    ticks.nth(0).uncheck()
    ticks.nth(7).uncheck()
    assert violations(tab.page) == []
    tab.button("Approve").dblclick()
    expect(tab.log).to_contain_text("Packed.")
    assert orders.values() == ["open", *["packed"] * 6, "open"]
    tab.button("Undo").click()
    expect(tab.log.locator(".ai-card")).to_have_attribute("data-state", "undone")
    assert set(orders.values()) == {"open"}
    assert violations(tab.page) == []


def test_many_rows_fit_a_phone_and_are_few_keys_from_approve(browse, clerk, provider, orders):
    tab = browse(clerk, **PHONE)
    tab.send(provider.script(in_the_admin(orders.make(60)), says("Packed.")).prompt)
    expect(tab.button("Approve")).to_be_in_viewport()
    assert tab.log.evaluate("log => log.scrollWidth <= log.clientWidth")
    tick(tab, "Order of Buyer 0").focus()
    for key in ("End", "ArrowUp", "Space", "Tab"):
        tab.page.keyboard.press(key)
    expect(tick(tab, "Order of Buyer 58")).not_to_be_checked()
    expect(tab.button("Approve")).to_be_focused()
    tab.button("Show all").click()
    assert tab.log.locator(".ai-rows").evaluate("rows => rows.scrollHeight <= rows.clientHeight")


def test_a_correction_shows_its_new_preview_in_every_tab(tab, browse, clerk, provider, orders):
    tab.expected_errors.append("status of 422")
    tab.send(provider.script(in_the_admin(orders.make(1), note="Outside"), says("Noted.")).prompt)
    tab.button("Correct").click()
    other = browse(clerk, tab.page.url)
    tab.log.get_by_label("Note").fill("card number 1")
    tab.button("Show the new preview").click()
    expect(tab.log.get_by_role("alert")).to_contain_text("payment details")
    assert violations(tab.page) == []
    tab.log.get_by_label("Note").fill("<b>Next door</b>")
    tab.button("Show the new preview").click()
    expect(other.log.locator("ins")).to_have_text("<b>Next door</b>")
    other.button("Approve").click()
    expect(tab.log).to_contain_text("Noted.")
    assert orders.values("note") == ["<b>Next door</b>"]


def test_the_focus_shows_in_a_correction_and_after_it(tab, provider, orders):
    tab.send(provider.script(in_the_admin(orders.make(1)), says("Kept.")).prompt)
    tab.button("Correct").press("Enter")
    expect(tab.log.locator("textarea:focus")).to_have_css("outline-style", "solid")
    tab.page.keyboard.press("Escape")
    expect(tab.log.locator(".ai-card:focus")).to_have_css("outline-style", "solid")
    tab.button("Deny").press("Enter")
    expect(tab.log).to_contain_text("Kept.")


def test_a_denial_carries_its_reason(tab, provider, orders):
    script = provider.script(calls("admin_delete", model=ORDER, ids=orders.make(1)), says("Kept."))
    tab.send(script.prompt)
    expect(tab.log).to_contain_text("This cannot be undone.")
    tab.button("Give a reason").click()
    tab.page.keyboard.type("We need it")
    tab.button("Deny").click()
    expect(tab.log).to_contain_text("Your reason: We need it")
    expect(tab.log).to_contain_text("Kept.")
    assert "We need it" in script.tool_results[0]["error"]


def test_a_stale_approval_keeps_its_difference_and_says_what_changed(tab, provider, orders):
    (id,) = orders.make(1)
    tab.send(provider.script(in_the_admin([id]), says("It changed.")).prompt)
    expect(tab.button("Approve")).to_be_visible()
    orders.set(id, note="A colleague's")
    tab.button("Approve").click()
    for words in ("Not run", "Packed", "it changed after you were shown this", "Note: A colleague's"):
        expect(tab.log.locator(".ai-card")).to_contain_text(words)


def test_a_stopped_turn_lists_its_changes_and_undoes_them_all(tab, provider, orders):
    tab.send(provider.script(*(in_the_admin([id]) for id in orders.make(3))).prompt)
    for number in range(2):
        tab.log.locator(".ai-card").nth(number).get_by_role("button", name="Approve").click()
    expect(tab.log.locator(".ai-card").nth(2)).to_contain_text("Needs your approval")
    tab.button("Stop").click()
    expect(tab.log).to_contain_text(
        "Changed before it ended (2): Changed Order of Buyer 0; Changed Order of Buyer 1"
    )
    expect(tab.log.locator(".ai-card").nth(2)).to_contain_text("Not run")
    tab.button("Undo all").click()
    expect(tab.log).not_to_contain_text("Changed before it ended")
    assert set(orders.values()) == {"open"}


def test_the_admins_page_gets_the_panel_and_follows_a_change_and_an_undo_from_elsewhere(
    browse, clerk, provider, orders
):
    (id,) = orders.make(1)
    tab = browse(clerk, None)
    tab.expected_errors.append("status of 404")  # The admin has no icon.
    tab.page.goto(f"/admin/shop/order/{id}/change/")
    tab.button("Assistant").click()
    script = provider.script(in_the_admin([id]), says("Packed."))
    tab.send(script.prompt)
    tab.button("Approve").click()
    expect(tab.page.locator("#id_status")).to_have_value("packed")
    assert f"shop.order {id}: Order of Buyer 0" in text_in(script.requests[0]["messages"][-1])
    expect(tab.button("Undo")).to_be_visible()
    tab.page.locator("#id_note").fill("Typed, and not saved")
    thread = clerk.ok("GET", "/ai/threads")["data"][0]
    clerk.ok("POST", f"/ai/turns/{thread['head']}/undo")
    expect(tab.page.get_by_text("has changed data since this page was loaded")).to_be_visible()
    expect(tab.page.locator("#id_note")).to_have_value("Typed, and not saved")
