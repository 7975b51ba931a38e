import pytest

from ai.testing import says
from tests.page.axe import violations


@pytest.fixture
def page(browser, root):
    """Fails on any console error, which is where the browser reports what the CSP blocked."""
    context = root.browser_context(browser, permissions=["clipboard-read", "clipboard-write"])
    page, errors = context.new_page(), []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    yield page
    context.close()
    assert [error for error in errors if "404" not in error] == []


def test_a_preset_fills_the_form_but_keeps_what_was_typed(page):
    page.goto("/admin/ai/provider/add/")
    filled = [page.locator(f"#id_{name}") for name in ("name", "api_base", "context_tokens", "protocol")]
    page.get_by_label("Preset").select_option("Ollama")
    assert [field.input_value() for field in filled] == [
        "Ollama",
        "http://localhost:11434/v1",
        "4096",
        "chat",
    ]
    filled[0].fill("Ours")
    page.get_by_label("Preset").select_option("OpenAI")
    assert [field.input_value() for field in filled] == ["Ours", "https://api.openai.com/v1", "", "responses"]


def test_the_providers_models_are_offered_as_text(page, serving):
    serving.documents["/v1/models"] = {"data": [{"id": "small"}, {"id": "<b>big</b>"}]}
    page.goto("/admin/ai/provider/add/")
    page.fill("#id_api_base", serving.url)
    page.fill("#id_api_key", "typed-key")
    page.focus("#id_model")
    page.get_by_text("The provider lists 2 models.").wait_for()
    offered = page.eval_on_selector("#id_model", "input => [...input.list.options].map(each => each.value)")
    assert offered == ["<b>big</b>", "small"] and serving.gets[0]["authorization"] == "Bearer typed-key"
    assert violations(page) == []


def test_a_new_token_is_copied_and_a_reload_makes_no_second_one(page):
    page.goto("/tokens/")
    page.get_by_label("Name", exact=True).fill("From the browser")
    page.get_by_role("button", name="Create token").click()
    page.get_by_role("button", name="Copy", exact=True).click()
    page.get_by_role("button", name="Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == page.locator("#ai-secret").inner_text()
    assert violations(page) == []
    page.reload()
    assert page.get_by_role("button", name="Revoke From the browser").count() == 1


def test_a_turn_shows_as_a_bar_in_the_usage_chart(page, root, provider):
    root.ask(provider.script(says("Hi", usage=(700, 300))).prompt)
    page.goto(f"/admin/ai/dailyusage/?q={root.name}")
    assert page.locator(".ai-chart rect").first.bounding_box()["height"] > 0
    page.emulate_media(color_scheme="dark")
    assert violations(page) == []


@pytest.mark.parametrize(
    "path", ["", "ai/token/add/", "ai/addedmcpserver/add/", "ai/auditrecord/?q=x", "accounts/user/1/change/"]
)
def test_each_kind_of_widget_in_the_admin_has_a_name(page, path):
    page.set_viewport_size({"width": 375, "height": 740})
    page.goto(f"/admin/{path}")
    page.evaluate("new Promise((done) => setTimeout(done))")
    assert violations(page) == []


@pytest.mark.parametrize("path", ["/nowhere/", "/flows/nowhere/", "/accounts/password/"])
def test_the_small_pages_have_no_accessibility_fault(page, path):
    page.goto(path)
    assert violations(page) == []


def test_a_token_that_another_tab_revokes_is_no_longer_shown(page):
    page.goto("/tokens/")
    page.get_by_label("Name", exact=True).fill("Short-lived")
    page.get_by_role("button", name="Create token").click()
    secret = page.locator("#ai-secret").inner_text()
    with page.context.new_page() as other:
        other.goto("/tokens/")
        with other.expect_navigation():
            other.get_by_role("button", name="Revoke Short-lived").click()
    page.get_by_role("button", name="Revoke Short-lived").wait_for(state="hidden")
    assert secret not in page.content()
