"""Waiting has words, and an error goes when its cause does."""

from playwright.sync_api import expect

from ai.testing import refuses, says
from tests.page.axe import violations


def test_a_slow_model_a_lost_connection_and_a_retry_are_told_apart(wired, provider):
    tab, line = wired
    tab.page.clock.install()
    script = provider.script(says(then_wait=60), refuses(429, "Later", {"Retry-After": "100"}))
    tab.send(script.prompt)
    expect(tab.log).to_contain_text("Waiting for the model")
    tab.page.clock.fast_forward(6_000)
    expect(tab.log).to_contain_text("The model is slow")
    assert violations(tab.page) == []

    line.cut()
    expect(tab.log).to_contain_text("Waiting for the connection")
    tab.page.route("**/stop", lambda route: route.abort(), times=1)
    tab.button("Stop").click()
    expect(tab.page.get_by_role("alert")).to_contain_text("cannot be reached")
    line.mend()
    expect(tab.page.get_by_role("alert")).to_be_hidden()

    tab.button("Stop").click()
    tab.button("Retry").click()
    expect(tab.log).to_contain_text("asked for a pause")
    tab.page.reload()
    expect(tab.log).to_contain_text("asked for a pause")
    tab.button("Stop").click()
    expect(tab.log).to_contain_text("This answer was stopped.")
