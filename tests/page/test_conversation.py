"""Asking, reading and steering answers."""

import threading

import pytest
from playwright.sync_api import expect

from ai.testing import calls_together, refuses, says
from tests.page.axe import violations
from tests.page.tab import PHONE

ANSWER = (
    "## Plan\n\n1. **First**\n2. Second\n\n```python\nprint('hi')\n```\n\n| a | b |\n|---|--:|\n| 1 | 2 |"
)


def test_a_live_answer_and_the_same_answer_after_a_reload_look_the_same(tab, provider):
    first = calls_together(("list_flows", {}), text="Let me look.", reasoning="Hmm.", usage=(1000, 4))
    script = provider.script(first, says(*ANSWER, gap=0.002, reasoning=["Now ", "write."], usage=(200, 30)))
    tab.ask(script.prompt)
    expect(tab.log).to_contain_text("m · 1,200 tokens in, 34 out")
    expect(tab.log.get_by_role("link", name="Open")).to_be_visible()
    expect(tab.log.locator("[data-token=str]")).to_have_text("'hi'")
    live = tab.log.inner_html()
    assert violations(tab.page) == []
    tab.page.reload()
    expect(tab.log.locator("[data-token=str]")).to_be_visible()  # The highlighter loads on demand.
    expect(tab.log.get_by_role("cell", name="2")).to_be_visible()
    assert tab.log.inner_html() == live


def test_reasoning_is_folded_away_and_answers_and_code_can_be_copied(tab, provider):
    tab.ask(provider.script(says(ANSWER, reasoning="A private thought.")).prompt)
    expect(tab.log.get_by_text("A private thought.")).to_be_hidden()
    tab.log.get_by_text("Reasoning").click()
    expect(tab.log.get_by_text("A private thought.")).to_be_visible()
    tab.button("Copy code").click()
    assert tab.clipboard() == "print('hi')"
    tab.button("Copy the answer").click()
    assert tab.clipboard() == ANSWER


def test_no_form_of_image_or_html_is_fetched_or_run(tab, provider):
    url = f"{tab.page.url}leak"
    forms = ["![a](URL1)", "![b][r]\n\n[r]: URL2", "[![c](URL3)](/x)", "<img src=URL4 onerror=ran=1>"]
    forms += ["<svg><image href='URL5'/></svg>", "<link rel=prefetch href=URL6>", "<script>ran=1</script>"]
    hostile = "\n\n".join(forms).replace("URL", url)
    requests = []
    tab.page.on("request", lambda request: requests.append(request.url))
    script = provider.script(
        calls_together(("get_flow", {"name": hostile})), says(hostile, reasoning=hostile)
    )
    tab.ask(f"{hostile} {script.prompt}")
    for _ in ("live", "stored"):
        expect(tab.log.locator(".ai-markdown")).to_contain_text("<script>ran=1</script>")
        assert tab.page.locator(".ai-page :is(img, image, link, script:not([type]))").count() == 0
        tab.page.reload()
    assert [request for request in requests if "leak" in request] == []


def test_a_selection_survives_the_rest_of_the_answer(tab, provider):
    go_on = threading.Event()
    rest = [" more **bold", "** words\n\n", *(f"Paragraph {n}.\n\n" for n in range(12))]
    tab.send(provider.script(says("Keep this phrase and", go_on, *rest, gap=0.02)).prompt)
    paragraph = tab.log.get_by_text("Keep this phrase")
    paragraph.evaluate("(p) => getSelection().setBaseAndExtent(p.firstChild, 5, p.firstChild, 16)")
    go_on.set()
    tab.wait_until_idle()
    assert tab.page.evaluate("getSelection().toString()") == "this phrase"


def test_scrolling_up_holds_the_view_and_offers_a_way_back_down(tab, provider):
    go_on = threading.Event()
    tab.send(provider.script(says("Line.\n\n" * 60, "Middle.", go_on, "\n\nMore." * 60, " End.")).prompt)
    expect(tab.log.get_by_text("Middle.")).to_be_in_viewport()
    scroller = tab.page.locator(".ai-scroller")
    scroller.evaluate("(box) => { box.scrollTop = 300 }")
    expect(tab.button("Jump to the latest")).to_be_visible()
    go_on.set()
    tab.wait_until_idle()
    assert scroller.evaluate("(box) => box.scrollTop") == 300
    tab.button("Jump to the latest").click()
    expect(tab.log.get_by_text("End.")).to_be_in_viewport()
    expect(tab.button("Jump to the latest")).to_be_hidden()


def test_a_screen_reader_hears_a_finished_answer_once_and_no_piece_of_it(tab, provider):
    tab.page.evaluate("""() => {
      window.heard = [];
      const hear = (all) => all.forEach((c) => c.addedNodes.forEach((n) => heard.push(n.textContent)));
      for (const region of document.querySelectorAll("[aria-live=polite], [role=alert]"))
        new MutationObserver(hear).observe(region, {childList: true, subtree: true});
    }""")
    tab.ask(provider.script(says("Three ", "**short** ", "pieces.", gap=0.05)).prompt)
    expect(tab.log).to_have_attribute("aria-live", "off")
    assert tab.page.evaluate("heard") == ["Three short pieces."]
    assert tab.log.inner_text().count("pieces.") == 1


def test_enter_sends_but_not_while_it_confirms_an_input_method(tab, provider):
    script = provider.script(says("Sent."))
    tab.composer.fill(script.prompt)
    tab.composer.dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    tab.composer.dispatch_event("keydown", {"key": "Enter", "isComposing": False, "keyCode": 229})
    tab.composer.press("Shift+Enter")
    expect(tab.composer).to_have_value(f"{script.prompt}\n")
    tab.composer.press("Enter")
    expect(tab.log).to_contain_text("Sent.")
    expect(tab.composer).to_be_empty()
    expect(tab.composer).to_be_focused()


def test_a_huge_paste_is_sent_whole_and_folded_and_one_past_the_limit_is_kept_back(tab, provider):
    script = provider.script(says("Read."))
    tab.send("x" * 200_001)
    expect(tab.page.get_by_role("alert")).to_contain_text("too long")
    assert len(tab.composer.input_value()) == 200_001
    paste = "word " * 32_000 + script.prompt
    tab.ask(paste)
    assert script.requests[0]["messages"][-1]["content"] == paste
    expect(tab.button("Show all")).to_be_in_viewport()


def test_stop_keeps_the_text_so_far_and_retry_folds_it_away(tab, provider):
    script = provider.script(says("So far", then_wait=60), says("The rest."))
    tab.send(script.prompt)
    expect(tab.log).to_contain_text("So far")
    tab.button("Stop").click()
    assert script.hung_up.wait(15)
    expect(tab.log).to_contain_text("This answer was stopped.")
    expect(tab.composer).to_be_focused()
    tab.button("Retry").click()
    for _ in ("live", "stored"):
        expect(tab.log).to_contain_text("The rest.")
        expect(tab.log).not_to_contain_text("stopped")
        expect(tab.log.get_by_text("So far")).to_be_hidden()
        tab.log.get_by_text("before the retry").click()
        expect(tab.log.get_by_text("So far")).to_be_visible()
        tab.page.reload()


def test_a_failure_says_why_and_can_be_retried(tab, provider):
    tab.ask(provider.script(refuses(400, "The moon is full."), says("Better now.")).prompt)
    expect(tab.log).to_contain_text("The moon is full.")
    assert violations(tab.page) == []
    tab.button("Retry").click()
    expect(tab.log).to_contain_text("Better now.")
    expect(tab.button("Retry")).to_be_hidden()
    expect(tab.log).not_to_contain_text("The moon is full.")


def test_an_answer_that_a_queued_question_has_overtaken_can_still_be_retried(tab, provider):
    first = provider.script(says("Begun", then_wait=60), says("Whole."))
    tab.send(first.prompt)
    expect(tab.log).to_contain_text("Begun")
    tab.send(provider.script(says("Second.")).prompt)
    expect(tab.log).to_contain_text("when this answer ends")
    tab.button("Stop").click()
    expect(tab.log).to_contain_text("Second.")
    tab.button("Retry").click()
    expect(tab.log.locator(".ai-markdown")).to_have_text(["Begun", "Second.", "Whole."])
    expect(tab.button("Retry")).to_be_hidden()


def test_on_a_touch_screen_enter_starts_a_line_and_the_drawer_hides_no_error(browse, user):
    tab = browse(user, f"/?thread={user.thread()}", **PHONE)
    tab.composer.fill("One")
    tab.composer.press("Enter")
    expect(tab.composer).to_have_value("One\n")
    tab.button("Chats").click()
    user.ok("DELETE", f"/ai/threads/{tab.thread}")
    expect(tab.page.get_by_role("alert")).to_contain_text("was deleted")
    assert violations(tab.page) == []
    tab.button("Dismiss").click()
    expect(tab.page.get_by_role("alert")).to_be_hidden()


@pytest.mark.parametrize(
    ("finish", "words"), [("length", "length limit"), ("content_filter", "content filter")]
)
def test_an_answer_that_was_cut_short_says_so(tab, provider, finish, words):
    tab.ask(provider.script(says("Half an", finish=finish)).prompt)
    expect(tab.log).to_contain_text(words)


def test_a_question_typed_during_an_answer_waits_for_its_end_or_is_taken_back(tab, provider):
    go_on = threading.Event()
    tab.send(provider.script(says("First.", go_on)).prompt)
    expect(tab.log).to_contain_text("First.")
    tab.send("On second thought")
    tab.button("Cancel").click()
    expect(tab.composer).to_have_value("On second thought")
    tab.send(provider.script(says("Second.")).prompt)
    expect(tab.log).to_contain_text("Will be sent when this answer ends.")
    go_on.set()
    expect(tab.log).to_contain_text("Second.")
    expect(tab.log).not_to_contain_text("On second thought")


def test_regenerating_and_editing_make_versions_that_can_be_switched(tab, provider):
    script = provider.script(says("Answer one."), says("Answer two."), says("Answer three."))
    tab.ask(script.prompt)
    tab.button("Regenerate").click()
    expect(tab.log).to_contain_text("2 / 2")
    tab.button("Edit").click()
    tab.page.get_by_role("textbox", name="Your question").fill(f"Reworded {script.prompt}")
    assert violations(tab.page) == []
    tab.button("Save").click()
    expect(tab.log).to_contain_text("Answer three.")
    expect(tab.log).to_contain_text("Reworded")
    tab.button("Previous version").click()
    expect(tab.log).to_contain_text("Answer two.")
    expect(tab.button("Previous version")).to_be_focused()
    tab.page.reload()
    expect(tab.log).to_contain_text("2 / 3")
    expect(tab.log).not_to_contain_text("Reworded")

    follow_up = provider.script(says("On the second branch."))
    tab.ask(follow_up.prompt)
    assert follow_up.requests[0]["messages"][-2]["content"] == "Answer two."
