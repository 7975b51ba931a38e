"""A process may be killed, paused or told to end at any moment, and another finishes its turns."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ai.testing import ScriptedProvider, calls, calls_together, refuses, says
from tests.support import Server, of, text, types, until
from tests.turns.helpers import change, decide, end_lease, goes_on, query, retry, stop


@pytest.fixture(scope="module")
def person(own_site):
    return own_site.new_user()


@pytest.fixture
def doomed(own_site):
    other = own_site.another(AI_SHUTDOWN_GRACE="2")
    yield other
    other.close()


def kill(doomed, *turns):
    doomed.kill()
    for turn in turns:
        end_lease(doomed, turn)


def test_a_survivor_asks_a_cut_round_again_repeats_a_read_and_never_a_write(
    person, doomed, provider, tmp_path
):
    there, file, seen = person.at(doomed), tmp_path / "lines", tmp_path / "seen"
    write = calls("append_line", path=str(file), seconds=20)
    talk = provider.script(calls("list_flows"), says("So ", "far", then_wait=90), says("Anew."))
    script = provider.script(write, write, says("I cannot tell."))
    read = provider.script(calls("slow_first_read", path=str(seen)), says("Read."))
    talking, writing, reading = (there.start(each.prompt) for each in (talk, script, read))
    asking = there.start(provider.script(calls("append_if_approved", path=f"{file}2"), says("Yes.")).prompt)
    approval = there.events(asking, to="approval")[-1]
    until(lambda: person.turn(talking)["text"] == "So far" and file.exists() and seen.exists(), 20)
    kill(doomed, talking, writing, reading)

    ahead_of_the_record = person.events(talking, after=500, skips=True)
    assert types(ahead_of_the_record) == ["message", "resumed", "delta", "message", "done"]
    assert (ahead_of_the_record[0]["content"], person.turn(talking)["text"]) == ("So far", "Anew.")
    assert talk.requests[2]["messages"] == talk.requests[1]["messages"]
    assert goes_on(person, provider, talking)

    assert text(person.events(writing, skips=True)) == "I cannot tell."
    outcomes = f"[row.outcome for row in AuditRecord.objects.filter(turn_id={writing['id']!r})]"
    assert query(doomed, outcomes) == ["unknown", "unknown"]
    assert ["unknown" in result["error"] for result in script.tool_results] == [True, True]
    assert file.read_text() == "written\n"

    assert text(person.events(reading, skips=True)) == "Read."
    assert read.tool_results == [{"attempt": "second"}]

    decide(person, asking, approval)
    assert text(person.events(asking)) == "Yes."


def test_a_survivor_keeps_the_fallback_the_schema_and_the_one_chance_to_mend(
    own_site, person, doomed, provider
):
    with ScriptedProvider(default=refuses(429, "Tomorrow", {"Retry-After": "86400"})) as busy:
        fields = f"name='busy', model='busy', api_base={busy.url!r}, fallback=Provider.objects.get(model='m')"
        change(own_site, f"Provider.objects.create({fields})")
        scripts = [
            provider.script(says("No JSON"), says("[", then_wait=90), says(last)) for last in ("[1]", "No")
        ]
        fields = {"model": "busy", "output_schema": {"type": "array"}}
        turns = [person.at(doomed).start(script.prompt, **fields) for script in scripts]
        until(lambda: all(len(script.requests) == 2 for script in scripts), 20, "the second rounds")
        refusals = [busy.script(says("Wrong model."), prompt=script.prompt) for script in scripts]
        kill(doomed, *turns)
        ends = [person.events(turn, skips=True)[-1]["status"] for turn in turns]
        change(own_site, "Provider.objects.filter(name='busy').delete()")
    assert (ends, person.turn(turns[0])["output"]) == (["completed", "failed"], [1])
    assert [len(script.requests) for script in scripts + refusals] == [3, 3, 0, 0]


def test_a_turn_is_given_up_after_three_workers_or_an_hour_and_a_stop_outlives_a_kill(
    person, doomed, provider
):
    scripts = [provider.script(says("Half", then_wait=90), says("Whole.")) for _ in range(4)]
    second, third, old, stopped = turns = [person.at(doomed).start(script.prompt) for script in scripts]
    until(lambda: all(person.turn(turn)["text"] for turn in turns), 20, "the record")
    doomed.kill()
    stop(person, stopped)
    past = [
        (second, "workers_lost=1"),
        (third, "workers_lost=2"),
        (old, "renewed=timezone.now() - timedelta(hours=2)"),
    ]
    for turn, fields in past:
        change(doomed, f"Turn.objects.filter(pk={turn['id']!r}).update({fields})")
    kill(doomed, second, third, stopped)
    ends = [person.events(turn, skips=True) for turn in turns]
    assert [events[-1]["status"] for events in ends] == ["completed", "failed", "failed", "stopped"]
    assert "3 times" in ends[1][-2]["detail"] and "an hour" in ends[2][-2]["detail"]
    assert text(person.events(retry(person, third))) == "Whole."


def test_a_lone_process_finishes_its_own_turns_and_queue_after_a_restart(tmp_path, provider, provider_env):
    with Server(tmp_path, **provider_env, AI_SHUTDOWN_GRACE="0.1") as site:
        person = site.new_user()
        turn = person.start(provider.script(says("Half", then_wait=90), says("Whole.")).prompt)
        queued = person.start(provider.script(says("Next.")).prompt, turn["thread"], queue=True)
        person.events(turn, to="delta")
        assert site.stop() == 0
        change(site, "Provider.objects.update(enabled=False)")  # As the embedded model is while it starts.
        site.start()
        time.sleep(1)
        change(site, "Provider.objects.update(enabled=True)")
        assert (text(person.events(queued)), person.turn(turn)["text"]) == ("Next.", "Whole.")
        assert query(site, f"Turn.objects.get(pk={turn['id']!r}).workers_lost") == 0


def test_a_hand_over_in_mid_reasoning_uses_no_number_twice(person, doomed, provider):
    script = provider.script(says(reasoning=["Hm. "] * 30, then_wait=90), says("Whole."))
    turn = person.at(doomed).start(script.prompt)
    person.at(doomed).events(turn, after=30, to="reasoning")
    doomed.process.send_signal(signal.SIGINT)
    assert types(person.events(turn, after=31)) == ["resumed", "delta", "message", "done"]


def test_a_write_of_a_broken_round_is_not_called_done_once_it_is_overtaken(
    person, doomed, provider, tmp_path
):
    first, slow, later = (
        ("append_line", {"path": str(tmp_path / name)}) for name in ("first", "slow", "later")
    )
    slow[1]["seconds"] = 20
    rounds = [calls_together(*each) for each in ([first, slow], [first], [later], [first])]
    turn = person.at(doomed).start(provider.script(*rounds, says("So.")).prompt)
    until((tmp_path / "slow").exists)
    kill(doomed, turn)
    results = of("tool_result", person.events(turn, skips=True))
    assert [result["ok"] for result in results] == [True, False, True, True, False]
    assert (tmp_path / "first").read_text() == "written\n"


def test_a_process_refuses_no_send_until_its_health_check_has_failed(person, doomed, provider):
    there, health = person.at(doomed), doomed.visitor()
    script, turns = provider.script(says("Fine.")), []

    def send_as_a_balancer_would():
        while health.get("/healthz").status_code == 200:
            turns.append(there.start(script.prompt))

    with ThreadPoolExecutor(2) as pool:
        senders = [pool.submit(send_as_a_balancer_would) for _ in range(2)]
        until(lambda: len(turns) > 4)
        assert doomed.stop() == 0
    assert [sender.exception() for sender in senders] == [None, None]
    assert {person.events(turn)[-1]["status"] for turn in turns} == {"completed"}


@pytest.mark.skipif(not hasattr(signal, "SIGSTOP"), reason="Processes cannot be paused here.")
def test_a_paused_process_cannot_write_to_a_turn_that_was_taken_over(own_site, person, doomed, provider):
    go_on = threading.Event()
    script = provider.script(says("Before.", go_on, " After."), says("Anew."))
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
        finished = person.events(turn, skips=True)
        go_on.set()
        doomed.process.send_signal(signal.SIGCONT)
        while (frame := socket.frame())["events"][-1]["type"] != "done":
            pass
    assert frame["events"][-1]["status"] == "completed"
    until(lambda: "was taken over" in doomed.output(), 10, "the paused process to notice")
    assert person.events(turn, skips=True) == finished
    assert person.turn(turn)["text"] == "Anew."
