"""Tool calls: what they show, approvals, and undo."""

from playwright.sync_api import expect

from ai.testing import calls, calls_together, says
from tests.page.axe import violations
from tests.support import FLOW


def retitle(tab, provider, flow):
    document = {**FLOW, "title": "A new title", "name": flow["name"], "version": flow["version"]}
    tab.ask(provider.script(calls("save_flow", **document), says("Saved."), says("Nothing done.")).prompt)


def test_a_card_says_what_was_done_and_shows_arguments_and_result_on_demand(tab, provider, user):
    name = user.save_flow()["name"]
    wanted = calls("get_flow", name=name), calls("get_flow", name="missing")
    tab.ask(provider.script(*wanted, says("Read.")).prompt)
    card = tab.log.get_by_role("group", name=f"Read the flow {name}")
    expect(card).to_contain_text("Done")
    expect(card.get_by_role("link", name="Open")).to_have_attribute("href", f"/flows/{name}/")
    expect(card).not_to_contain_text("celsius")
    card.locator("summary").click()
    expect(card).to_contain_text(f'"name": "{name}"')
    expect(card).to_contain_text("celsius * 1.8 + 32")
    expect(tab.log.get_by_role("group", name="Read the flow missing")).to_contain_text("Failed")
    expect(tab.log.get_by_text("There is no flow named “missing”.", exact=True)).to_be_visible()
    assert violations(tab.page) == []


def test_a_change_shows_its_difference_and_one_click_undoes_it_in_every_tab(tab, browse, provider, user):
    flow = user.save_flow()
    retitle(tab, provider, flow)
    expect(tab.log.locator("del")).to_contain_text(FLOW["title"])
    expect(tab.log.locator("ins")).to_contain_text("A new title")
    other = browse(user, tab.page.url)
    expect(other.button("Undo")).to_be_visible()
    tab.button("Undo").click()
    for each in (tab, other):
        expect(each.log).to_contain_text("Undone")
        expect(each.button("Undo")).to_be_hidden()
    assert user.ok("GET", f"/flows/{flow['name']}")["title"] == FLOW["title"]


def test_undo_is_refused_once_someone_has_changed_the_thing(tab, provider, user):
    tab.expected_errors.append("status of 409")
    flow = user.save_flow()
    retitle(tab, provider, flow)
    user.ok("PUT", f"/flows/{flow['name']}", {**FLOW, "title": "By hand", "version": 2})
    tab.button("Undo").click()
    expect(tab.log.get_by_role("alert")).to_contain_text("changed")
    assert user.ok("GET", f"/flows/{flow['name']}")["title"] == "By hand"


def test_a_new_version_does_not_pretend_that_the_old_ones_change_was_undone(tab, provider, user):
    flow = user.save_flow()
    retitle(tab, provider, flow)
    tab.button("Regenerate").click()
    expect(tab.log).to_contain_text("Nothing done.")
    expect(tab.log).to_contain_text(f"still stand: Save a draft of {flow['name']}")
    tab.button("Previous version").click()
    tab.button("Undo").click()
    expect(tab.log).to_contain_text("Undone")
    tab.button("Next version").click()
    expect(tab.log).to_contain_text("Nothing done.")
    expect(tab.log).not_to_contain_text("still stand")


def test_a_rounds_calls_share_one_card_with_a_tick_for_each(tab, provider, user):
    gone, kept = user.save_flow()["name"], user.save_flow()["name"]
    wanted = calls_together(("delete_flow", {"name": gone}), ("delete_flow", {"name": kept}))
    tab.send(provider.script(wanted, says("One is gone.")).prompt)
    first, second = (tab.log.get_by_role("row").filter(has_text=name) for name in (gone, kept))
    expect(first.locator(".ai-diff")).to_contain_text("celsius")
    assert violations(tab.page) == []
    tab.page.reload()
    second.get_by_role("checkbox").uncheck()
    tab.button("Approve").click()
    expect(tab.log).to_contain_text("One is gone.")
    expect(second).to_contain_text("Denied")
    assert [user.get(f"/flows/{name}").status_code for name in (gone, kept)] == [404, 200]


def test_a_draft_that_cannot_run_says_so(tab, provider, user):
    broken = {**FLOW, "name": user.save_flow()["name"], "version": 1, "outputs": ["nothing"]}
    tab.ask(provider.script(calls("save_flow", **broken), says("Saved.")).prompt)
    expect(tab.log).to_contain_text("This draft cannot run yet.")


def test_a_64_bit_number_keeps_every_digit(tab, provider):
    number = 9120034455667788991
    tab.ask(provider.script(calls("run_flow", name="demo", inputs={"celsius": number}), says("Ran.")).prompt)
    for _ in ("live", "stored"):
        tab.log.locator("summary").click()
        expect(tab.log).to_contain_text(f'"celsius": {number}')
        tab.page.reload()
