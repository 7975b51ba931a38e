"""The database's connections are set up to wait, and to recover."""

import secrets
import signal
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from ai.testing import says
from tests.support import Server, needs
from tests.support.postgres import execute, fresh_database

SHOW = "from django.db import connection\nprint(connection.cursor().execute({!r}).fetchone()[0])"


def test_sqlite_writes_ahead_and_takes_its_lock_when_a_transaction_begins(tmp_path):
    site = Server(tmp_path, DATABASE_URL="")
    try:
        assert site.shell(SHOW.format("PRAGMA journal_mode")) == "wal\n"
        assert site.shell(SHOW.format("PRAGMA synchronous")) == "1\n"
        assert (
            site.shell(SHOW.format("SELECT 1") + "\nprint(connection.transaction_mode)") == "1\nIMMEDIATE\n"
        )
    finally:
        site.close()


def test_no_request_fails_after_postgresql_dropped_every_connection(tmp_path):
    with Server(tmp_path, DATABASE_URL=needs("postgres")) as site:
        assert site.shell(SHOW.format("SHOW idle_in_transaction_session_timeout")) == "15s\n"
        person = site.new_user()
        with ThreadPoolExecutor(15) as pool:  # Fills the pool.
            assert {page.status_code for page in pool.map(person.get, ["/flows"] * 60)} == {200}
        others = "pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
        assert (
            len(execute(site.env["DATABASE_URL"], f"SELECT pg_terminate_backend(pid, 5000) FROM {others}"))
            > 2
        )
        assert [person.get("/flows").status_code for _ in range(5)] == [200] * 5


def test_a_full_disk_is_named_by_the_api_the_check_and_a_batch(tmp_path, provider_env):
    with Server(tmp_path, DATABASE_URL="", **provider_env) as roomy:
        person, large = roomy.new_user(), secrets.token_hex(90_000)
        full = roomy.another(DJANGO_SETTINGS_MODULE="tests.site.full_disk_settings")
        refused = person.at(full).post(f"/ai/threads/{person.thread()}/turns", json={"message": large})
        assert refused.status_code == 503 and "disk is full" in refused.json()["detail"]
        check = full.manage("ai_check")
        assert check.returncode == 1 and "disk is full" in check.stdout

        (tmp_path / "in.txt").write_text(large)
        command = [*full.command, "ai_batch", tmp_path / "in.txt", "--user", person.name]
        with subprocess.Popen(
            command, cwd=full.cwd, env=full.env, stderr=subprocess.PIPE, text=True
        ) as batch:
            assert any("disk is full" in line for line in batch.stderr)
            batch.send_signal(signal.SIGINT)
            assert "Traceback" not in batch.stderr.read()


def test_a_backup_of_a_running_site_is_restored_and_its_secret_rotated(tmp_path, provider, provider_env):
    """The steps of docs/deployment.md."""
    with Server(tmp_path / "old", DATABASE_URL="", **provider_env) as old:
        person = old.new_user()
        turn = person.start(provider.script(says("Kept.")).prompt)
        person.events(turn)
        secret = (old.data / "secret_key").read_text().strip()
        new = Server(tmp_path / "new", DATABASE_URL="", SECRET_KEY="new-" * 16)
        with closing(sqlite3.connect(old.data / "db.sqlite3")) as database:
            database.execute("VACUUM INTO ?", [str(new.data / "db.sqlite3")])

    rotated = new.manage("ai_rotate_key", env={**new.env, "SECRET_KEY_FALLBACKS": secret})
    assert rotated.returncode == 0, rotated.stderr
    with new:
        script = provider.script(says("Again."))
        assert person.at(new).turn(turn)["text"] == "Kept."
        person.at(new).ask(script.prompt, turn["thread"])
    assert script.keys == [f"Bearer {provider_env['AI_API_KEY']}"]


def test_a_dump_of_a_running_site_is_restored_into_an_empty_postgresql_database(
    tmp_path, provider, provider_env
):
    """The steps of docs/deployment.md."""
    dump, postgres, pg_dump = tmp_path / "backup.dump", needs("postgres"), needs("pg_dump")
    with fresh_database(postgres) as empty, Server(tmp_path, DATABASE_URL=postgres, **provider_env) as old:
        person = old.new_user(editor=True)
        turn = person.start(provider.script(says("Kept.")).prompt)
        person.events(turn)
        subprocess.run([pg_dump, "--format", "custom", "--file", dump, old.env["DATABASE_URL"]], check=True)
        old.kill()
        subprocess.run(["pg_restore", "--no-owner", "--dbname", empty, dump], check=True)
        restored = person.at(old.another(DATABASE_URL=empty))
        assert restored.turn(turn)["text"] == "Kept."
        assert (
            restored.ask(provider.script(says("Again.")).prompt, turn["thread"])[-1]["status"] == "completed"
        )
        assert restored.save_flow()["version"] == 1
