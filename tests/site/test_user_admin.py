"""Staff with every permission still cannot become a superuser, touch one, or take over an account."""

import io

import pytest
from django.contrib.auth.models import Group
from django.core.management import call_command

from ai.models import Allowance
from fluksio.accounts.models import Link, User
from tests.support import PASSWORD

USERS = "/admin/accounts/user/"
PASSWORDS = {"password1": "taken-over-now", "password2": "taken-over-now", "usable_password": "true"}


def form(user, **changes):
    return {"username": user.username, "is_active": "on", "is_staff": "on", **changes}


def superusers():
    return set(User.objects.filter(is_superuser=True).values_list("username", flat=True))


def test_staff_edit_users_but_cannot_set_the_superuser_flag(staff, ada, signed_in):
    client = signed_in(staff)
    added = client.post(f"{USERS}add/", {"username": "new", "is_superuser": "on", **PASSWORDS})
    assert added.status_code == 302
    for user in (ada, staff):
        assert client.get(f"{USERS}{user.pk}/change/").status_code == 200
        saved = client.post(f"{USERS}{user.pk}/change/", form(user, first_name="Edited", is_superuser="on"))
        assert saved.status_code == 302
    assert (superusers(), User.objects.filter(first_name="Edited").count()) == (set(), 2)
    assert User.objects.get(pk=ada.pk).check_password(PASSWORD)


def test_staff_cannot_change_or_delete_a_superuser(staff, boss, signed_in):
    client = signed_in(staff)
    assert client.get(f"{USERS}{boss.pk}/change/").status_code == 200
    assert client.post(f"{USERS}{boss.pk}/change/", form(boss, email="x@example.com")).status_code == 403
    assert client.post(f"{USERS}{boss.pk}/delete/", {"post": "yes"}).status_code == 403
    in_bulk = {"action": "delete_selected", "_selected_action": [boss.pk], "post": "yes"}
    assert client.post(USERS, in_bulk).status_code == 403
    assert (superusers(), User.objects.get(pk=boss.pk).email) == ({"boss"}, "")


@pytest.mark.parametrize("victim", ["boss", "ada"])
def test_staff_cannot_set_anothers_password(request, staff, signed_in, victim):
    user = request.getfixturevalue(victim)
    assert signed_in(staff).post(f"{USERS}{user.pk}/password/", PASSWORDS).status_code == 403
    assert User.objects.get(pk=user.pk).check_password(PASSWORD)


def test_a_superuser_promotes_a_user_and_finds_the_reset_link(boss, ada, signed_in):
    client = signed_in(boss)
    assert f"/accounts/reset/{ada.pk}/" in client.get(f"{USERS}{ada.pk}/change/").text
    assert client.post(f"{USERS}{ada.pk}/change/", form(ada, is_superuser="on")).status_code == 302
    assert superusers() == {"boss", "ada"}


def test_a_superuser_deletes_a_user_who_has_a_link_and_a_token(boss, ada, signed_in):
    call_command("ai_token", "ada", stdout=io.StringIO())
    Link.issue(ada, boss)
    assert signed_in(boss).post(f"{USERS}{ada.pk}/delete/", {"post": "yes"}).status_code == 302
    assert not User.objects.filter(username="ada").exists()


def deleted(client, path, row, in_bulk):
    if in_bulk:
        client.post(path, {"action": "delete_selected", "_selected_action": [row.pk], "post": "yes"})
    else:
        client.post(f"{path}{row.pk}/delete/", {"post": "yes"})
    return not type(row).objects.filter(pk=row.pk).exists()


@pytest.mark.parametrize("in_bulk", [False, True])
def test_only_a_superuser_deletes_a_group_with_an_allowance(staff, boss, signed_in, in_bulk):
    row, path = Group.objects.create(name="Interns"), "/admin/auth/group/"
    Allowance.objects.create(daily_tokens=5, group=row)
    assert "allowance" in signed_in(staff).get(f"{path}{row.pk}/delete/").context["perms_lacking"]
    assert not deleted(signed_in(staff), path, row, in_bulk) and Allowance.objects.exists()
    assert deleted(signed_in(boss), path, row, in_bulk) and not Allowance.objects.exists()


@pytest.mark.parametrize("right", ["is_active", "is_staff", "is_superuser"])
def test_the_last_superuser_keeps_each_right_until_there_is_another(boss, ada, signed_in, right):
    User.objects.create_superuser("invited")
    User.objects.create_superuser("gone", password=PASSWORD, is_active=False)
    fields = {name: value for name, value in form(boss, is_superuser="on").items() if name != right}
    client, path = signed_in(boss), f"{USERS}{boss.pk}/change/"
    assert "last superuser who can sign in" in client.post(path, fields).text
    assert getattr(User.objects.get(pk=boss.pk), right)
    User.objects.filter(pk=ada.pk).update(is_staff=True, is_superuser=True)
    assert client.post(path, fields).status_code == 302


def test_the_last_superusers_are_not_deleted_or_left_without_a_password(boss, signed_in):
    client = signed_in(boss)
    assert not deleted(client, USERS, boss, False) and not deleted(client, USERS, boss, True)
    client.post(f"{USERS}{boss.pk}/password/", {"usable_password": "false", "unset-password": "1"})
    assert User.objects.get(pk=boss.pk).check_password(PASSWORD)
    other = User.objects.create_superuser("other", password=PASSWORD)
    both = {"action": "delete_selected", "_selected_action": [boss.pk, other.pk], "post": "yes"}
    assert "last superuser who can sign in" in client.post(USERS, both).text
    assert deleted(client, USERS, other, True) and superusers() == {"boss"}
