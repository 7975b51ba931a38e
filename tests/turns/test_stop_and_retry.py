"""Stop lets a running tool finish, and Retry goes on from the last step."""

import pytest

from ai.testing import calls, calls_together, refuses, says
from tests.support import of, text, until
from tests.turns.helpers import goes_on, query, retry, roles, stop


@pytest.fixture(scope="module")
def person(own_site):
    return own_site.new_user()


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
