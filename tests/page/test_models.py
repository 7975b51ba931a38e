"""No model yet, one on its way, and several to pick from."""

import pytest
from playwright.sync_api import expect

from ai.testing import says
from tests.page.axe import violations

CHAT = "/help/assistant/"


@pytest.fixture
def set_provider(host):
    def update(**fields):
        host.shell(f"from ai.models import Provider; Provider.objects.update(**{fields!r})")

    yield update
    update(enabled=True, more_models="", notice="")
    host.visitor().get("/progress/ready/")


def test_with_no_provider_a_user_is_told_whom_to_ask_and_a_question_waits(
    browse, host, set_provider, provider
):
    set_provider(enabled=False)
    tab = browse(host.new_user(), CHAT)
    expect(tab.page.get_by_text("Ask an administrator")).to_be_visible()
    tab.send(provider.script(says("Here at last.")).prompt)
    expect(tab.log).to_contain_text("Will be sent when a model is ready.")
    assert violations(tab.page) == []
    set_provider(enabled=True)
    expect(tab.log).to_contain_text("Here at last.")


def test_a_refused_question_comes_back_with_the_reason(browse, host, set_provider):
    tab = browse(host.new_user(), CHAT)
    tab.expected_errors.append("status of 503")
    set_provider(enabled=False)
    tab.send("Anyone there?")
    expect(tab.page.get_by_role("alert")).to_contain_text("No model is set up yet")
    expect(tab.composer).to_have_value("Anyone there?")
    expect(tab.page.get_by_text("Ask an administrator")).to_be_visible()
    set_provider(enabled=True, more_models="large")
    expect(tab.page.get_by_role("combobox", name="Model")).to_contain_text("large")
    expect(tab.page.get_by_role("alert")).to_be_hidden()


def test_a_superuser_follows_the_download_and_may_pick_another_provider(browse, host, set_provider):
    set_provider(enabled=False)
    host.visitor().get("/progress/downloading/")
    tab = browse(host.new_user(superuser=True), CHAT)
    expect(tab.page.get_by_text("250 MB of 1,000 MB")).to_be_visible()
    expect(tab.page.get_by_role("progressbar")).to_have_attribute("value", "0.25")
    another = tab.page.get_by_role("link", name="Use another provider instead")
    expect(another).to_have_attribute("href", "/admin/ai/provider/add/")
    assert violations(tab.page) == []
    set_provider(enabled=True, notice="It cannot see flows.")
    expect(tab.page.get_by_text("How can I help?")).to_be_visible()
    expect(tab.page.get_by_text("It cannot see flows.")).to_be_visible()


def test_the_picked_model_answers_and_is_remembered(browse, host, set_provider, provider):
    set_provider(more_models="large")
    tab = browse(host.new_user(), CHAT)
    picker = tab.page.get_by_role("combobox", name="Model")
    picker.select_option("large")
    tab.page.reload()
    expect(picker).to_have_value("large")
    script = provider.script(says("Hello."))
    tab.ask(script.prompt)
    assert script.requests[0]["model"] == "large"
    expect(tab.log).to_contain_text("large")
