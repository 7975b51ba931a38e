import io
import json
from dataclasses import dataclass

import pytest
from django.core.management import CommandError, call_command

from ai.models import Provider, db
from ai.testing import ScriptedProvider


@dataclass
class Run:
    status: int
    complaint: str
    table: str
    progress: str
    json: dict | None

    @property
    def faults(self):
        """Those of the only task."""
        assert self.json, self.complaint
        [result] = self.json["results"]
        assert result["passed"] == (not result["faults"])
        return result["faults"]


@pytest.fixture(scope="package")
def _own_provider():
    with ScriptedProvider() as provider:
        yield provider


@pytest.fixture
def ann(transactional_db, django_user_model):
    yield django_user_model.objects.create_superuser("ann")
    db.close_connections()


@pytest.fixture
def model(ann, _own_provider):
    """Offers the models m and other. They answer every request with the replies that it is given."""
    Provider.objects.create(name="Main", api_base=_own_provider.url, model="m", more_models="other")
    return lambda *replies: _own_provider.script(*replies, prompt="")


@pytest.fixture
def ai_eval(ann, tmp_path):
    """Runs the command on bytes, or on a list of tasks, each with an id and a question unless told."""

    def run(tasks, *arguments):
        file, scores = tmp_path / "tasks.jsonl", tmp_path / "scores.json"
        if not isinstance(tasks, bytes):
            whole = ({"id": f"t{n}", "ask": "Please."} | task for n, task in enumerate(tasks, 1))
            tasks = "\n".join(map(json.dumps, whole)).encode()
        file.write_bytes(tasks)
        out, err, status, complaint = io.StringIO(), io.StringIO(), 0, ""
        try:
            call_command(
                "ai_eval", file, "--user=ann", f"--json={scores}", *arguments, stdout=out, stderr=err
            )
        except CommandError as error:
            status, complaint = error.returncode, str(error)
        written = json.loads(scores.read_bytes()) if scores.exists() else None
        return Run(status, complaint, out.getvalue(), err.getvalue(), written)

    return run
