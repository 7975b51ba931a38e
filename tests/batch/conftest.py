import json
import subprocess
from dataclasses import dataclass

import pytest

from ai.batch.reading import rows as reading
from ai.batch.reading.common import Options
from ai.core.errors import AssistantError

IN_WARM_PROCESS = """
import io, json
from django.core.management import CommandError
out, err, status = io.StringIO(), io.StringIO(), 0
try:
    call_command("ai_batch", *{arguments!r}, stdout=out, stderr=err)
except CommandError as error:
    status = error.returncode
    err.write(str(error))
except SystemExit as exit:
    status = exit.code
print(json.dumps([status, out.getvalue(), err.getvalue()]))
"""


def save(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


class Reader:
    """Reads a file as the command does, with no database."""

    def __init__(self, folder):
        self.folder, self.notes = folder, []

    def rows(self, name, content, **options):
        path = save(self.folder / name, content)
        with reading.read(str(path), Options(**options), self.notes.append) as rows:
            self.columns = rows.columns
            return list(rows)

    def prompts(self, name, content, **options):
        return [row.prompt for row in self.rows(name, content, **options)]

    def refusal(self, name, content, **options):
        with pytest.raises(AssistantError) as refused:
            self.rows(name, content, **options)
        return str(refused.value)

    @property
    def said(self):
        return "\n".join(self.notes)


@pytest.fixture
def read(tmp_path):
    return Reader(tmp_path)


@dataclass
class Done:
    status: int
    stdout: str
    stderr: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.stdout.splitlines()]

    def column(self, name):
        return [row[name] for row in self.rows]


class Batches:
    """Runs the command as one user on one file."""

    def __init__(self, user, folder):
        self.user, self.server, self.folder = user, user.server, folder
        self.processes = []

    def file(self, content, name="in.txt"):
        """`content` may be a list of the provider's scripts, which become a prompt a line."""
        if isinstance(content, list):
            content = "\n".join(script.prompt for script in content)
        self.path = save(self.folder / name, content)
        return self

    def arguments(self, options):
        return [str(self.path), "--user", self.user.name, *map(str, options)]

    def run(self, *options):
        return Done(*json.loads(self.server.shell(IN_WARM_PROCESS.format(arguments=self.arguments(options)))))

    def launch(self, *options, **popen):
        """In a process of its own, for signals and terminals."""
        command = [*self.server.command, "ai_batch", *self.arguments(options)]
        popen = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": self.server.env, **popen}
        self.processes.append(subprocess.Popen(command, cwd=self.server.cwd, encoding="utf-8", **popen))
        return self.processes[-1]

    def finish(self, process, input=None):
        stdout, stderr = process.communicate(input, timeout=90)
        return Done(process.returncode, stdout, stderr)


@pytest.fixture
def batch(server, tmp_path):
    batches = Batches(server.new_user(editor=True), tmp_path)
    yield batches
    for process in batches.processes:
        with process:
            process.kill()
