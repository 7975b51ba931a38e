"""The database or Redis goes away for a while."""

import contextlib
import sqlite3
import threading
import time

import pytest

from ai.testing import says
from tests.support import Server, needs, text, types, until
from tests.turns.helpers import goes_on, query, stop
from tests.turns.relay import Relay


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, provider_env):
    """A process with a sound line to PostgreSQL and Redis, and one whose lines can be cut."""
    env = {"DATABASE_URL": needs("postgres"), "REDIS_URL": needs("redis"), **provider_env}
    with (
        Server(tmp_path_factory.mktemp("cluster"), **env) as sound,
        Relay(sound.env["DATABASE_URL"]) as database,
        Relay(env["REDIS_URL"]) as redis,
    ):
        yield sound.new_user(), sound.another(DATABASE_URL=database.url, REDIS_URL=redis.url), database, redis


def answer_through(outage, person, provider):
    """Pieces keep coming during the outage, and the rest follows once it is over."""
    go_on = threading.Event()
    script = provider.script(says("Before, ", go_on, "during."))
    with person.socket() as socket:
        socket.say("send", thread=person.thread(), message=script.prompt)
        events = socket.events(to="delta")
        with outage():
            go_on.set()
            events += socket.events(after=2, to="delta")
            with pytest.raises(TimeoutError):  # Nothing but pieces is sent before it is committed.
                socket.frame(timeout=2)
        events += socket.events(after=3)
    turn = {"id": events[0]["turn"], "thread": events[0]["thread"]}
    assert (text(events), events[-1]["status"]) == ("Before, during.", "completed")
    until(lambda: person.get("/ai/status").status_code == 200, 30, "the pool to recover")
    assert person.events(turn) == events
    assert goes_on(person, provider, turn)


def test_a_locked_sqlite_file_stalls_no_stream(tmp_path, provider_env, provider):
    @contextlib.contextmanager
    def locked():
        (file,) = tmp_path.glob("*.sqlite3")
        with contextlib.closing(sqlite3.connect(file, timeout=30)) as holder:
            holder.execute("BEGIN IMMEDIATE")
            yield

    with Server(tmp_path, **provider_env, DATABASE_URL="") as server:
        answer_through(locked, server.new_user(), provider)


def test_a_turn_outlasts_postgresql(cluster, provider):
    person, server, database, _ = cluster

    @contextlib.contextmanager
    def away():
        database.cut()
        refused = person.at(server).post("/ai/threads", json={})
        assert (refused.status_code, refused.json()["code"]) == (503, "unavailable")
        yield
        database.restore()

    answer_through(away, person.at(server), provider)


def test_redis_carries_only_what_is_watched_elsewhere_and_may_go_away(cluster, provider):
    person, server, _, redis = cluster
    person.at(server).ask(provider.script(says(*["unwatched "] * 20, gap=0.02)).prompt)
    turn = person.at(server).start(provider.script(says(*["tick "] * 2000, gap=0.05)).prompt)
    with person.socket() as socket:
        socket.say("watch", thread=turn["thread"])
        until(lambda: b"tick" in redis.carried, 20, "pieces on the layer")
        redis.cut()
        seen, deadline = [], time.monotonic() + 2
        while time.monotonic() < deadline:
            seen += socket.events(after=len(seen), to="delta")
        assert b"unwatched" not in redis.carried
        redis.carried.clear()
        redis.restore()
        until(lambda: b"tick" in redis.carried, 30, "the layer to be used again")
        stop(person, turn)
        seen += socket.events(after=len(seen))
    assert seen == person.events(turn)


def test_a_watcher_on_another_process_is_sent_a_turns_start_without_asking(cluster, provider):
    person, server, _, redis = cluster
    thread = person.thread()
    with person.at(server).socket() as socket:
        socket.say("watch", thread=thread)
        until(lambda: query(server, f"Thread.objects.get(pk={thread!r}).watched_by"), 20, "its name")
        turn = person.start(provider.script(says("At once.")).prompt, thread)
        assert socket.events() == person.events(turn)
        until(lambda: b'"type":"start"' in redis.carried, 10, "the start on the layer")


def test_open_sockets_and_streams_hold_no_connection(cluster, provider):
    person, *_ = cluster
    turn = person.start(provider.script(says("Open", then_wait=60)).prompt)
    count = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
    connections = f"__import__('django').db.connection.cursor().execute({count!r}).fetchone()[0]"
    with contextlib.ExitStack() as stack:
        for _ in range(40):
            stack.enter_context(person.stream("GET", f"/ai/turns/{turn['id']}/events"))
            socket = stack.enter_context(person.socket())
            socket.say("watch", thread=turn["thread"])
            assert types(socket.events(to="delta")) == ["start", "delta"]
        assert query(person.server, connections) < 25
        stop(person, turn)
