"""Reloads, lost connections and other tabs: nothing is lost, and nothing comes twice."""

import re
import threading

from playwright.sync_api import expect

from ai.testing import calls, says
from tests.page.axe import violations

WORDS = [f"w{number}x " for number in range(30)]


def test_a_reload_in_mid_answer_shows_all_of_it_once_and_it_goes_on(tab, provider):
    go_on = threading.Event()
    script = provider.script(says(*WORDS[:20], go_on, *WORDS[20:], gap=0.02, then_wait=60))
    tab.send(script.prompt)
    expect(tab.log).to_contain_text("w3x")
    tab.page.reload()
    go_on.set()
    expect(tab.log.locator(".ai-markdown")).to_have_text("".join(WORDS))
    tab.button("Stop").click()
    assert script.hung_up.wait(15)


def test_a_lost_connection_is_shown_catches_up_and_sends_what_was_typed_meanwhile(wired, provider, user):
    tab, line = wired
    go_on = threading.Event()
    tab.send(provider.script(says(*WORDS[:10], go_on, *WORDS[10:])).prompt)
    expect(tab.log).to_contain_text("w9x")
    line.cut()
    expect(tab.page.get_by_text("Connection lost")).to_be_visible()
    go_on.set()
    second = provider.script(says("Caught up."))
    tab.send(second.prompt)
    expect(tab.log).to_contain_text("Will be sent when the connection is back.")
    line.mend()
    expect(tab.log.locator(".ai-markdown")).to_have_text(["".join(WORDS), "Caught up."])
    expect(tab.page.get_by_text("Connection lost")).to_be_hidden()
    assert len(second.requests) == 1


def test_a_page_whose_socket_a_proxy_drops_goes_on_by_polling_and_returns_to_it(wired, provider):
    tab, line = wired
    go_on, line.polls_pass = threading.Event(), True
    tab.send(provider.script(says(*WORDS[:10], go_on, *WORDS[10:])).prompt)
    expect(tab.log).to_contain_text("w9x")
    line.cut()
    go_on.set()
    tab.send(provider.script(says("Polled.")).prompt)
    expect(tab.log.locator(".ai-markdown")).to_have_text(["".join(WORDS), "Polled."])
    expect(tab.page.get_by_text("Connection lost")).to_be_hidden()
    line.mend()
    tab.page.reload()
    tab.ask(provider.script(says("Pushed.")).prompt)


def test_a_queued_question_shows_in_every_tab_and_is_asked_after_its_own_has_closed(browse, provider, user):
    thread, go_on = user.thread(), threading.Event()
    one, two = browse(user, f"/?thread={thread}"), browse(user, f"/?thread={thread}")
    script, later = provider.script(says("First.", go_on), says("Steered.")), provider.script(says("Next."))
    one.send(script.prompt)
    expect(one.log).to_contain_text("First.")
    one.send(later.prompt)
    one.composer.fill(f"Shorter, {script.prompt}")
    one.composer.press("Control+Enter")
    expect(two.log).to_contain_text("Will be sent when this answer ends.")
    expect(two.log).to_contain_text("The assistant gets this before its next step.")
    assert violations(two.page) == []
    one.page.close()
    go_on.set()
    in_order = f"First.*Shorter, {script.prompt}.*Steered.*{later.prompt}.*Next"
    for _ in range(2):
        expect(two.log).to_contain_text(re.compile(in_order, re.DOTALL))
        expect(two.log.get_by_text(later.prompt)).to_have_count(1)
        two.page.reload()


def test_an_unsent_question_and_a_draft_both_survive_a_reload(wired, provider):
    tab, line = wired
    line.cut()
    tab.send(provider.script(says("It arrived.")).prompt)
    tab.composer.fill("Half a thought")
    tab.page.reload()
    line.mend()
    expect(tab.log).to_contain_text("It arrived.")
    tab.page.reload()
    expect(tab.composer).to_have_value("Half a thought")
    tab.sidebar.get_by_role("link", name="New chat").first.click()
    expect(tab.composer).to_be_empty()


def test_sending_from_a_tab_that_fell_behind_hides_no_turn(wired, provider, user):
    tab, line = wired
    tab.ask(provider.script(says("One.")).prompt)
    line.cut()
    user.ask(provider.script(says("Two, elsewhere.")).prompt, tab.thread)
    tab.send(provider.script(says("Three.")).prompt)
    line.mend()
    expect(tab.log.locator(".ai-markdown")).to_have_text(["One.", "Two, elsewhere.", "Three."])


def test_another_tab_follows_answers_versions_and_deletion(browse, provider, user):
    thread = user.thread()
    one, two = browse(user, f"/?thread={thread}"), browse(user, f"/?thread={thread}")
    go_on = threading.Event()
    script = provider.script(says("Live", go_on), says("Again."))
    one.send(script.prompt)
    expect(two.log).to_contain_text("Live")
    expect(two.button("Stop")).to_be_visible()
    expect(two.sidebar).to_contain_text(script.prompt)
    go_on.set()
    one.button("Regenerate").click()
    expect(two.log.locator(".ai-markdown")).to_have_text(["Again."])
    one.button("Previous version").click()
    expect(two.log.locator(".ai-markdown")).to_have_text(["Live"])
    two.composer.fill("Still typing")
    user.ok("DELETE", f"/ai/threads/{thread}")
    expect(two.page.get_by_role("alert")).to_contain_text("was deleted")
    expect(two.log).to_be_empty()
    expect(two.composer).to_have_value("Still typing")


def test_a_signed_out_tab_says_so_and_keeps_what_was_typed(wired, provider):
    tab, line = wired
    tab.ask(provider.script(says("Hello.")).prompt)
    tab.composer.fill("Not yet sent")
    tab.page.context.clear_cookies()
    tab.expected_errors.append("status of 401")
    line.cut()
    line.mend()
    expect(tab.composer).to_have_value("Not yet sent")
    tab.page.get_by_role("link", name="Sign in").click()
    expect(tab.page.locator("[name=password]")).to_be_visible()


def test_frames_left_over_from_an_earlier_watch_hide_no_step(browse, provider, user):
    thread = user.thread()
    script = provider.script(says("First."), calls("list_flows"), says("Second."))
    user.ask(script.prompt, thread)
    tab = browse(user, None)
    held, watches = [], []

    def connect(page):
        """Gives the turn's beginning, which makes the page load it, and the rest only once it has."""
        server = page.connect_to_server()

        def to_page(frame):
            held.append(frame)
            if '"tool_call"' in frame or '"pong"' in frame or len(watches) > 1:
                while held:
                    page.send(held.pop(0))

        def to_server(frame):
            watches.extend(re.findall('"watch"', frame))
            server.send(frame)

        server.on_message(to_page)
        page.on_message(to_server)

    tab.page.route_web_socket("**/ws/ai/", connect)
    tab.page.goto(f"/?thread={thread}")
    tab.button("Regenerate").click()
    expect(tab.log).to_contain_text("Second.")
    expect(tab.log.get_by_role("group", name="List the flows")).to_contain_text("Done")
