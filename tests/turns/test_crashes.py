"""A process may be killed, paused or told to end at any moment."""

import signal
import threading

import pytest

from ai.testing import calls, calls_together, refuses, says
from tests.support import of, text, types, until
from tests.turns.helpers import decide, end_lease, goes_on, query, retry, roles, stop


@pytest.fixture(scope="module")
def person(own_site):
    return own_site.new_user()


@pytest.fixture
def doomed(own_site):
    other = own_site.another(AI_SHUTDOWN_GRACE="2")
    yield other
    other.close()


def test_a_killed_process_loses_no_step_and_repeats_no_write(own_site, person, doomed, provider, tmp_path):
    there, file = person.at(doomed), tmp_path / "lines"
    write = calls("append_line", path=str(file), seconds=20)
    talking = there.start(provider.script(calls("list_flows"), says("So ", "far", then_wait=90)).prompt)
    script = provider.script(write, write, says("I cannot tell."))
    writing = there.start(script.prompt)
    asking = there.start(provider.script(calls("append_if_approved", path=f"{file}2"), says("Yes.")).prompt)
    approval = there.events(asking, to="approval")[-1]
    until(lambda: person.turn(talking)["text"] == "So far" and file.exists(), 20, "the text and the write")
    doomed.kill()
    for turn in (talking, writing):
        end_lease(own_site, turn)

    assert text(person.events(talking, skips=True)) == person.turn(talking)["text"] == "So far"
    ahead_of_the_record = person.events(talking, after=500, skips=True)
    assert types(ahead_of_the_record) == ["message", "error", "done"]
    assert goes_on(person, provider, talking)

    assert "unknown" in of("tool_result", person.events(writing, skips=True))[0]["error"]
    assert query(own_site, f"AuditRecord.objects.get(turn_id={writing['id']!r}).outcome") == "unknown"
    assert text(person.events(retry(person, writing))) == "I cannot tell."
    assert ["unknown" in result["error"] for result in script.tool_results] == [True, True]
    assert file.read_text() == "written\n"

    decide(person, asking, approval)
    assert text(person.events(asking)) == "Yes."


@pytest.mark.skipif(not hasattr(signal, "SIGSTOP"), reason="Processes cannot be paused here.")
def test_a_paused_process_cannot_write_to_a_turn_that_was_closed(own_site, person, doomed, provider):
    go_on = threading.Event()
    script = provider.script(says("Before.", go_on, " After."))
    with person.at(doomed).socket() as socket:
        socket.say("send", thread=person.thread(), message=script.prompt)
        turn = {"id": socket.events(to="delta")[0]["turn"]}
        until(lambda: person.turn(turn)["text"], 10, "the record")
        # Under the write lock, so that the pause cannot fall inside one of its transactions.
        own_site.shell(
            "import os\nfrom django.db import transaction\nfrom ai.models import Turn\n"
            f"with transaction.atomic():\n Turn.objects.filter(pk={turn['id']!r}).update(rounds=0)\n"
            f" os.kill({doomed.process.pid}, {signal.SIGSTOP:d})"
        )
        end_lease(own_site, turn)
        closed = person.events(turn, skips=True)
        go_on.set()
        doomed.process.send_signal(signal.SIGCONT)
        while (frame := socket.frame())["events"][-1]["type"] != "done":
            pass
    assert frame["events"][-1]["status"] == "failed"
    until(lambda: "was closed or deleted" in doomed.output(), 10, "the paused process to notice")
    assert person.events(turn, skips=True) == closed
    assert person.turn(turn)["text"] == "Before."


def test_sigterm_lets_short_turns_finish_and_closes_the_rest(person, doomed, provider):
    there, end = person.at(doomed), threading.Event()
    short = there.start(provider.script(says("Soon.", then_wait=end)).prompt)
    long = there.start(provider.script(says("Never", then_wait=60), says("Now.")).prompt)
    there.events(long, to="delta")
    doomed.process.terminate()
    until(
        lambda: there.post(f"/ai/turns/{short['id']}/retry").status_code == 503, 10, "new turns to be refused"
    )
    end.set()
    assert doomed.process.wait(30) == 0
    assert person.turn(short)["status"] == "completed"
    assert types(person.events(long)) == ["start", "delta", "message", "error", "done"]
    assert text(person.events(retry(person, long))) == "Now."


def test_a_tool_that_has_started_finishes_after_stop(person, provider, tmp_path):
    file = tmp_path / "lines"
    script = provider.script(calls("append_line", path=str(file), seconds=1))
    turn = person.start(script.prompt)
    until(file.exists, 10, "the tool")
    stop(person, turn)
    events = person.events(turn)
    assert (of("tool_result", events)[0]["ok"], events[-1]["status"], len(script.requests)) == (
        True,
        "stopped",
        1,
    )
    assert goes_on(person, provider, turn)


def test_a_retry_goes_on_from_the_last_step(person, provider, tmp_path):
    file = tmp_path / "lines"
    script = provider.script(calls("append_line", path=str(file)), refuses(400, "Not now"), says("Written."))
    failed = person.start(script.prompt)
    assert person.events(failed)[-1]["status"] == "failed"
    again = retry(person, failed, key="once")
    assert text(person.events(again)) == "Written."
    assert roles(script.requests[-1]) == ["system", "user", "assistant", "tool"]
    assert file.read_text() == "written\n"
    assert retry(person, failed, key="once")["id"] == again["id"]
    assert [person.post(f"/ai/turns/{turn['id']}/retry").status_code for turn in (failed, again)] == [
        409,
        409,
    ]


def test_a_retry_runs_what_was_left_over_once_however_often_it_is_asked(person, provider, tmp_path):
    slow, left = tmp_path / "slow", tmp_path / "left"
    both = calls_together(
        ("append_line", {"path": str(slow), "seconds": 1}), ("append_line", {"path": str(left)})
    )
    stopped = person.start(provider.script(both, both, both, says("Done.")).prompt)
    until(slow.exists, 10, "the first write")
    stop(person, stopped)
    assert [result["ok"] for result in of("tool_result", person.events(stopped))] == [True, False]
    assert text(person.events(retry(person, stopped))) == "Done."
    assert slow.read_text() == left.read_text() == "written\n"


def test_deleting_a_thread_under_a_running_tool_keeps_its_outcome(own_site, person, provider, tmp_path):
    file = tmp_path / "lines"
    turn = person.start(provider.script(calls("append_line", path=str(file), seconds=3)).prompt)
    until(file.exists, 10, "the tool")
    person.ok("DELETE", f"/ai/threads/{turn['thread']}")
    outcome = f"AuditRecord.objects.get(turn_id={turn['id']!r}).outcome"
    until(lambda: query(own_site, outcome) == "ok", 15, "the audit trail")


def test_a_retry_does_not_claim_that_an_overtaken_write_ran_again(own_site, person, provider, tmp_path):
    first, other = (calls("append_line", path=str(tmp_path / name)) for name in ("first", "other"))
    failed = person.start(
        provider.script(first, refuses(400, "Not now"), first, other, first, says("So.")).prompt
    )
    person.events(failed)
    again = retry(person, failed)
    assert [result["ok"] for result in of("tool_result", person.events(again))] == [True, True, False]
    assert (tmp_path / "first").read_text() == "written\n"
    audit = f"AuditRecord.objects.filter(turn_id={again['id']!r}).order_by('created')"
    assert query(own_site, f"[row.decision for row in {audit}]") == ["repeat", "", "repeat"]


def test_a_retry_from_a_stale_tab_hides_no_later_turn(person, provider):
    failed = person.start(provider.script(refuses(400, "Not now")).prompt)
    person.events(failed)
    assert goes_on(person, provider, failed)
    assert person.post(f"/ai/turns/{failed['id']}/retry").status_code == 409


def test_a_message_sent_right_after_stop_gets_in(person, provider, tmp_path):
    file, thread = tmp_path / "lines", person.thread()
    with person.socket() as socket:
        socket.say(
            "send",
            thread=thread,
            message=provider.script(calls("append_line", path=str(file), seconds=0.3)).prompt,
        )
        turn = socket.events(to="tool_call")[0]["turn"]
        socket.say("stop", turn=turn)
        socket.say("send", thread=thread, message="Next")
        while (frame := socket.frame()).get("turn") == turn:
            pass
    assert frame["events"][0]["message"] == "Next"
