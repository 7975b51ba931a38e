"""What a person typed is never lost, and never sent unasked."""

from playwright.sync_api import expect

from ai.testing import calls, says
from tests.support import until


def new_chat(tab):
    tab.sidebar.get_by_role("link", name="New chat").first.click()


def sign_in_anew(tab, person):
    """As in another tab of the same browser, which gives a new session and a new CSRF token."""
    cookies = person.sign_in().cookies.items()
    tab.page.context.add_cookies(
        [{"name": name, "value": value, "url": person.server.url} for name, value in cookies]
    )


def test_each_tab_keeps_its_own_draft_and_edit_and_a_closed_tabs_go_to_the_next(browse, user, provider):
    address = f"/?thread={(thread := user.thread())}"
    user.ask(provider.script(says("Hello.")).prompt, thread)
    one = browse(user, address)
    one.composer.fill("First tab")
    two = browse(user, address)
    two.composer.fill("")
    one.button("Edit").click()
    editor = one.page.get_by_role("textbox", name="Your question")
    editor.fill("Reworded")
    new_chat(one)
    one.page.go_back()
    expect(editor).to_have_value("Reworded")
    for tab, draft in ((two, ""), (one, "First tab")):
        tab.page.reload()
        expect(tab.log).to_contain_text("Hello.")
        expect(tab.composer).to_have_value(draft)
    expect(editor).to_have_value("Reworded")

    one.page.goto("about:blank")
    # The browser passes what a closing tab stores on to the others in its own time.
    until(
        lambda: two.page.reload() and two.composer.input_value() == "First tab", 15, "the closed tab's draft"
    )
    user.ok("DELETE", f"/ai/threads/{thread}")
    expect(two.composer).to_have_value("First tab\n\nReworded")


def test_a_question_from_an_outage_goes_to_its_own_chat_whichever_is_open(wired, provider):
    tab, line = wired
    script = provider.script(says("It arrived."))
    line.cut()
    tab.send(script.prompt)
    new_chat(tab)
    expect(tab.page.get_by_text("A question in another chat is waiting")).to_be_visible()
    line.mend()
    link = tab.sidebar.get_by_role("link", name=script.prompt)
    expect(link).to_be_visible()
    expect(tab.log).to_be_empty()
    link.click()
    expect(tab.log).to_contain_text("It arrived.")


def test_what_a_closed_tab_could_not_send_is_asked_or_offered_again(wired, browse, user, provider):
    tab, line = wired
    tab.ask(provider.script(says("Hello.")).prompt)
    thread, script = tab.thread, provider.script(says("It arrived."))
    line.cut()
    tab.send(script.prompt)
    new_chat(tab)
    tab.send("In a new chat")
    expect(tab.log).to_contain_text("when the connection is back")
    tab.page.close()
    later = browse(user)
    expect(later.composer).to_have_value("In a new chat")
    later.sidebar.locator(f"a[href*='{thread}']").click()
    expect(later.log).to_contain_text("It arrived.")
    assert len(user.ok("GET", "/ai/threads")["data"]) == 1


def test_a_tab_goes_on_after_a_new_sign_in_but_never_as_someone_else(tab, user, root, provider):
    tab.expected_errors += ["status of 401", "status of 403"]
    script = provider.script(says("So far", then_wait=60))
    tab.send(script.prompt)
    expect(tab.log).to_contain_text("So far")
    sign_in_anew(tab, user)
    tab.button("Stop").click()
    expect(tab.log).to_contain_text("This answer was stopped.")

    sign_in_anew(tab, root)
    new_chat(tab)
    tab.send(provider.script(says("Welcome back.")).prompt)
    expect(tab.log).to_contain_text("Will be sent when you have signed in again.")
    sign_in_anew(tab, user)
    expect(tab.log).to_contain_text("Welcome back.")
    expect(tab.page.get_by_text("You are signed out")).to_be_hidden()
    assert len(user.ok("GET", "/ai/threads")["data"]) == 2


def test_a_reason_and_a_correction_outlast_a_reload_and_a_decision_made_elsewhere(tab, user, provider):
    tab.send(provider.script(calls("delete_flow", name=user.save_flow()["name"]), says("Kept.")).prompt)
    reason, name = (tab.log.get_by_role("textbox", name=label) for label in ("Reason", "Name"))
    tab.button("Give a reason").click()
    reason.fill("Still in use")
    tab.button("Correct").click()
    name.fill("another")
    tab.page.reload()
    expect(reason).to_have_value("Still in use")
    expect(name).to_have_value("another")
    turn = user.ok("GET", f"/ai/threads/{tab.thread}")["head"]
    (call,) = user.ok("GET", f"/ai/turns/{turn}/calls")["data"]
    user.ok("POST", f"/ai/turns/{turn}/approvals", {"call": call["id"], "approve": False})
    expect(tab.composer).to_have_value("Still in use\nname: another")
