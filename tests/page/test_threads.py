"""The list of threads, and what a new chat starts from."""

import json
import re

from playwright.sync_api import expect

from ai.testing import says
from tests.page.axe import violations
from tests.page.tab import PHONE
from tests.support import text_in


def titled(user, title):
    return user.ok("POST", "/ai/threads", {"title": title})["id"]


def test_an_empty_chat_suggests_what_the_site_supplies_and_the_first_question_titles_it(tab):
    assert violations(tab.page) == []
    tab.button("Explain how tickets are routed").click()
    expect(tab.sidebar.get_by_role("link", name="Explain how tickets")).to_have_attribute(
        "aria-current", "page"
    )
    expect(tab.page).to_have_title("Explain how tickets are routed · Assistant")
    expect(tab.page.get_by_text("How can I help?")).to_be_hidden()


def test_threads_are_grouped_by_date_and_older_ones_load_on_scrolling(browse, user, server):
    server.shell(f"""
from datetime import timedelta
from django.utils import timezone
from ai.models import Thread
owner = User.objects.get(username={user.name!r})
Thread.objects.bulk_create(
    Thread(owner=owner, title=f"Aged {{days}}", updated=timezone.now() - timedelta(days))
    for days in range(130)
)""")
    tab = browse(user, timezone_id="UTC")
    periods = ["Today", "Yesterday", "Previous 7 days", "Previous 30 days"]
    expect(tab.sidebar.get_by_role("heading")).to_contain_text(periods)
    rows = tab.sidebar.get_by_role("listitem")
    while (shown := rows.count()) < 130:
        rows.last.scroll_into_view_if_needed()
        expect(rows).not_to_have_count(shown)
    expect(rows.last).to_have_text("Aged 129")


def test_search_finds_a_thread_by_its_content_and_back_returns_to_where_one_was(browse, user, provider):
    user.ask(provider.script(says("A zeppelin.")).prompt, titled(user, "Airships"))
    titled(user, "Boats")
    tab = browse(user)
    tab.composer.press("Control+k")
    tab.page.keyboard.type("zeppelin")
    expect(tab.sidebar.get_by_role("listitem")).to_have_text(["Airships A zeppelin."])
    tab.sidebar.get_by_role("link", name="Airships").click()
    expect(tab.log).to_contain_text("A zeppelin.")
    tab.page.go_back()
    expect(tab.page.get_by_text("How can I help?")).to_be_visible()
    tab.sidebar.get_by_role("searchbox").fill("submarine")
    expect(tab.sidebar).to_contain_text("No chat matches.")


def test_a_thread_is_renamed_archived_and_deleted_by_keyboard_or_mouse(browse, user):
    tab = browse(user, f"/?thread={titled(user, 'Old name')}")
    rows = tab.sidebar.get_by_role("listitem")
    tab.button("Options for Old name").press("Enter")
    assert violations(tab.page) == []
    tab.page.keyboard.press("Enter")
    tab.page.keyboard.type("<b>New</b>\n")
    expect(rows).to_have_text(["<b>New</b>"])
    expect(tab.page.get_by_role("heading", level=1)).to_have_text("<b>New</b>")
    expect(tab.button("Options for <b>New</b>")).to_be_focused()

    tab.choose("Archive")
    expect(rows).to_have_count(0)
    tab.button("Archived chats").click()
    expect(rows).to_have_count(1)
    tab.choose("Unarchive")
    expect(tab.sidebar).to_contain_text("No archived chats.")

    thread = tab.thread
    tab.choose("Delete")
    assert violations(tab.page) == []
    with tab.page.expect_response(lambda response: response.request.method == "DELETE"):
        tab.button("Delete").click()
    assert user.get(f"/ai/threads/{thread}").status_code == 404
    expect(tab.page.get_by_text("How can I help?")).to_be_visible()
    expect(tab.page.get_by_role("alert")).to_be_hidden()


def test_a_thread_is_exported_as_markdown_and_as_json(tab, provider):
    tab.ask(provider.script(says("Worth **keeping**.")).prompt)
    files = []
    for item in ("Export as Markdown", "Export as JSON"):
        with tab.page.expect_download() as download:
            tab.choose(item)
        files.append(download.value.path().read_text(encoding="utf-8"))
    assert "Worth **keeping**." in files[0]
    assert "Worth **keeping**." in json.dumps(json.loads(files[1]))


def test_a_long_thread_comes_with_the_page_and_loads_earlier_turns_without_a_jump(browse, user, provider):
    thread = user.thread()
    script = provider.script(*(says(f"Answer {number}.") for number in range(25)))
    for _ in range(25):
        user.ask(script.prompt, thread)
    tab = browse(user, None)
    requests = []
    tab.page.on("request", lambda request: requests.append(request.url))
    tab.page.goto(f"/?thread={thread}")
    expect(tab.log.get_by_text("Answer 24.")).to_be_in_viewport()
    assert [url for url in requests if f"/api/v1/ai/threads/{thread}/turns" in url] == []
    expect(tab.log.get_by_role("article")).to_have_count(20)
    tab.page.locator(".ai-scroller").evaluate("(box) => { box.scrollTop = 0 }")
    expect(tab.log.get_by_role("article")).to_have_count(25)
    expect(tab.log.get_by_text("Answer 5.")).to_be_in_viewport()
    expect(tab.log.get_by_text("Answer 0.")).not_to_be_in_viewport()


def test_a_link_says_what_a_new_chat_is_about_until_the_user_removes_that(browse, user, provider):
    tab = browse(user, "/?about=the+flow+<i>zebra</i>")
    script = provider.script(says("Yes."))
    tab.ask(script.prompt)
    tab.page.reload()
    expect(tab.page.get_by_text("the flow <i>zebra</i>")).to_be_visible()
    tab.button("Remove the context").click()
    tab.ask(script.prompt)
    opened, closed = (text_in(request["messages"][-1]) for request in script.requests)
    assert "zebra" in opened and "closed that" in closed
    assert user.ok("GET", f"/ai/threads/{tab.thread}")["context"] == ""


def test_on_a_phone_nothing_overflows_and_the_threads_are_in_a_drawer(browse, user, provider):
    wide = "x" * 300
    answer = f"{wide}\n\n```\n{wide}\n```\n\n| {wide} |\n|---|\n\nשלום, עולם."
    user.ask(f"{wide} {provider.script(says(answer)).prompt}", titled(user, "Wide"))
    tab = browse(user, color_scheme="dark", **PHONE)
    expect(tab.sidebar).to_be_hidden()
    tab.button("Chats").tap()
    assert violations(tab.page) == []
    tab.sidebar.get_by_role("link", name="Wide").tap()
    expect(tab.log.get_by_text("שלום")).to_have_css("direction", "rtl")
    expect(tab.sidebar).to_be_hidden()
    expect(tab.button("Send")).to_be_in_viewport(ratio=1)
    assert tab.page.locator(".ai-scroller").evaluate("(box) => box.scrollWidth") <= 375
    assert violations(tab.page) == []


def test_a_result_from_the_archive_shows_its_words_as_text_and_opens_at_them(browse, user, provider):
    thread = titled(user, "Birds")
    user.ask(provider.script(says("Line.\n\n" * 40 + "A **very** rare <img src=x> héron.")).prompt, thread)
    for _ in range(2):
        user.ask(provider.script(says("Line.\n\n" * 30)).prompt, thread)
    user.ok("PATCH", f"/ai/threads/{thread}", {"archived": True})
    tab = browse(user)
    tab.sidebar.get_by_role("searchbox").fill("heron very")
    expect(tab.sidebar.get_by_role("listitem")).to_contain_text("Birds Archived")
    expect(tab.sidebar.get_by_role("listitem")).to_contain_text("very rare <img src=x> héron.")
    expect(tab.sidebar.locator("mark")).to_have_text(["very", "héron"])
    assert violations(tab.page) == []
    tab.page.keyboard.press("ArrowDown")
    tab.page.keyboard.press("Enter")
    expect(tab.log.get_by_text("héron")).to_be_in_viewport()


def test_a_rename_stands_although_its_chat_was_fetched_before_it(browse, user):
    thread, held = titled(user, "Old name"), []
    tab = browse(user)
    tab.page.route(f"**/threads/{thread}/turns", lambda route: held.append(route), times=1)
    with tab.page.expect_response(f"**/threads/{thread}"):
        tab.sidebar.get_by_role("link", name="Old name").click()
    user.ok("PATCH", f"/ai/threads/{thread}", {"title": "New name"})
    expect(tab.page).to_have_title(re.compile("New name"))
    held[0].continue_()
    expect(tab.page.locator("[data-empty]")).to_be_visible()
    assert "New name" in tab.page.title()


def test_the_list_follows_this_tab_and_other_devices(browse, user, provider):
    gone, renamed, written, opened = (titled(user, title) for title in ("Gone", "Old", "Written", "Open"))
    user.ok("PATCH", f"/ai/threads/{written}", {"archived": True})
    tab = browse(user, f"/?thread={opened}")
    rows = tab.sidebar.get_by_role("listitem")
    tab.choose("Archive")
    expect(rows).to_have_text(["Old", "Gone"])
    tab.choose("Unarchive")
    expect(rows).to_have_text(["Open", "Old", "Gone"])

    user.ok("DELETE", f"/ai/threads/{gone}")
    user.ok("PATCH", f"/ai/threads/{renamed}", {"title": "New"})
    user.ok("PATCH", f"/ai/threads/{opened}", {"title": "Shelved", "archived": True})
    user.ask(provider.script(says("Yes.")).prompt, written)
    titled(user, "Started")
    expect(rows).to_have_text(["Started", "Written", "New"])
    expect(tab.page.get_by_role("heading", level=1)).to_have_text("Shelved")


def test_a_title_outlasts_an_outage_and_a_reload_and_spaces_are_no_title(browse, user):
    thread = titled(user, "Old")
    tab = browse(user, f"/?thread={thread}")
    tab.expected_errors.append("ERR_FAILED")
    dialog, field = tab.page.get_by_role("dialog"), tab.page.get_by_role("textbox", name="Title")
    tab.choose("Rename")
    field.fill("   ")
    field.press("Enter")
    expect(dialog.get_by_role("alert")).to_contain_text("Write a title")
    tab.page.route(f"**/threads/{thread}", lambda route: route.abort(), times=1)
    field.fill("Hard-won")
    field.press("Enter")
    expect(dialog.get_by_role("alert")).to_contain_text("cannot be reached")
    assert violations(tab.page) == []
    tab.button("Cancel").click()
    tab.page.reload()
    tab.choose("Rename")
    expect(field).to_have_value("Hard-won")
    tab.button("Save").dblclick()
    expect(dialog).to_be_hidden()
    assert user.ok("GET", f"/ai/threads/{thread}")["title"] == "Hard-won"


def test_the_arrow_keys_move_through_the_list_and_tab_leaves_it(browse, user):
    for title in "ABCD":
        titled(user, title)
    tab = browse(user)
    tab.composer.press("Control+k")
    for key, name in [("Tab", "D"), ("End", "A"), ("ArrowUp", "B"), ("Tab", "Options for B")]:
        tab.page.keyboard.press(key)
        expect(tab.sidebar.locator(":focus")).to_have_accessible_name(name)
    for key in ("Enter", "ArrowDown", "Enter"):  # Archives it.
        tab.page.keyboard.press(key)
    expect(tab.sidebar.locator(":focus")).to_have_accessible_name("A")
    for _ in range(2):
        tab.page.keyboard.press("Tab")
    expect(tab.button("Archived chats")).to_be_focused()


def test_deleting_the_open_chat_by_keyboard_leaves_the_focus_in_the_message_box(tab, provider):
    tab.ask(provider.script(says("Hello.")).prompt)
    tab.button("Chat options").focus()
    for key in ("Enter", "End", "Enter", "Tab", "Enter"):
        tab.page.keyboard.press(key)
    expect(tab.page.get_by_role("dialog")).to_be_hidden()
    expect(tab.composer).to_be_focused()
