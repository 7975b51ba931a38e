"""Finding one's way among the turns and versions of a long chat."""

from playwright.sync_api import expect

from ai.testing import says


def long_chat(user, provider):
    """Two versions of the first question, each followed by more than a page. Gives the first's turns."""
    thread = user.thread()
    script = provider.script(*(says(f"Answer {number}.") for number in range(46)))
    turns = []
    for number in range(46):
        body = {"message": script.prompt, "replaces": turns[0] if number == 23 else None}
        turns.append(user.ok("POST", f"/ai/threads/{thread}/turns", body)["id"])
        user.get(f"/ai/turns/{turns[-1]}/events")
    return thread, turns


def test_an_address_opens_an_old_turn_of_any_version_and_a_switch_stays_there(browse, user, provider):
    thread, turns = long_chat(user, provider)
    tab = browse(user, f"/?thread={thread}&turn={turns[24]}")
    expect(tab.log.locator("[data-marked]")).to_contain_text("Answer 24.")
    expect(tab.log.get_by_text("Answer 24.")).to_be_in_viewport()

    tab.page.goto(f"/?thread={thread}&turn={turns[0]}")
    expect(tab.log.get_by_text("Answer 0.")).to_be_in_viewport()
    tab.button("Next version").click()
    expect(tab.log.get_by_text("Answer 23.")).to_be_in_viewport()
    expect(tab.button("Previous version")).to_be_focused()


def test_another_device_follows_a_switch_and_is_answered_on_the_version_that_it_shows(wired, user, provider):
    tab, line = wired
    tab.ask(provider.script(says("Version one."), says("Version two.")).prompt)
    tab.button("Regenerate").click()
    expect(tab.log).to_contain_text("2 / 2")
    where = f"/ai/threads/{tab.thread}"
    first, second = user.ok("GET", f"{where}/turns")["data"][0]["versions"]
    user.ok("PATCH", where, {"head": first})
    expect(tab.log).to_contain_text("Version one.")
    expect(tab.page.get_by_text("switched to another version")).to_be_visible()

    line.cut()
    user.ok("PATCH", where, {"head": second})
    script = provider.script(says("Going on."))
    tab.send(script.prompt)
    line.mend()
    expect(tab.log.locator(".ai-markdown")).to_have_text(["Version one.", "Going on."])
    assert script.requests[0]["messages"][-2]["content"] == "Version one."
