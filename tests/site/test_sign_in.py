"""Signing in and out, and the throttle on guessing."""

from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.contrib.auth import get_user
from django.utils import timezone

from fluksio.accounts.models import Link
from fluksio.accounts.throttle import FAILURES_PER_ADDRESS
from tests.support import PASSWORD


def attempt(client, name, password, address="192.0.2.1", path="/accounts/login/"):
    return client.post(path, {"username": name, "password": password}, REMOTE_ADDR=address)


def test_a_user_signs_in_and_only_a_post_signs_them_out(client, ada):
    assert attempt(client, "ada", PASSWORD, path="/accounts/login/?next=//elsewhere.test/").url == "/"
    assert client.get("/accounts/logout/").status_code == 405
    assert get_user(client) == ada
    assert client.post("/accounts/logout/").url == "/accounts/login/"
    assert not get_user(client).is_authenticated


@pytest.mark.parametrize("path", ["/accounts/login/", "/admin/login/"])
def test_five_wrong_passwords_pause_that_name_at_that_address(client, boss, ada, path):
    statuses = [attempt(client, "boss", "wrong-guess", path=path).status_code for _ in range(5)]
    assert statuses == [200, 200, 200, 200, 429]
    refused = attempt(client, "boss", PASSWORD)
    assert (refused.status_code, refused["Retry-After"]) == (429, "900")
    assert "wrong-guess" not in str(list(AccessAttempt.objects.values()))
    assert attempt(client, "ada", PASSWORD).status_code == 302
    assert attempt(client, "boss", PASSWORD, address="192.0.2.2").status_code == 302


def test_the_pause_ends_by_itself(client, ada):
    for _ in range(5):
        attempt(client, "ada", "wrong")
    AccessAttempt.objects.update(attempt_time=timezone.now() - timedelta(minutes=16))
    assert attempt(client, "ada", PASSWORD).status_code == 302


def test_a_reset_link_ends_the_pause(client, boss, ada):
    for _ in range(5):
        attempt(client, "ada", "wrong")
    client.post(Link.issue(ada, boss)[1], {"new_password1": "a-new-phrase", "new_password2": "a-new-phrase"})
    assert attempt(client, "ada", "a-new-phrase").status_code == 302


def test_an_address_that_tries_many_names_is_paused(client, ada):
    for n in range(FAILURES_PER_ADDRESS):
        assert attempt(client, f"name{n}", "wrong").status_code == 200
    assert attempt(client, "ada", PASSWORD).status_code == 429
    assert attempt(client, "ada", PASSWORD, address="192.0.2.2").status_code == 302


@pytest.mark.parametrize("name", ["", "a\x00b", "x" * 1000])
def test_an_impossible_name_is_an_ordinary_refusal(client, ada, name):
    assert attempt(client, name, PASSWORD).status_code == 200
