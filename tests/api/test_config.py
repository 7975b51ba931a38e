"""The default provider, and its key."""

import pytest

from ai.models import Provider, Token

pytestmark = pytest.mark.django_db
CONFIG = {"api_base": "https://one.test/v1", "api_key": "sk-test-123456", "model": "m"}


@pytest.fixture
def call(client, django_user_model):
    tokens = {
        superuser: Token.objects.issue(
            django_user_model.objects.create(username=superuser, is_superuser=superuser)
        )[1]
        for superuser in (True, False)
    }

    def call(method, path, body=None, superuser=True):
        headers = {"Authorization": f"Bearer {tokens[superuser]}"}
        return getattr(client, method)(f"/api/v1/ai/{path}", body, "application/json", headers=headers)

    def get(path, superuser=True):
        return client.get(f"/api/v1/ai/{path}", headers={"Authorization": f"Bearer {tokens[superuser]}"})

    call.get = get
    return call


def test_the_key_is_sealed_and_shown_masked(call):
    shown = {
        "api_base": "https://one.test/v1",
        "model": "m",
        "protocol": "chat",
        "api_key_set": True,
        "api_key_masked": "sk-…3456",
    }
    assert call("put", "config", CONFIG).json() == call.get("config").json() == shown
    assert "sk-test" not in str(list(Provider.objects.values()))
    assert call.get("status", superuser=False).json() == {"available": True, "model": "m"}
    assert call("put", "config", {**CONFIG, "api_key": "short-key"}).json()["api_key_masked"] == "…"
    assert call("delete", "config").status_code == 204
    assert call.get("status").json() == {"available": False, "model": None}


def test_only_superusers_reach_it(call):
    refused = [
        call.get("config", False),
        call("put", "config", {}, False),
        call("delete", "config", None, False),
    ]
    assert [response.status_code for response in refused] == [403] * 3


@pytest.mark.parametrize(
    ("address", "kept"),
    [
        ("https://ONE.test:443/other", True),
        ("http://one.test/v1", False),
        ("https://one.test:8443/v1", False),
        ("https://two.test/v1", False),
    ],
)
def test_a_stored_key_stays_only_with_its_server(call, address, kept):
    call("put", "config", CONFIG)
    assert call("put", "config", {"api_base": address, "model": "m"}).json()["api_key_set"] is kept


def test_the_model_itself_keeps_a_key_from_moving():
    provider = Provider.objects.create(name="One", **CONFIG)
    provider.api_base = "https://two.test/v1"
    provider.save(update_fields=["api_base"])
    assert Provider.objects.get().api_key == ""


@pytest.mark.parametrize(
    "fault",
    [
        {"api_base": "ftp://one.test"},
        {"api_base": "https://one.test:port"},
        {"api_base": "https://me:sk-test-123456@one.test"},
        {"api_key": "sk-test-123456\nX-Other: 1"},
        {"api_key": ["sk-test-123456"]},
        {"model": " "},
    ],
)
def test_a_bad_value_is_named_and_the_key_is_not(call, fault):
    refused = call("put", "config", {**CONFIG, **fault})
    assert refused.status_code == 422
    assert next(iter(fault)) in refused.json()["detail"]
    assert "sk-test" not in refused.text


def test_a_key_opens_under_a_fallback_and_is_a_state_without_one(call, settings):
    call("put", "config", CONFIG)
    old, settings.SECRET_KEY = settings.SECRET_KEY, "another secret"
    assert call.get("status").json()["available"] is False
    assert call.get("config").json()["api_key_set"] is False
    settings.SECRET_KEY_FALLBACKS = [old]
    assert call.get("config").json()["api_key_masked"] == "sk-…3456"
