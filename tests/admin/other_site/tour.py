"""Uses every page and command that names a user. Run by `django shell`, with this site's settings."""

import re
from datetime import date

from django.core.management import call_command
from django.test import Client

from ai.models import Allowance, AuditRecord, DailyUsage, Token
from tests.admin.other_site.models import Member


def signed_in(member):
    client = Client()
    client.force_login(member)
    return client


def take():
    call_command("migrate", run_syncdb=True, verbosity=0, skip_checks=True)
    boss = signed_in(Member.objects.create(email="boss@example.com", is_superuser=True))
    ada = Member.objects.create(email="ada@example.com")
    DailyUsage.objects.create(user=ada, day=date.today(), model="m", prompt_tokens=5)  # noqa: DTZ011
    AuditRecord.objects.create(id="c1", user=ada, name="close_ticket", arguments={})

    call_command("ai_token", ada.email, "--expires", "2999-01-01")
    for client, path in ((signed_in(ada), "/help/tokens/"), (boss, "/staff/ai/token/add/")):
        key = re.search(r'name="form_key" value="([^"]+)"', client.get(path).text)[1]
        for _ in range(2):  # A double click, in a site that lacks the middleware for forms.
            client.post(path, {"name": "Mine", "days": 7, "user": ada.pk, "form_key": key})
    boss.post("/staff/ai/allowance/add/", {"user": ada.pk, "daily_tokens": 9})
    assert (Token.objects.owned_by(ada).count(), Allowance.objects.get().user) == (3, ada)
    for name in ("token", "allowance", "dailyusage", "auditrecord"):
        assert ada.email in boss.get(f"/staff/ai/{name}/?q=ada@&o=2").text, name

    assert signed_in(ada).get("/staff/ai/provider/").status_code == 403  # Though has_perm says yes to all.
    assert Client().get("/help/metrics", headers={"Authorization": "Bearer scrape-me"}).status_code == 200

    boss.post(f"/staff/other_site/member/{ada.pk}/delete/", {"post": "yes"})
    assert not Token.objects.exists() and AuditRecord.objects.get().user is None
