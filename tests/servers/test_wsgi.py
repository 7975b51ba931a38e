"""Under gunicorn, `ai_worker` runs the turns, and nothing keeps the one sync worker."""

import threading

import pytest
from playwright.sync_api import expect

from ai.sdk import Assistant
from ai.testing import calls, says
from tests.mcp import door
from tests.page.tab import Tab
from tests.support import sse, text


@pytest.fixture
def person(site, start):
    return site.new_user(editor=True).at(start("gunicorn"))


def test_a_turn_is_refused_without_a_worker_and_runs_with_one(person, start, provider):
    refused = person.post(f"/ai/threads/{person.thread()}/turns", json={"message": "Anyone?"})
    assert refused.status_code == 503 and "manage.py ai_worker" in refused.json()["detail"]

    start("ai_worker")
    with person.stream("POST", "/ai/chat", json={"message": provider.script(says("Here.")).prompt}) as chat:
        assert text([event for _, event in sse(chat)]) == "Here."
    script = provider.script(calls("delete_flow", name=person.save_flow()["name"]), says("Gone."))
    with Assistant(person.server.url, token=person.token) as assistant:
        turn = assistant.thread_start().turn(script.prompt)
        turn.approve(turn.run(timeout=15).approvals[0].id)
        assert turn.run(timeout=15).text == "Gone."
    user, flow = door.User("accept"), {"name": person.save_flow()["name"]}
    assert (
        "?thread="
        in door.call(person, "delete_flow", flow, mode="legacy", elicitation_callback=user).content[0].text
    )
    assert not door.call(person, "delete_flow", flow, elicitation_callback=user).is_error


def test_the_page_polls_steers_queues_and_outlives_its_worker(person, start, provider, browser):
    worker, go_on = start("ai_worker"), threading.Event()
    script = provider.script(says("Half", then_wait=90), says("Whole.", go_on), says("Shorter."))
    with person.browser_context(browser) as context:
        tab = Tab(context.new_page())
        tab.expected_errors += ["WebSocket"]
        tab.page.goto("/")
        tab.send(script.prompt)
        expect(tab.log).to_contain_text("Half")
        tab.send(provider.script(calls("delete_flow", name=person.save_flow()["name"]), says("Gone.")).prompt)
        expect(tab.log).to_contain_text("Will be sent when this answer ends.")
        worker.stop()
        tab.page.reload()  # Between the hand-over and the next claim.
        expect(tab.log).to_contain_text("The server was interrupted here")
        start("ai_worker")
        expect(tab.log).to_contain_text("Whole.")
        tab.composer.fill(f"Less, {script.prompt}")
        tab.button("Steer").click()
        expect(tab.log).to_contain_text("The assistant gets this before its next step.")
        go_on.set()
        tab.button("Approve").click()
        expect(tab.log.locator(".ai-markdown:visible")).to_have_text(["Whole.", "Shorter.", "Gone."])
        expect(tab.page.get_by_text("Connection lost")).to_be_hidden()
        assert tab.errors == []
