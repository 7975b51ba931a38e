import pytest
from django.contrib.admin.models import LogEntry
from django.db import connections
from django.views.debug import ExceptionReporter

from ai.admin.provider_form import PRESETS
from ai.models import Provider
from ai.testing import calls, refuses, says

KEY = "sk-test-" + "abcdef123456"  # In two halves, since an error report quotes source lines.
LIST = "/admin/ai/provider/"
FORM = {
    "name": "Main",
    "api_base": "https://one.example/v1",
    "model": "m",
    "enabled": "on",
    "tool_access": "all",
}


@pytest.fixture
def stored(db):
    return Provider.objects.create(name="Main", api_base=FORM["api_base"], model="m", api_key=KEY)


def change(client, provider, **fields):
    response = client.post(f"{LIST}{provider.pk}/change/", FORM | fields, follow=True)
    provider.refresh_from_db()
    return response


def test_no_permission_opens_a_providers_pages(mighty_staff, stored):
    for page in ("", "add/", *(f"{stored.pk}/{each}/" for each in ("change", "delete", "history"))):
        assert mighty_staff.get(LIST + page).status_code == 403, page
        assert mighty_staff.post(LIST + page, FORM | {"post": "yes"}).status_code == 403, page
    action = {"action": "test_connection", "_selected_action": stored.pk}
    assert mighty_staff.post(LIST, action).status_code == 403
    assert LIST not in mighty_staff.get("/admin/").text


def test_a_key_is_sealed_and_shown_only_masked(superuser):
    saved = superuser.post(f"{LIST}add/", FORM | {"api_key": f" {KEY}\n"}, follow=True)
    provider = Provider.objects.get()
    assert provider.api_key == KEY and KEY not in provider.sealed_key
    for page in (saved, superuser.get(f"{LIST}{provider.pk}/change/")):
        assert "sk-…3456" in page.text and KEY not in page.text and provider.sealed_key not in page.text


def test_the_admins_log_says_that_a_key_changed_but_not_to_what(superuser, stored):
    change(superuser, stored, api_key=KEY + "7")
    entry = LogEntry.objects.get()
    assert "Key" in entry.get_change_message() and KEY not in str(vars(entry))


@pytest.mark.parametrize(
    ("fields", "key"),
    [
        ({"model": "other"}, KEY),
        ({"api_base": "https://one.example:443/v2"}, KEY),
        ({"api_base": "https://two.example/v1"}, ""),
        ({"api_base": "http://one.example/v1"}, ""),
        ({"api_base": "https://two.example/v1", "api_key": "new"}, "new"),
        ({"remove_key": "on"}, ""),
    ],
)
def test_a_blank_key_keeps_the_stored_one_unless_the_address_moved(superuser, stored, fields, key):
    page = change(superuser, stored, **fields)
    assert stored.api_key == key
    assert ("the stored key was dropped" in page.text) == (not key and "remove_key" not in fields)


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"api_base": "one.example"}, "Enter an http or https address"),
        ({"api_base": PRESETS["azure"].address}, "Replace YOUR-RESOURCE"),
        ({"temperature": "-1"}, "from 0 to 2"),
        ({"context_tokens": "0"}, "above 0"),
        ({"remove_key": "on"}, "not both"),
        ({"model": ""}, "Enter the key again"),
        ({"api_key": f"{KEY}é"}, "plain ASCII"),
    ],
)
def test_a_refused_form_names_the_cause_and_does_not_hold_the_key(superuser, stored, fields, complaint):
    page = change(superuser, stored, **{"api_key": f"{KEY}7"} | fields)
    assert complaint in page.text and KEY not in page.text
    assert stored.api_key == KEY


def test_an_error_report_does_not_hold_the_key(superuser, monkeypatch):
    def break_down(*arguments, **options):
        raise RuntimeError("the disk is full")

    monkeypatch.setattr(Provider, "save", break_down)
    superuser.raise_request_exception = False
    response = superuser.post(f"{LIST}add/", FORM | {"api_key": KEY})
    report = ExceptionReporter(response.wsgi_request, *response.exc_info).get_traceback_html()
    assert "the disk is full" in report and "api_key" in report and KEY not in report


def test_a_preset_fills_in_the_address_even_without_javascript(superuser):
    superuser.post(f"{LIST}add/", FORM | {"preset": "groq", "name": "", "api_base": ""})
    assert Provider.objects.values_list("name", "api_base").get() == (
        "Groq",
        "https://api.groq.com/openai/v1",
    )


@pytest.mark.parametrize(
    ("fields", "protocol"),
    [
        ({"preset": "openai"}, "responses"),
        ({"preset": "azure", "api_base": "https://ours.openai.azure.com/openai/v1"}, "responses"),
        ({"preset": "anthropic"}, "messages"),
        ({"preset": "groq"}, "chat"),
        ({"preset": "openai", "protocol": "chat"}, "chat"),
        ({"api_base": FORM["api_base"]}, "chat"),
    ],
)
def test_a_preset_chooses_the_protocol_even_without_javascript(superuser, fields, protocol):
    assert not superuser.get(f"{LIST}add/").context["adminform"].form["protocol"].value()
    superuser.post(f"{LIST}add/", FORM | {"api_base": "", "protocol": ""} | fields)
    assert Provider.objects.get().protocol == protocol


def test_a_stored_provider_keeps_its_protocol_until_another_preset_gives_the_address(superuser):
    address = PRESETS["openai"].address
    provider = Provider.objects.create(name="Main", api_base=address, model="m")
    form = superuser.get(f"{LIST}{provider.pk}/change/").context["adminform"].form
    assert (form["preset"].value(), form["protocol"].value()) == ("openai", "chat")
    for sent in ({"protocol": "chat"}, {}):
        change(
            superuser,
            provider,
            preset="openai",
            api_base=address,
            reasoning_effort="low",
            files="none",
            **sent,
        )
        assert (provider.protocol, provider.reasoning_effort, provider.files) == ("chat", "low", "none")
    change(superuser, provider, preset="anthropic", api_base="", protocol="chat")
    assert provider.protocol == "messages"


def test_a_disabled_fallback_is_warned_of_from_both_sides(superuser, stored):
    spare = Provider.objects.create(name="Spare", api_base=FORM["api_base"], model="s")
    warning = "Spare is disabled, so it will not take over when Main fails."
    assert warning not in change(superuser, stored, fallback=spare.pk).text
    assert warning in change(superuser, spare, name="Spare", enabled="").text
    assert warning in change(superuser, stored, fallback=spare.pk).text and stored.fallback == spare
    assert warning not in change(superuser, spare, name="Spare").text


def test_the_form_offers_two_ways_of_calling_tools_and_says_how_to_choose(superuser):
    page = superuser.get(f"{LIST}add/")
    field = page.context["adminform"].form["tool_calling"]
    assert [value for value, _ in field.field.choices] == ["native", "constrained"]
    assert field.value() == "native" and "The connection test says which way works" in page.text


@pytest.mark.parametrize(
    ("fields", "way"),
    [({}, "constrained"), ({"tool_calling": ""}, "native"), ({"tool_calling": "native"}, "native")],
)
def test_a_form_without_tool_calling_keeps_it_and_an_empty_one_is_native(superuser, fields, way):
    superuser.post(f"{LIST}add/", FORM)
    provider = Provider.objects.get(tool_calling="native")
    change(superuser, provider, tool_calling="constrained")
    change(superuser, provider, **fields)
    assert provider.tool_calling == way


def test_a_key_that_cannot_be_decrypted_is_a_visible_state(superuser, settings):
    settings.AI_ENCRYPTION_KEYS = ["the old key"]
    provider = Provider.objects.create(name="Main", api_base=FORM["api_base"], model="m", api_key=KEY)
    settings.AI_ENCRYPTION_KEYS = ["the new key"]
    assert "Cannot be decrypted" in superuser.get(LIST).text
    assert "ai_rotate_key" in superuser.get(f"{LIST}{provider.pk}/change/").text
    assert "Cannot be decrypted" not in change(superuser, provider, api_key=KEY).text
    assert provider.api_key == KEY


def test_the_embedded_model_can_be_seen_but_not_edited(superuser):
    embedded = Provider.objects.create(name="Here", api_base=FORM["api_base"], model="m", embedded=True)
    assert "runs this model itself" in superuser.get(f"{LIST}{embedded.pk}/change/").text
    assert change(superuser, embedded).status_code == 403


@pytest.mark.django_db(transaction=True)
def test_save_and_test_tries_what_was_just_saved_outside_the_transaction(superuser, answering):
    ours, in_transaction = connections["default"], []

    def first_reply(body):
        in_transaction.append(ours.in_atomic_block)
        return calls("get_time", city="Vienna")

    address, script = answering(first_reply, says("It is ", "14:05."))
    page = superuser.post(
        f"{LIST}add/", FORM | {"api_base": address, "api_key": KEY, "_continue": "test"}, follow=True
    )
    assert "called the test tool" in page.text and "Save and test connection" in page.text
    assert script.keys == [f"Bearer {KEY}"] * 2 and in_transaction == [False]


def test_the_lists_action_waits_outside_the_transaction_of_a_host_with_atomic_requests(
    transactional_db, superuser, answering, monkeypatch
):
    ours, in_transaction = connections["default"], []
    monkeypatch.setitem(ours.settings_dict, "ATOMIC_REQUESTS", True)

    def reply(body):
        in_transaction.append(ours.in_atomic_block)
        return says("Hello.")

    provider = Provider.objects.create(name="Main", api_base=answering(reply)[0], model="m")
    page = superuser.post(LIST, {"action": "test_connection", "_selected_action": provider.pk}, follow=True)
    assert "m answers" in page.text and set(in_transaction) == {False}


def test_a_providers_complaint_is_shown_as_text_and_without_the_key(transactional_db, superuser, answering):
    address, _ = answering(refuses(401, f"<b>Wrong</b> key {KEY}"))
    provider = Provider.objects.create(name="Main", api_base=address, model="m", api_key=KEY)
    page = superuser.post(LIST, {"action": "test_connection", "_selected_action": provider.pk}, follow=True)
    assert "refused the key" in page.text and "<b>Wrong" not in page.text and KEY not in page.text
