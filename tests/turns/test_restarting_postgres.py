"""PostgreSQL restarts while tools run."""

from ai.testing import calls, says
from tests.support import FLOW, Server, of, until
from tests.support.services import Postgres


def test_a_read_is_repeated_and_a_finished_write_keeps_its_undo(tmp_path, provider, provider_env):
    env = {**provider_env, "AI_TOOLS": "tests.turns.gated_tools.toolbox", "GATES": str(tmp_path)}
    with Postgres() as postgres, Server(tmp_path, DATABASE_URL=postgres.url, **env) as site:
        person = site.new_user(editor=True)
        wanted = [calls("save_flow", name="kept", **FLOW), calls("count_users")]
        writing, reading = (person.start(provider.script(call, says("So.")).prompt) for call in wanted)
        until(lambda: (tmp_path / "written").exists() and (tmp_path / "reading").exists())
        postgres.stop()
        (tmp_path / "open").touch()
        assert person.get("/flows").status_code == 503
        postgres.start()
        until(lambda: person.get("/flows").is_success, 30, "the pool to recover")
        results = [of("tool_result", person.events(turn))[0] for turn in (writing, reading)]
        assert [result["ok"] for result in results] == [True, True]
        person.ok("POST", f"/ai/turns/{writing['id']}/calls/{results[0]['id']}/undo")
        assert person.get("/flows/kept").status_code == 404
