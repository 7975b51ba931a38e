"""A real `manage.py serve` process with data of its own."""

import contextlib
import functools
import json
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import httpx

from tests.support.helpers import ROOT, free_port, unique, until
from tests.support.people import LOOPBACK, PASSWORD, Person, Visitor
from tests.support.postgres import fresh_database

ROOMY = {"AI_MAX_TURNS_PER_USER": "100000", "AI_TURNS_PER_MINUTE": "100000"}


@functools.cache
def _migrated_database():
    with tempfile.TemporaryDirectory() as folder:
        Server(folder, DATABASE_URL="").manage("migrate", "--skip-checks").check_returncode()
        return Path(folder, "db.sqlite3").read_bytes()


class Server:
    """`with Server(folder, NAME="value") as server:` starts it, and at the end stops all that it started.

    Where DATABASE_URL is PostgreSQL, it makes a new database there. `Server(...).start()` needs `.close()`.
    """

    def __init__(self, data, *, first=None, **env):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.data = Path(data)
        self.data.mkdir(parents=True, exist_ok=True)
        self.log = self.data / f"server-{self.port}.log"
        self.process = None
        self.command = [sys.executable, "manage.py"]
        self.cwd = ROOT
        self._first = first or self
        self._cleanup = contextlib.ExitStack()
        self._shell, self._shell_lock = None, threading.Lock()
        self.env = {**first.env, **env} if first else self._environment(env)

    def _environment(self, given):
        env = {name: value for name, value in os.environ.items() if not name.startswith("AI_")}
        env.pop("PYTHONDONTWRITEBYTECODE", None)  # Or every start would compile the project again.
        env |= {"DATA_DIR": str(self.data), "ENV_FILE": os.devnull, **ROOMY}
        env |= {"DJANGO_SETTINGS_MODULE": "tests.support.site_settings", **given}
        if env.get("DATABASE_URL", "").startswith("postgres"):
            env["DATABASE_URL"] = self._cleanup.enter_context(fresh_database(env["DATABASE_URL"]))
        return env

    def __enter__(self):
        try:
            return self if self.process else self._migrated().start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *exception):
        self.close()

    def _migrated(self):
        """Copying a migrated database saves seconds. `start()` alone leaves the migrating to the server."""
        database = self.data / "db.sqlite3"
        if not self.env.get("DATABASE_URL") and self.cwd == ROOT and not database.exists():
            database.write_bytes(_migrated_database())
        return self

    def launch(self, *arguments):
        """Starts the process without waiting for it."""
        command = [*self.command, "serve", "--port", str(self.port), *arguments]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(command, cwd=self.cwd, env=self.env, stdout=log, stderr=log)
        return self

    def start(self, *arguments):
        """Also starts it again, on the same port, after `kill` or `stop`."""
        return self.launch(*arguments).wait_until_ready()

    def wait_until_ready(self):
        try:
            until(self._is_ready, 90, "/healthz")
        except BaseException:
            self.kill()
            raise
        return self

    def _is_ready(self):
        assert self.process.poll() is None, self.output()[-3000:]
        try:
            return httpx.get(f"{self.url}/healthz", **{**LOOPBACK, "timeout": 2}).status_code == 200
        except httpx.TransportError:
            return False

    def sibling(self, **env):
        """A second process on the same data, not yet started. It ends with this one at the latest."""
        other = Server(self.data, first=self._first, **env)
        self._first._cleanup.callback(other.close)
        return other

    def another(self, **env):
        return self.sibling(**env).start()

    def output(self):
        return self.log.read_text(encoding="utf-8", errors="replace")

    def stop(self):
        """SIGTERM. Returns the exit status."""
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        """kill -9."""
        if self.process:
            self.process.kill()
            self.process.wait()

    def close(self):
        self.kill()
        self._cleanup.close()

    def manage(self, *arguments, **options):
        """Runs a command in a new process. `shell("call_command(...)")` is far quicker."""
        options = {"cwd": self.cwd, "env": self.env, "capture_output": True, "text": True, **options}
        return subprocess.run([*self.command, *map(str, arguments)], check=False, **options)

    def shell(self, code):
        """Runs Python on the site's data and returns what it printed.

        User, Group, Permission and call_command are imported.
        """
        if self._first is not self:
            return self._first.shell(code)
        with self._shell_lock:
            if self._shell is None:
                command = [sys.executable, str(Path(__file__).with_name("shell.py"))]
                pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
                env = {**self.env, "PYTHONPATH": str(ROOT), "PYTHONSAFEPATH": "1"}
                self._shell = self._cleanup.enter_context(subprocess.Popen(command, env=env, **pipes))
                self._cleanup.callback(self._shell.kill)
            print(json.dumps(code), file=self._shell.stdin, flush=True)
            output, error = json.loads(self._shell.stdout.readline())
        assert error is None, error
        return output

    def new_user(self, *, superuser=False, staff=False, editor=False, then=""):
        """A user with an API token. `then` is more code for `shell`, which can name `user`."""
        name = unique("user")
        flags = f"is_superuser={superuser}, is_staff={staff or superuser}"
        lines = [
            f"user = User.objects.create_user({name!r}, password={PASSWORD!r}, {flags})",
            "user.groups.add(Group.objects.get(name='Flow editors'))" if editor else "",
            then,
            f"call_command('ai_token', {name!r})",
        ]
        return Person(self, name, self.shell("\n".join(lines)).split()[-1])

    def visitor(self, **options):
        """A client that is not signed in."""
        return Visitor(self.url, **options)
