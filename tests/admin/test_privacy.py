"""A real conversation, and then every page of the admin that leads from it."""

import re
from html import unescape

import pytest

from ai.testing import calls, says

PRIVATE = "confidential"


@pytest.fixture
def talker(server, provider):
    person = server.new_user(
        then="from ai.models import Allowance\nAllowance.objects.create(user=user, daily_tokens=10**9)"
    )
    script = provider.script(
        calls("list_flows"), says(f"A {PRIVATE} answer", reasoning=[f"A {PRIVATE} thought"])
    )
    thread = person.ok("POST", "/ai/threads", {"title": f"A {PRIVATE} title", "context": f"A {PRIVATE} page"})
    person.call = person.ask(f"A {PRIVATE} question {script.prompt}", thread["id"])[1]["id"]
    person.pk = server.shell(f"print(User.objects.get(username={person.name!r}).pk)").strip()
    return person


def test_no_page_of_the_admin_shows_what_a_user_wrote_or_was_told(root, talker):
    admin = root.sign_in()
    lists = set(re.findall(r'href="(/admin/ai/\w+/)"', admin.get("/admin/").text))
    pages = {
        f"/admin/accounts/user/{talker.pk}/delete/",
        f"/admin/ai/auditrecord/{talker.call}/change/",
        *lists,
    }
    for path in lists:
        pages.update(re.findall(rf'href="({path}\w+/change/)', admin.get(path).text)[:2])
    assert len(lists) >= 6
    for path in pages:
        page = admin.get(unescape(path))
        assert page.status_code == 200 and PRIVATE not in page.text, path
    for name in ("thread", "turn", "message", "call", "eventbatch"):
        assert admin.get(f"/admin/ai/{name}/").status_code == 404


@pytest.mark.parametrize("in_bulk", [False, True])
def test_deleting_a_user_takes_their_rows_and_keeps_the_bare_audit_trail(server, root, talker, in_bulk):
    allowed = (
        "user.user_permissions.set(Permission.objects.filter(codename__in=['view_user', 'delete_user']))"
    )
    admin = (server.new_user(staff=True, then=allowed) if in_bulk else root).sign_in()
    users = "/admin/accounts/user/"
    path = users if in_bulk else f"{users}{talker.pk}/delete/"
    done = admin.submit(path, post="yes", action="delete_selected", _selected_action=talker.pk)
    assert done.status_code == 302 and talker.get("/ai/threads").status_code == 401
    call = root.sign_in().get(f"/admin/ai/auditrecord/{talker.call}/change/").text
    assert "A deleted user" in call and "Erased with their user" in call
