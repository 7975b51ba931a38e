import json
import re
from datetime import timedelta
from html import unescape

import pytest
from django.contrib.admin.models import LogEntry
from django.test import Client
from django.utils import timezone

from ai.core.errors import NotSignedIn
from ai.models import Token
from ai.models.credentials import credential
from ai.web import token_page

PAGE, ADMIN = "/tokens/", "/admin/ai/token/"


def secret_on(page):
    return re.search(r'id="ai-secret">([^<]+)<', page.text)[1]


def holder(secret):
    return credential(f"Bearer {secret}", None).user()


def test_a_person_makes_a_token_sees_it_once_and_revokes_it(signed_in):
    ann = signed_in()
    made = ann.post(PAGE, {"name": "<i>Nightly</i>", "days": 30})
    secret, token = secret_on(made), Token.objects.get()
    assert holder(secret) == ann.user and "no-store" in made["Cache-Control"]
    assert round((token.expires - token.created) / timedelta(days=1)) == 30

    later = ann.get(PAGE).text
    assert secret not in later and "&lt;i&gt;Nightly" in later and "<i>" not in later
    assert ann.post(f"{PAGE}{token.pk}/revoke/").status_code == 302
    with pytest.raises(NotSignedIn):
        holder(secret)


def test_another_persons_token_looks_like_none(signed_in, superuser):
    token, _ = Token.objects.issue(signed_in().user, "Theirs")
    assert "Theirs" not in superuser.get(PAGE).text
    for number in (token.pk, 10**30):
        assert superuser.post(f"{PAGE}{number}/revoke/").status_code == 404
    assert Token.objects.exists()


def test_a_token_cannot_make_another(signed_in):
    _, secret = Token.objects.issue(signed_in().user)
    response = Client().post(PAGE, {"name": "More", "days": 0}, headers={"Authorization": f"Bearer {secret}"})
    assert response.url.startswith("/accounts/login/") and Token.objects.count() == 1


def test_only_a_post_with_its_csrf_token_changes_anything(signed_in):
    user, strict = signed_in().user, Client(enforce_csrf_checks=True)
    strict.force_login(user)
    revoke = f"{PAGE}{Token.objects.issue(user)[0].pk}/revoke/"
    assert strict.post(PAGE, {"name": "More", "days": 0}).status_code == 403
    assert (strict.post(revoke).status_code, strict.get(revoke).status_code) == (403, 405)
    assert Token.objects.count() == 1


@pytest.mark.parametrize("fields", [{"name": " "}, {"name": "a\0b"}, {"name": "n" * 101}, {"days": "-1"}])
def test_a_bad_form_makes_no_token(signed_in, fields):
    page = signed_in().post(PAGE, {"name": "Fine", "days": 7} | fields)
    assert 'role="alert"' in page.text and not Token.objects.exists()


def test_a_person_has_only_so_many_tokens(signed_in, monkeypatch):
    monkeypatch.setattr(token_page, "MOST_TOKENS", 1)
    ann = signed_in()
    ann.post(PAGE, {"name": "One", "days": 0})
    assert "Revoke one first" in ann.post(PAGE, {"name": "Two", "days": 0}).text
    assert Token.objects.get().expires is None


def test_an_expired_token_says_so(signed_in):
    ann = signed_in()
    Token.objects.issue(ann.user, "Old", timezone.now() - timedelta(days=1))
    assert "Expired " in ann.get(PAGE).text


def test_a_superuser_makes_another_users_token_and_it_is_stored_nowhere(superuser, signed_in):
    ann = signed_in().user
    made = superuser.post(f"{ADMIN}add/", {"user": ann.pk, "name": "For Ann"})
    secret = secret_on(made)
    assert holder(secret) == ann and "no-store" in made["Cache-Control"]
    kept = [vars(LogEntry.objects.get()), made.cookies, dict(superuser.session), superuser.get(ADMIN).text]
    assert secret not in str(kept)


def test_a_token_cannot_be_handed_to_another_user(superuser, signed_in):
    token, secret = Token.objects.issue(signed_in().user)
    assert superuser.post(f"{ADMIN}{token.pk}/change/", {"user": superuser.user.pk}).status_code == 403
    assert holder(secret) == token.user


def test_staff_cannot_make_or_revoke_tokens_in_the_admin(mighty_staff, superuser):
    token, _ = Token.objects.issue(superuser.user)
    assert mighty_staff.post(f"{ADMIN}add/", {"user": superuser.user.pk}).status_code == 403
    assert mighty_staff.post(f"{ADMIN}{token.pk}/delete/", {"post": "yes"}).status_code == 403
    assert mighty_staff.get(ADMIN).status_code == 403 and Token.objects.get() == token


def test_the_settings_for_an_mcp_client_hold_the_token_only_where_it_is_shown(signed_in):
    def server_on(page):
        return json.loads(unescape(re.search(r'id="ai-mcp-settings"[^>]*>([^<]+)<', page.text)[1]))[
            "mcpServers"
        ]

    ann = signed_in()
    made = ann.post(PAGE, {"name": "Editor", "days": 7})
    for page, secret in ((made, secret_on(made)), (ann.get(PAGE), "YOUR_TOKEN")):
        headers = {"Authorization": f"Bearer {secret}"}
        assert server_on(page) == {
            "assistant": {"type": "http", "url": "http://testserver/mcp", "headers": headers}
        }


def test_signing_in_after_pressing_revoke_leads_back_to_the_tokens(client, db):
    assert client.post(f"{PAGE}1/revoke/").url == f"/accounts/login/?next={PAGE}"
