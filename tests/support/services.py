"""PostgreSQL, Redis and PgBouncer of a test's own, which it may restart without harm to other tests."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.helpers import free_port, needs, until

# PostgreSQL and PgBouncer refuse to run as root.
_OWNER = "postgres" if hasattr(os, "geteuid") and os.geteuid() == 0 else None


class Service:
    """`with` starts it. A subclass gives its command and URL."""

    def __enter__(self):
        self.port, self.folder = free_port(), Path(tempfile.mkdtemp())
        if _OWNER:
            shutil.chown(self.folder, _OWNER)
        self.command, self.url = self.set_up()
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                self.command, user=_OWNER, cwd=self.folder, stdout=log, stderr=log
            )
        until(self.is_ready, 30, self.command[0])

    def is_ready(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with closing(socket.socket()) as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        self.process.send_signal(signal.SIGINT)  # For each of the three, this is a prompt and orderly end.
        self.process.wait(60)

    def restart(self):
        self.stop()
        self.start()


class Postgres(Service):
    def set_up(self):
        self.programs, data = Path(needs("initdb")).resolve().parent, self.folder / "data"
        create = [self.programs / "initdb", data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(
            [*create, "--no-locale"], user=_OWNER, cwd=self.folder, check=True, capture_output=True
        )
        where = ["-D", data, "-h", "127.0.0.1", "-p", str(self.port), "-k", self.folder]
        url = f"postgres://postgres@127.0.0.1:{self.port}/postgres"
        return [self.programs / "postgres", *where, "-c", "fsync=off"], url

    def is_ready(self):
        ask = [self.programs / "pg_isready", "--quiet", "--dbname", self.url]
        return super().is_ready() and subprocess.run(ask, check=False).returncode == 0


class Redis(Service):
    def set_up(self):
        command = [needs("redis-server"), "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        return command, f"redis://127.0.0.1:{self.port}/0"


class PgBouncer(Service):
    """In transaction mode, before the database that `target` names."""

    def __init__(self, target):
        self.target = urlsplit(target)

    def set_up(self):
        to = self.target
        login = f"user={to.username}" + (f" password={to.password}" if to.password else "")
        (self.folder / "bouncer.ini").write_text(
            f"[databases]\n* = host={to.hostname} port={to.port or 5432} {login}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 4\n"
        )
        url = to._replace(netloc=f"{to.username}@127.0.0.1:{self.port}").geturl()
        return [needs("pgbouncer"), "bouncer.ini"], url
