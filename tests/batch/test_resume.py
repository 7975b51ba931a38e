import signal
import sys

import pytest

from ai.testing import calls, refuses, says
from tests.batch.conftest import Batches
from tests.support import FLOW, Server, unique, until
from tests.turns.helpers import query

# What waiting for 20 seconds would do.
EXPIRE_TURNS = """
from datetime import timedelta
from django.db.models import F
from ai.models import Turn
Turn.objects.filter(user__username={name!r}, ended=None).update(renewed=F("renewed") - timedelta(minutes=1))
"""


def test_a_killed_batch_goes_on_with_the_other_rows_first_and_repeats_no_answer_or_write(batch, provider):
    flow = unique("flow")
    finished, unstarted = provider.script(says("first")), provider.script(says("third"))
    save = calls("save_flow", name=flow, **FLOW)
    cut = provider.script(save, says("never", then_wait=100), save, says("second"))
    killed = batch.file([finished, cut, unstarted]).launch("--concurrency", 1)
    until(lambda: len(cut.requests) == 2, 60, "the second row's write")
    killed.kill()

    resumed = batch.launch("--resume", "--concurrency", 1)
    until(lambda: unstarted.requests, 60, "the third row")
    assert len(cut.requests) == 2
    batch.server.shell(EXPIRE_TURNS.format(name=batch.user.name))
    done = batch.finish(resumed)
    assert (done.status, done.column("answer")) == (0, ["first", "second", "third"]), done.stderr
    assert len(finished.requests) == len(unstarted.requests) == 1
    assert batch.user.ok("GET", f"/flows/{flow}")["version"] == 1


def test_a_batch_runs_no_turn_but_its_own(tmp_path, provider, provider_env):
    with Server(tmp_path, **provider_env) as site:
        person, orphan = site.new_user(), provider.script(says("half", then_wait=100))
        person.events(person.start(orphan.prompt), to="delta")
        site.kill()
        site.shell(EXPIRE_TURNS.format(name=person.name))
        done = Batches(person, tmp_path).file([provider.script(says("mine", then_wait=1.2))]).run()
        assert (done.column("answer"), len(orphan.requests)) == (["mine"], 1)
        assert query(site, "Turn.objects.filter(ended=None, workers_lost=0).count()") == 1


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_a_live_batch_cannot_be_resumed_and_ctrl_c_ends_it_with_all_that_it_has(batch, provider):
    cut = provider.script(says("half", then_wait=100), says("whole"))
    scripts = [provider.script(says("first")), cut, provider.script(says("third"))]
    process = batch.file(scripts).launch("--concurrency", 1)
    until(lambda: cut.requests, 60, "the second row")
    second_run = batch.run("--resume")
    assert second_run.status == 2 and "Another command is running" in second_run.stderr

    process.send_signal(signal.SIGINT)
    done = batch.finish(process)
    assert (done.status, done.column("status")) == (1, ["completed", "stopped", "pending"])
    assert "Traceback" not in done.stderr and cut.hung_up.wait(10)
    assert batch.run("--resume").column("answer") == ["first", "whole", "third"]
    assert [len(script.requests) for script in scripts] == [1, 2, 1]


def test_resume_runs_failed_rows_again_and_goes_by_the_prompts_and_not_the_file(batch, provider):
    good, flaky = provider.script(says("a")), provider.script(refuses(400, "no"), says("b"))
    assert batch.file([good, flaky]).run().status == 1
    batch.file(f"id;prompt\n1;{good.prompt}\n2;{flaky.prompt}", "saved-again.csv")
    for _ in range(2):
        done = batch.run("--resume", "--concurrency", 3)
        assert (done.status, done.column("answer"), done.column("id")) == (0, ["a", "b"], ["1", "2"])
    assert (len(good.requests), len(flaky.requests)) == (1, 2)


def test_resume_is_refused_for_other_prompts_options_or_users(batch, provider, viewer):
    script = provider.script(refuses(400, "no"))
    batch.file([script]).run()
    for options, cause in [
        (["--template", "{prompt}!"], "none with these prompts"),
        (["--user", viewer.name], "none with these prompts"),
        (["--approve", "delete_flow"], "another --approve"),
    ]:
        done = batch.run("--resume", *options)
        assert done.status == 2 and cause in done.stderr
    assert len(script.requests) == 1


def test_without_resume_an_unfinished_batch_is_pointed_out_and_a_finished_one_is_not(batch, provider):
    batch.file([provider.script(says("a")), provider.script(refuses(400, "no"), says("b"))])
    first, second, third = (batch.run() for _ in range(3))
    assert "An unfinished batch" in second.stderr and "1 of 2 rows" in second.stderr and second.status == 0
    assert "An unfinished batch" not in first.stderr + third.stderr


def test_what_its_user_did_in_a_rows_thread_is_respected(batch, provider):
    chatted, deleted = provider.script(says("a")), provider.script(refuses(400, "no"))
    retried = provider.script(refuses(400, "no"), says("c"))
    first, second, third = batch.file([chatted, deleted, retried]).run("--threads").column("thread")
    batch.user.ask(provider.script(says("More.")).prompt, first)
    batch.user.ok("DELETE", f"/ai/threads/{second}")
    failed = batch.user.ok("GET", f"/ai/threads/{third}")["head"]
    batch.user.events(batch.user.ok("POST", f"/ai/turns/{failed}/retry", {}))

    done = batch.run("--resume")
    assert done.column("answer") == ["a", "", "c"]
    assert (done.status, done.column("status")) == (1, ["completed", "deleted", "completed"])
    assert [len(script.requests) for script in (chatted, deleted, retried)] == [1, 1, 2]


def test_a_row_that_missed_the_schema_is_asked_again_on_resume(batch, provider, tmp_path):
    (tmp_path / "list.json").write_text('{"type": "array"}')
    script = provider.script(says("One."), says("Two."), says("[3]"))
    options = ["--schema", tmp_path / "list.json"]
    assert batch.file([script]).run(*options).column("status") == ["failed"]
    assert batch.run(*options, "--resume").column("output") == [[3]]
