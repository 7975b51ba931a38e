"""A form that reaches the server twice acts once, and both get the same answer."""

import re
from datetime import timedelta

import pytest
from django.contrib.auth import get_user
from django.test import Client
from django.utils import timezone

from ai.forms import once
from ai.models import Instruction, Token
from ai.models.credentials import FormKey
from fluksio.accounts.models import Link, User
from tests.support import PASSWORD

NEW = "another-long-phrase"
SECRET = re.compile(r"fa_\w{64}|(?<=key=)[\w-]{43}")


def strict(user=None):
    client = Client(enforce_csrf_checks=True)
    if user:
        client.force_login(user)
    return client


def filled(client, path, **fields):
    return (
        dict(re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', client.get(path).text)) | fields
    )


def twin_of(client):
    """The same browser, if it never gets the next answer."""
    twin = strict()
    twin.cookies.load({name: cookie.value for name, cookie in client.cookies.items()})
    return twin


@pytest.mark.parametrize(
    "path", ["/tokens/", "/admin/ai/token/add/", "/accounts/invite/", "/accounts/reset/{}/"]
)
def test_a_secret_is_made_once_shown_to_both_presses_and_not_stored(boss, ada, path):
    client, path = strict(boss), path.format(ada.pk)
    fields = filled(client, path, name="Nightly", days=7, user=ada.pk, username="grace")
    first, second = (client.post(path, fields) for _ in range(2))
    secret = SECRET.search(first.text)[0]
    assert SECRET.search(second.text)[0] == secret and "no-store" in second["Cache-Control"]
    assert Token.objects.count() + Link.objects.count() == 1
    stored = str(list(FormKey.objects.values()))
    assert secret not in stored and fields["form_key"] not in stored


@pytest.mark.parametrize("meanwhile", ["time passed", "revoked", "signed out", "another browser"])
def test_a_secret_is_not_shown_again_later_or_to_others(ada, monkeypatch, meanwhile):
    client = strict(ada)
    fields = filled(client, "/tokens/", name="Nightly", days=7)
    client.post("/tokens/", fields)
    if meanwhile == "time passed":
        monkeypatch.setattr(once, "REPLAYED_SECONDS", -1)
    elif meanwhile == "revoked":
        client.post(f"/tokens/{Token.objects.get().pk}/revoke/", filled(client, "/tokens/"))
    elif meanwhile == "signed out":
        client.post("/accounts/logout/", fields)
    else:
        client = strict(ada)
    again = client.post("/tokens/", fields, follow=True)
    assert "was sent before" in again.text and not SECRET.search(again.text)
    assert Token.objects.count() == (meanwhile != "revoked")


def test_any_form_of_the_admin_acts_once_and_a_new_page_acts_again(boss):
    client, path = strict(boss), "/admin/ai/instruction/add/"
    for count in (1, 2):
        fields = filled(client, path, text="Be brief.")
        twin = twin_of(client)
        client.post(path, fields, follow=True)
        assert twin.post(path, fields, follow=True).text.count("was added successfully") == 1
        assert Instruction.objects.count() == count


@pytest.mark.parametrize("got_the_first_answer", [False, True])
@pytest.mark.parametrize("what", ["first user", "link", "password"])
def test_choosing_a_password_twice_leaves_the_user_signed_in(db, request, what, got_the_first_answer):
    user = None if what == "first user" else request.getfixturevalue("ada")
    path = "/accounts/password/" if what == "password" else Link.issue(user)[1]
    client = strict(user if what == "password" else None)
    chosen = dict.fromkeys(["password1", "password2", "new_password1", "new_password2"], NEW)
    fields = filled(client, path, username="ada", old_password=PASSWORD, **chosen)
    second = client if got_the_first_answer else twin_of(client)
    assert client.post(path, fields).url == second.post(path, fields).url
    assert get_user(second) == User.objects.get() and get_user(second).check_password(NEW)


def test_a_form_that_was_refused_can_be_sent_again(boss, ada):
    client = strict(boss)
    fields = filled(client, "/accounts/invite/", username="ada")
    assert client.post("/accounts/invite/", fields | {"csrfmiddlewaretoken": "stale"}).status_code == 403
    assert "That name is taken" in client.post("/accounts/invite/", fields).text
    ada.delete()
    assert SECRET.search(client.post("/accounts/invite/", fields).text)


def test_a_form_whose_first_answer_never_came_says_so_and_old_keys_go(ada, monkeypatch):
    client = strict(ada)
    fields = filled(client, "/tokens/", name="Nightly", days=7)
    client.post("/tokens/", fields)
    FormKey.objects.update(answer="", created=timezone.now() - timedelta(days=2))
    with monkeypatch.context() as patch:
        patch.setattr(once, "PATIENCE_SECONDS", 0.01)
        assert "has had no answer yet" in client.post("/tokens/", fields, follow=True).text
    client.post("/tokens/", fields | {"name": "Another"})
    assert (Token.objects.count(), FormKey.objects.count()) == (2, 1)


@pytest.mark.parametrize(
    ("origin", "status"), [("http://testserver", 302), ("http://other.test", 403), (None, 403)]
)
def test_an_old_tab_of_this_site_alone_signs_in_and_out_with_a_stale_token(ada, origin, status):
    fields = {"csrfmiddlewaretoken": "s" * 64, "username": "ada", "password": PASSWORD}
    for client, path in ((strict(), "/accounts/login/"), (strict(ada), "/accounts/logout/")):
        assert client.post(path, fields, headers={"Origin": origin} if origin else {}).status_code == status
