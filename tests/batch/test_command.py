import json
import subprocess
import sys
import threading

import openpyxl
import pytest

from ai.testing import calls, calls_together, refuses, says
from tests.support import ROOT, until

SCHEMA = {
    "type": "object",
    "properties": {"topic": {"enum": ["billing", "bug"]}, "status": {"type": "integer"}},
    "required": ["topic"],
}


def test_answers_keep_their_order_and_one_failure_spoils_no_other(batch, provider):
    last_was_asked = threading.Event()

    def quick(body):
        last_was_asked.set()
        return says("quick", usage=(5, 2))

    replies = [says(last_was_asked, "slow"), refuses(400, "not \x1b[2Jthis one"), quick]
    done = batch.file([provider.script(reply) for reply in replies]).run()
    assert done.status == 1
    assert [list(row) for row in done.rows] == [["prompt", "answer", "status", "error"]] * 3
    assert done.column("answer") == ["slow", "", "quick"]
    assert done.column("status") == ["completed", "failed", "completed"]
    assert "this one" in done.rows[1]["error"]
    assert "Line 2: " in done.stderr and "2 of 3 rows completed, 1 failed. 7 tokens" in done.stderr
    assert "\x1b" not in done.stderr + done.stdout


def test_a_dry_run_prints_the_rows_and_asks_and_writes_nothing(batch, provider, tmp_path):
    script = provider.script(says("No."))
    done = batch.file(f"id,prompt\n1,{script.prompt}", "in.csv").run(
        "--dry-run", "--out", tmp_path / "out.csv"
    )
    assert (done.status, done.rows) == (0, [{"id": "1", "prompt": script.prompt}])
    assert not script.requests and not (tmp_path / "out.csv").exists()


def test_whatever_is_refused_is_refused_before_any_prompt(batch, provider, tmp_path):
    script = provider.script(says("No."))
    (tmp_path / "wrong.json").write_text('{"type": "nonsense"}')
    batch.file(f"prompt\n{script.prompt}", "in.csv")
    for options, cause in [
        (["--out", tmp_path / "missing" / "out.csv"], "Cannot write"),
        (["--out", batch.path], "replace the input"),
        (["--schema", tmp_path / "wrong.json"], "schema is not valid"),
        (["--schema", batch.path], "not valid JSON"),
        (["--schema", tmp_path / "missing.json"], "Cannot read the schema"),
        (["--approve", "delete_flows"], "'delete_flow'"),
        (["--model", "huge"], "Pick one of 'm'"),
        (["--user", "nobody"], "No user"),
        (["--sheet", "1"], "Only a workbook"),
        (["--resume"], "no batch to resume"),
    ]:
        done = batch.run(*options)
        assert (done.status, done.stdout) == (2, "") and cause in done.stderr, done.stderr
    assert "Row 3" in batch.file(f'prompt\n{script.prompt}\n"open', "in.csv").run().stderr
    batch.path = tmp_path / "missing.csv"
    assert "Cannot read" in batch.run().stderr
    assert not script.requests


def test_standard_input_and_output_are_utf_8_in_any_locale(batch, provider):
    script = provider.script(says("Grüße"))
    batch.path = "-"
    env = {**batch.server.env, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    process = batch.launch("--template", "Für {größe}: {text}", stdin=subprocess.PIPE, env=env)
    done = batch.finish(process, f"größe;text\nXL;{script.prompt}")
    assert (done.status, done.column("answer")) == (0, ["Grüße"]), done.stderr
    assert script.requests[0]["messages"][-1]["content"] == f"Für XL: {script.prompt}"
    assert len(done.stderr.splitlines()) == 1


def test_input_columns_that_would_be_overwritten_are_kept(batch, provider):
    script = provider.script(says("new"))
    batch.file(f"answer,input_answer,Status,prompt\nold,older,open,{script.prompt}", "in.csv")
    assert batch.run("--template", "Q: {prompt}").rows == [
        {
            "input_input_answer": "old",
            "input_answer": "older",
            "Status": "open",
            "input_prompt": script.prompt,
            "prompt": f"Q: {script.prompt}",
            "answer": "new",
            "status": "completed",
            "error": None,
        }
    ]


def test_a_schemas_fields_become_columns_and_a_misfit_is_asked_for_once_more(batch, provider, tmp_path):
    (tmp_path / "schema.json").write_text(json.dumps(SCHEMA), encoding="utf-16")
    mended = provider.script(says("A bug."), says('{"topic": "bug", "status": 3, "extra": [1]}'))
    hopeless = provider.script(says('{"topic": "other"}'))
    done = batch.file(f"topic,prompt\nmine,{mended.prompt}\n,{hopeless.prompt}", "in.csv").run(
        "--schema", tmp_path / "schema.json"
    )
    good, bad = done.rows
    assert (good["input_topic"], good["topic"], good["extra"]) == ("mine", "bug", [1])
    assert (good["status"], good["output_status"]) == ("completed", 3)
    assert (bad["status"], bad["topic"]) == ("failed", None) and "schema" in bad["error"]
    assert len(mended.requests) == len(hopeless.requests) == 2


def test_a_workbook_comes_back_as_a_workbook(batch, provider, tmp_path):
    script, book = provider.script(says("=1+1")), openpyxl.Workbook()
    book.active.append(["id", "zip", "prompt"])
    book.active.append([7, "01067", script.prompt])
    batch.path = tmp_path / "in.xlsx"
    book.save(batch.path)
    done = batch.run("--out", tmp_path / "out.xlsx")
    assert (done.status, done.stdout) == (0, "")
    assert list(openpyxl.load_workbook(tmp_path / "out.xlsx", data_only=True).active.values) == [
        ("id", "zip", "prompt", "answer", "status", "error"),
        (7, "01067", script.prompt, "=1+1", "completed", None),
    ]


def test_an_answer_that_was_cut_off_says_so(batch, provider):
    (row,) = batch.file([provider.script(says("Half", finish="length"))]).run().rows
    assert row["answer"] == "Half" and "cut off" in row["error"]


@pytest.mark.parametrize(("options", "status"), [([], 200), (["--approve", "delete_flow"], 404)])
def test_a_call_that_needs_approval_is_denied_unless_named(batch, provider, options, status):
    name = batch.user.save_flow()["name"]
    done = batch.file([provider.script(calls("delete_flow", name=name), says("So."))]).run(*options)
    assert done.column("answer") == ["So."]
    assert batch.user.get(f"/flows/{name}").status_code == status


def test_approving_gives_no_right_that_the_user_lacks(batch, provider, viewer):
    name = batch.user.save_flow()["name"]
    batch.user = viewer
    batch.file([provider.script(calls("delete_flow", name=name), says("So."))]).run(
        "--approve", "delete_flow"
    )
    assert viewer.get(f"/flows/{name}").status_code == 200


def test_a_row_is_a_thread_that_its_user_can_open_but_that_is_not_listed(batch, provider):
    script = provider.script(says("Hello."))
    (thread,) = batch.file([script]).run("--threads").column("thread")
    messages = batch.user.ok("GET", f"/ai/threads/{thread}/messages")["data"]
    assert [message["content"] for message in messages] == [script.prompt, "Hello."]
    assert batch.user.ok("GET", "/ai/threads")["data"] == []


def test_a_row_can_be_watched_and_stopped_through_the_server(batch, provider):
    endless, other = provider.script(says("So far", then_wait=100)), provider.script(says("Done."))
    process = batch.file([endless, other]).launch("--concurrency", 1)
    until(lambda: endless.requests, 60, "the first row")
    code = f"from ai.models import Turn; print(Turn.objects.get(user__username={batch.user.name!r}).pk)"
    turn = {"id": batch.server.shell(code).strip()}
    assert batch.user.events(turn, to="delta")[-1]["text"] == "So far"
    batch.user.ok("POST", f"/ai/turns/{turn['id']}/stop")
    done = batch.finish(process)
    assert (done.status, done.column("status")) == (1, ["stopped", "completed"])


def test_with_ask_a_row_is_approved_through_the_server(batch, provider):
    kept, deleted = (batch.user.save_flow()["name"] for _ in range(2))
    both = calls_together(("publish_flow", {"name": kept, "version": 1}), ("delete_flow", {"name": deleted}))
    process = batch.file([provider.script(both, says("So."))]).launch("--ask", "--approve", "publish_flow")
    code = f"from ai.models import Turn; print(*Turn.objects.filter(user__username={batch.user.name!r}))"
    turn = {"id": until(lambda: batch.server.shell(code).split(), 60, "the row")[-1]}
    approval = batch.user.events(turn, to="approval")[-1]
    assert approval["name"] == "delete_flow"
    batch.user.ok("POST", f"/ai/turns/{turn['id']}/approvals", {"call": approval["id"], "approve": True})
    assert batch.finish(process).column("answer") == ["So."]
    assert batch.user.ok("GET", f"/flows/{kept}")["published"] == 1
    assert batch.user.get(f"/flows/{deleted}").status_code == 404


def test_the_server_loads_none_of_the_batchs_libraries(server):
    code = "import sys, fluksio.asgi, fluksio.urls; print({'openpyxl', 'ai.batch'} & set(sys.modules))"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, env=server.env, text=True)
    assert loaded.strip() == "set()"
