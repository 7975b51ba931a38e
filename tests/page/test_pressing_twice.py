"""Pressing twice is pressing once."""

from playwright.sync_api import expect

from ai.testing import calls, says


def test_a_double_click_neither_stops_what_it_sent_nor_the_next_answer(tab, provider):
    first, second = (provider.script(says(word, then_wait=60)) for word in ("First", "Second"))
    tab.send(first.prompt)
    expect(tab.log).to_contain_text("First")
    stop, send = (tab.button(name).bounding_box() for name in ("Stop", "Send"))
    assert stop["x"] + stop["width"] <= send["x"]
    tab.send(second.prompt)
    expect(tab.log).to_contain_text("when this answer ends")
    stops = []
    tab.page.on("request", lambda request: request.url.endswith("/stop") and stops.append(request))
    tab.press_twice("Stop", between=lambda: expect(tab.log.locator("article")).to_have_count(2))
    expect(tab.log.locator(".ai-markdown")).to_have_text(["First", "Second"])
    assert len(stops) == 1
    tab.button("Stop").click()
    assert second.hung_up.wait(15)


def test_a_request_whose_answer_was_lost_is_carried_out_once(tab, user, provider):
    name = user.save_flow()["name"]
    script = provider.script(says("One."), calls("delete_flow", name=name), says("Two."))
    tab.lose_answer("**/ai/threads")
    tab.ask(script.prompt)
    assert len(user.ok("GET", "/ai/threads")["data"]) == 1

    tab.lose_answer("**/approvals")
    tab.button("Regenerate").click()
    tab.button("Approve").click()
    expect(tab.log).to_contain_text("Two.")
    expect(tab.page.get_by_role("alert")).to_be_hidden()


def test_regenerate_in_a_tab_that_fell_behind_makes_no_second_version(wired, browse, user, provider):
    behind, line = wired
    script = provider.script(says("One."), says("Two."), says("Three."))
    behind.ask(script.prompt)
    other = browse(user, behind.page.url)
    line.cut()
    other.button("Regenerate").click()
    expect(other.log).to_contain_text("2 / 2")
    behind.button("Regenerate").click()
    expect(behind.log).to_contain_text("2 / 2")
    assert len(script.requests) == 2
