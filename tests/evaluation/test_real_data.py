"""Whatever the tasks do, the site's own data stays as it is."""

import json
import sqlite3
import subprocess
import threading
import time
from contextlib import ExitStack, closing
from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from django.contrib.auth.models import Group
from django.core import mail
from django.core.cache import cache
from django.utils import timezone

from ai.evaluation import database_copy
from ai.models import Allowance, Provider
from ai.testing import calls, says
from ai.tools import Function, Toolbox
from tests.support import Server, needs, unique, until
from tests.support.postgres import execute

DELETES = {"approve": True, "calls": [{"name": "delete_flow"}], "asks": ["delete_flow"]}


def notify(user):
    """Sends a mail."""
    cache.set("notified", True)
    return mail.send_mail("Hello", "", None, ["someone@example.com"])


def dawdle(user):
    """Writes after its call was given up."""
    time.sleep(0.7)
    Group.objects.create(name="Late")


toolbox = Toolbox(Function(notify, safe=True), Function(dawdle, safe=True))


def rows_of(site):
    if not (url := site.env.get("DATABASE_URL")):
        with closing(sqlite3.connect(site.data / "db.sqlite3")) as database:
            return list(database.iterdump())
    tables = execute(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    return {table: sorted(execute(url, f"SELECT t::text FROM {table} t")) for (table,) in tables}


def copies_of(site):
    if not site.role:
        return list((site.data / "tmp").glob("ai-eval-*"))
    owned = f"SELECT datname FROM pg_database WHERE datdba = '{site.role}'::regrole"
    return execute(site.env["DATABASE_URL"], f"{owned} AND datname <> current_database()")


@pytest.fixture(params=["sqlite", "postgres"])
def site(request, tmp_path, provider_env):
    """Migrated, and not served. On PostgreSQL it has a role of its own, which is no superuser."""
    url = needs("pg_dump") and needs("postgres") if request.param == "postgres" else ""
    (tmp_path / "tmp").mkdir()
    with ExitStack() as stack:
        site = Server(tmp_path, DATABASE_URL=url, TMPDIR=str(tmp_path / "tmp"), **provider_env)
        site.role = url and unique("role")
        if url:
            execute(url, f"CREATE ROLE {site.role} LOGIN CREATEDB PASSWORD 'secret'")
            stack.callback(execute, url, f"DROP ROLE {site.role}")
            parts = urlsplit(site.env["DATABASE_URL"])
            execute(url, f"ALTER DATABASE {parts.path[1:]} OWNER TO {site.role}")
            address = f"{site.role}:secret@{parts.netloc.rpartition('@')[2]}"
            site.env["DATABASE_URL"] = parts._replace(netloc=address).geturl()
        stack.callback(site.close)
        site.shell("call_command('migrate', verbosity=0); User.objects.create_superuser('ann')")
        yield site


def test_each_task_gets_a_fresh_copy_and_none_is_left_even_by_a_run_that_is_stopped(site, provider):
    deleting = [provider.script(calls("delete_flow", name="temperature"), says("Gone.")) for _ in range(2)]
    endless = provider.script(says("Well", threading.Event()))
    tasks = (DELETES | {"id": each.prompt, "ask": each.prompt} for each in [*deleting, endless])
    (site.data / "tasks.jsonl").write_text("\n".join(map(json.dumps, tasks)))
    before = rows_of(site)
    command = [*site.command, "ai_eval", site.data / "tasks.jsonl", "--user=ann"]
    with subprocess.Popen(command, cwd=site.cwd, env=site.env, stdout=subprocess.PIPE, text=True) as run:
        try:
            until(lambda: endless.requests or run.poll() is not None, 90)
            assert len(copies_of(site)) == 2
        finally:
            run.terminate()
        assert "2/2 100%" in run.communicate(timeout=60)[0] and run.returncode == 2
    assert rows_of(site) == before and copies_of(site) == []


def test_tools_reach_neither_the_sites_mail_nor_its_cache(ai_eval, model, settings, mailoutbox):
    settings.AI_TOOLS = f"{__name__}.toolbox"
    model(calls("notify"), says("Sent."))
    assert ai_eval([{"calls": [{"name": "notify"}]}]).faults == []
    assert mailoutbox == [] and cache.get("notified") is None


def test_a_tool_that_outlasts_its_task_still_writes_to_the_copy(ai_eval, model, settings):
    settings.AI_TOOLS, settings.AI_TOOL_TIMEOUT = f"{__name__}.toolbox", 0.2
    model(calls("dawdle"), says("It takes long."))
    assert len(ai_eval([{}]).json["results"][0]["calls"]) == 1
    assert "ai-tool" not in [thread.name for thread in threading.enumerate()]
    assert not Group.objects.filter(name="Late").exists()


def test_a_spent_allowance_fails_no_task(ai_eval, model):
    model(says("Hello."))
    Allowance.objects.create(daily_tokens=0)
    assert ai_eval([{}]).faults == [] and Allowance.objects.exists()


def test_the_embedded_model_is_kept_though_its_lease_ends_while_the_copy_is_made(ai_eval, model, monkeypatch):
    model(says("Hello."))
    now = timezone.now()
    Provider.objects.update(embedded=True, alive_until=now + timedelta(minutes=1))
    using = database_copy._using

    def an_hour_later(*arguments):
        monkeypatch.setattr(timezone, "now", lambda: now + timedelta(hours=1))
        return using(*arguments)

    monkeypatch.setattr(database_copy, "_using", an_hour_later)
    assert ai_eval([{}]).faults == []
