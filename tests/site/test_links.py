"""One-time links: the first superuser, invitations and resets."""

import re
from datetime import timedelta

import pytest
from django.contrib.auth import get_user
from django.contrib.auth.models import Group
from django.test import Client
from django.utils import timezone

from fluksio.accounts.models import Installation, Link, User
from tests.support import PASSWORD

pytestmark = pytest.mark.django_db

NEW = "another-long-phrase"
FIRST = {"username": "first", "password1": NEW, "password2": NEW}
CHOSEN = {"new_password1": NEW, "new_password2": NEW}


def link_on(page):
    return re.search(r"/accounts/welcome/\?key=[\w-]+", page.text)[0]


def test_the_setup_link_makes_one_superuser_and_signs_them_in(client):
    (_, path), (_, of_another_process) = Link.issue(), Link.issue()
    assert client.get(path).status_code == client.get(path).status_code == 200
    assert client.post(path, FIRST).url == "/"
    assert get_user(client).is_superuser and get_user(client).is_staff
    for spent in (path, of_another_process):
        assert Client().post(spent, {**FIRST, "username": "second"}).status_code == 404
    assert User.objects.get().check_password(NEW)


def test_reactivating_a_user_brings_back_no_session_or_link(ada, boss, signed_in):
    session, others = signed_in(ada), signed_in(boss)
    _, path = Link.issue(user=ada, issuer=boss)
    assert Client().get(path).status_code == 200
    for ada.is_active in (False, True):
        ada.save()
    assert [client.get("/api/v1/flows").status_code for client in (session, others)] == [401, 200]
    assert Client().get(path).status_code == 404


def test_a_links_secret_is_long_and_is_not_stored_or_passed_on(client):
    _, path = Link.issue()
    secret = path.partition("=")[2]
    assert len(secret) >= 43 and secret not in str(list(Link.objects.values()))
    page = client.get(path)
    assert page["Referrer-Policy"] == "strict-origin" and "no-store" in page["Cache-Control"]


@pytest.mark.parametrize("query", ["", "?key=", "?key=wrong", "?key=%00", "?key=%ED%A0%BD"])
def test_a_wrong_link_opens_nothing(client, query):
    Link.issue()
    refused = client.post(f"/accounts/welcome/{query}", FIRST)
    assert refused.status_code == 404 and "prints a new link" in refused.text
    assert not User.objects.exists()


def test_a_weak_password_is_refused_and_does_not_spend_the_link(client):
    _, path = Link.issue()
    assert "too common" in client.post(path, {**FIRST, "password1": "password", "password2": "password"}).text
    assert client.post(path, FIRST).status_code == 302


def test_a_link_expires(client):
    link, path = Link.issue()
    assert link.expires <= timezone.now() + timedelta(minutes=30)
    Link.objects.update(expires=timezone.now())
    assert client.get(path).status_code == 404


def test_setup_is_never_offered_again_once_a_superuser_has_existed(client):
    _, path = Link.issue()
    assert "no superuser yet" in client.get("/accounts/login/").text
    User.objects.create_superuser("brief").delete()
    assert not Installation.needs_setup()
    assert client.post(path, FIRST).status_code == 404
    assert "no superuser yet" not in client.get("/accounts/login/").text


def test_an_invited_colleague_chooses_a_password_and_has_the_chosen_group(client, boss, signed_in):
    editors = Group.objects.get_or_create(name="Flow editors")[0]
    path = link_on(signed_in(boss).post("/accounts/invite/", {"username": "grace", "groups": [editors.pk]}))
    assert not User.objects.get(username="grace").has_usable_password()
    assert client.post(path, {**CHOSEN, "is_superuser": "on"}).url == "/"
    grace = get_user(client)
    assert (grace.username, list(grace.groups.all())) == ("grace", [editors])
    assert not (grace.is_superuser or grace.is_staff)
    assert Client().get(path).status_code == 404


def test_a_name_that_differs_only_in_case_is_taken(boss, signed_in):
    assert "That name is taken" in signed_in(boss).post("/accounts/invite/", {"username": "Boss"}).text


def test_a_reset_signs_other_sessions_out_and_replaces_earlier_links(client, boss, ada, signed_in):
    stolen_session = signed_in(ada)
    earlier, path = (link_on(signed_in(boss).post(f"/accounts/reset/{ada.pk}/")) for _ in range(2))
    assert client.get(earlier).status_code == 404
    assert client.post(path, CHOSEN).status_code == 302
    assert User.objects.get(pk=ada.pk).check_password(NEW)
    assert not get_user(stolen_session).is_authenticated


@pytest.mark.parametrize(
    ("who", "change"),
    [
        ("ada", {"is_superuser": True}),
        ("ada", {"is_staff": True}),
        ("ada", {"is_active": False}),
        ("ada", {"password": "changed"}),
        ("boss", {"is_superuser": False}),
        ("boss", {"is_active": False}),
    ],
)
def test_a_link_ends_when_its_user_or_its_issuer_is_no_longer_the_same(client, boss, ada, who, change):
    _, path = Link.issue(ada, boss)
    User.objects.filter(username=who).update(**change)
    assert client.post(path, CHOSEN).status_code == 404


def test_no_permission_lets_staff_make_a_link(client, staff, boss, ada, signed_in):
    for path in ("/accounts/invite/", f"/accounts/reset/{boss.pk}/", f"/accounts/reset/{ada.pk}/"):
        assert signed_in(staff).post(path, {"username": "mole", "is_superuser": "on"}).status_code == 403
        assert client.post(path).url.startswith("/accounts/login/")
    assert not Link.objects.exists()


def test_a_user_changes_their_password_and_stays_signed_in(ada, signed_in):
    here, elsewhere = signed_in(ada), signed_in(ada)
    assert here.post("/accounts/password/", {"old_password": "wrong", **CHOSEN}).status_code == 200
    changed = here.post("/accounts/password/", {"old_password": PASSWORD, **CHOSEN}, follow=True)
    assert "Your password is changed" in changed.text
    assert (get_user(here).is_authenticated, get_user(elsewhere).is_authenticated) == (True, False)
