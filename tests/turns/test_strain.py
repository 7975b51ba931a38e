"""What one user, one tool or one provider does must not stop the site for the others."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from ai.testing import calls, says
from tests.support import Server, needs, of, text, until
from tests.support.services import PgBouncer
from tests.turns.conftest import SLOW_TOOLS
from tests.turns.helpers import change, decide, query, stop


@pytest.fixture(scope="module")
def tight(tmp_path_factory, provider_env):
    limits = {"AI_MAX_TURNS_PER_USER": "2", "AI_MAX_STREAMS_PER_USER": "3", "AI_ROUND_TIMEOUT": "3"}
    with Server(tmp_path_factory.mktemp("tight"), **provider_env, **SLOW_TOOLS, **limits) as server:
        yield server


def test_a_provider_that_never_ends_meets_the_rounds_deadline(tight, provider):
    script = provider.script(says(*["on "] * 600, gap=0.1))
    events = tight.new_user().ask(script.prompt)
    assert "3 seconds" in of("error", events)[0]["detail"] and script.hung_up.wait(10)


def test_turns_that_are_approved_at_once_take_their_turn(tight, provider, tmp_path):
    person, go_on, waiting = tight.new_user(), threading.Event(), []
    write = calls("append_if_approved", path=str(tmp_path / "lines"))
    scripts = [provider.script(write, says("Done.", go_on)) for _ in range(4)]
    for script in scripts:
        turn = person.start(script.prompt)
        waiting.append((turn, person.events(turn, to="approval")[-1]))
    assert [decide(person, *each).status_code for each in waiting] == [200] * 4
    runs = f"Turn.objects.filter(user__username={person.name!r}).exclude(runner='').count()"
    assert query(tight, runs) == 2
    go_on.set()
    assert [person.events(turn)[-1]["status"] for turn, _ in waiting] == ["completed"] * 4


def test_a_user_has_only_so_many_event_streams(tight, provider, tmp_path):
    person = tight.new_user()
    turn = person.start(provider.script(calls("append_if_approved", path=str(tmp_path / "lines"))).prompt)

    def open_one(stack):
        return stack.enter_context(person.stream("GET", f"/ai/turns/{turn['id']}/events")).status_code

    with contextlib.ExitStack() as stack:
        assert [open_one(stack) for _ in range(4)] == [200, 200, 200, 429]
        assert text(tight.new_user().ask(provider.script(says("Mine works.")).prompt)) == "Mine works."
    with contextlib.ExitStack() as stack:
        until(lambda: open_one(stack) == 200, 15, "a place to come free")


def test_a_frame_that_is_too_large_is_refused_in_words_and_the_socket_stays(viewer, provider):
    with viewer.socket() as socket:
        socket.say("send", thread=viewer.thread(), message="x" * 2**21)
        assert "1 MiB" in str(socket.frame()["error"])
        socket.say("send", thread=viewer.thread(), message=provider.script(says("Still open.")).prompt)
        assert text(socket.events()) == "Still open."


def test_unique_items_are_checked_in_an_answer_of_any_length(viewer, provider):
    rows = str([{"n": n} for n in range(8000)]).replace("'", '"')
    schema = {"type": "array", "uniqueItems": True}
    for answer, status in [
        (rows, "completed"),
        ("[1, true]", "completed"),
        ('[{"a": [1]}, {"a": [1.0]}]', "failed"),
    ]:
        assert viewer.ask(provider.script(says(answer)).prompt, output_schema=schema)[-1]["status"] == status


@pytest.mark.parametrize(
    "leave",
    [
        "user.delete()",
        "user.is_active = False; user.save()",
        "User.objects.filter(pk=user.pk).update(is_active=False)",
    ],
    ids=["deleted", "deactivated", "deactivated-with-no-signal"],
)
def test_a_user_who_leaves_in_mid_answer_stays_gone(server, provider, leave):
    person = server.new_user()
    talk, never = provider.script(says(*["on "] * 3000, gap=0.01)), provider.script(says("Never."))
    turn = person.start(talk.prompt)
    person.start(never.prompt, turn["thread"], queue=True)
    person.events(turn, to="delta")
    change(server, f"user = User.objects.get(username={person.name!r})\n{leave}")
    assert talk.hung_up.wait(15)
    until(lambda: not query(server, f"Turn.objects.filter(thread={turn['thread']!r}, ended=None).count()"))
    change(server, f"User.objects.filter(username={person.name!r}).update(is_active=True)")
    assert (person.get("/ai/threads").status_code, never.requests) == (401, [])


@pytest.mark.parametrize(
    "pool",
    [{"DATABASE_POOL_SIZE": "8"}, {"DJANGO_SETTINGS_MODULE": "tests.turns.default_pool_settings"}],
    ids=["the-sites-pool", "djangos-default-pool"],
)
def test_slow_tools_leave_connections_for_pages_and_turns(tmp_path, provider, provider_env, pool):
    with Server(tmp_path, DATABASE_URL=needs("postgres"), **provider_env, **SLOW_TOOLS, **pool) as site:
        person, gate = site.new_user(), tmp_path / "gate"
        script = [calls("hold_connection", until=str(gate)), says("Held.")]
        turns = [person.start(provider.script(*script).prompt) for _ in range(10)]
        for turn in turns:
            person.events(turn, to="tool_call")
        with ThreadPoolExecutor(6) as threads:
            assert {page.status_code for page in threads.map(person.get, ["/flows"] * 12)} == {200}
        assert text(person.ask(provider.script(says("Meanwhile.")).prompt)) == "Meanwhile."
        gate.touch()
        assert [of("tool_result", person.events(turn))[0]["ok"] for turn in turns] == [True] * 10


def test_the_site_works_through_pgbouncer_in_transaction_mode(tmp_path, provider, provider_env):
    direct = Server(tmp_path, DATABASE_URL=needs("postgres"), **provider_env)
    with (
        contextlib.closing(direct),
        PgBouncer(direct.env["DATABASE_URL"]) as bouncer,
        direct.another(DATABASE_URL=bouncer.url) as site,
        ThreadPoolExecutor(8) as threads,
    ):
        person = site.new_user(editor=True).at(site)
        prompts = [provider.script(calls("list_flows"), says("Listed.")).prompt for _ in range(16)]
        assert {text(events) for events in threads.map(person.ask, prompts)} == {"Listed."}
        turn = person.start(provider.script(says("On", then_wait=60)).prompt)
        assert stop(person, turn)["status"] == "stopped"
        assert "Traceback" not in site.output()
