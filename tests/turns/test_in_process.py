"""The service itself, with the provider's stream replaced."""

import asyncio
import json
import re
import traceback

import pytest
from django.contrib.sessions.models import Session
from django.db import OperationalError, connection, transaction
from django.db.backends.utils import CursorWrapper
from django.test import Client

from ai import signals
from ai.core.errors import AllowanceSpent
from ai.core.events import Position
from ai.core.parts import CallPart, TextPart, from_stored
from ai.engine import claims, service, worker
from ai.engine.admission import Question
from ai.engine.prompt import building
from ai.models import Allowance, DailyFailure, EventBatch, Message, Provider, Thread, db
from ai.models.event_batch import read_after
from ai.providers import exchange
from ai.providers.interface import Reply

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def thread(django_user_model):
    Provider.objects.create(name="Unused", api_base="http://127.0.0.1:9/v1", model="m")
    yield Thread.objects.create(owner=django_user_model.objects.create_user("someone"))
    db.close_connections()


@pytest.fixture(autouse=True)
async def _worker(thread, monkeypatch):
    async def stream(endpoint, prompt, **options):
        if prompt.messages[-1].role == "user":
            yield Reply([CallPart("list_flows", "{}")])
        else:
            yield [TextPart("Counted ")]
            yield [TextPart("them.")]
            yield Reply([TextPart("Counted them.")])

    monkeypatch.setattr(exchange, "stream", stream)
    worker.start()
    yield
    await worker.shutdown(0)


async def answer(thread):
    started = await service.start(thread.owner, thread.pk, Question(message="How many?"))
    return await service.wait(started.turn.pk)


async def recorded_types(thread):
    found, _ = await db.read(read_after, [Position(thread.pk, 1, 0)])
    numbered = {n: event for each in found for n, event in enumerate(each.batch.events, each.batch.seq)}
    assert list(numbered) == list(range(1, len(numbered) + 1))
    return [json.loads(event)["type"] for event in numbered.values()]


async def test_one_tool_round_and_two_pieces_are_seven_events(thread):
    assert (await answer(thread)).text == "Counted them."
    expected = ["start", "tool_call", "tool_result", "delta", "delta", "message", "done"]
    assert await recorded_types(thread) == expected


async def test_the_host_hears_of_each_call_and_of_the_end(thread):
    heard, loop = asyncio.Queue(), asyncio.get_running_loop()

    def receiver(signal, **named):
        loop.call_soon_threadsafe(heard.put_nowait, (signal, named))
        raise RuntimeError("A broken receiver spoils nothing.")

    signals.tool_called.connect(receiver)
    signals.turn_ended.connect(receiver)
    turn = await answer(thread)
    (first, call), (second, end) = [await asyncio.wait_for(heard.get(), 10) for _ in range(2)]
    assert (first, call["name"], call["outcome"]) == (signals.tool_called, "list_flows", "ok")
    assert (second, end["turn_id"], end["status"]) == (signals.turn_ended, turn.pk, "completed")


async def test_a_commit_whose_answer_is_lost_is_not_made_twice(thread, monkeypatch):
    write, lost = db.write, set()

    async def lose_first_answer(work, *args, **kwargs):
        result = await write(work, *args, **kwargs)
        if work.__name__ == "attempt" and work not in lost:
            lost.add(work)
            raise OperationalError("The connection broke after COMMIT.")
        return result

    monkeypatch.setattr(db, "write", lose_first_answer)
    assert (await answer(thread)).status == "completed"
    assert len(lost) == 3
    assert await db.read(Message.objects.exclude(role=Message.Role.NOTE).count) == 4
    assert await db.read(Message.objects.filter(role=Message.Role.NOTE).count) == 1
    assert await db.read(EventBatch.objects.filter(pieces=False).count) == 4


async def test_an_ended_turn_leaves_nothing_in_memory(thread):
    await answer(thread)
    assert (worker.current().runs, worker.current().hub.threads) == ({}, [])


async def test_a_turn_takes_the_same_few_queries_however_long_its_thread(thread, monkeypatch):
    async def stream(*arguments, **options):
        yield Reply([TextPart("So.")])

    def counting(cursor, sql, *arguments):
        # Not the process's chores, which serve all turns together.
        callers = {frame.f_code.co_qualname for frame, _ in traceback.walk_stack(None)}
        counts[-1] += bool(callers & {"start", "fetch.<locals>.load", "_load", "Run.commit.<locals>.attempt"})
        return execute(cursor, sql, *arguments)

    counts, execute = [0], CursorWrapper._execute
    monkeypatch.setattr(exchange, "stream", stream)
    monkeypatch.setattr(CursorWrapper, "_execute", counting)
    for _ in range(30):
        await answer(thread)
        counts.append(0)
    assert set(counts[1:-1]) == {23}  # 11 to start, 5 for the request, 2 for the briefing, 5 to end.


async def test_a_runs_reads_share_a_session_until_a_call_fails_or_the_run_ends(thread, monkeypatch):
    reads = [("list_flows", {}), ("read_guide", {"tool": "save_flow"}), ("get_flow", {"name": "none"})]
    reads += [("list_flows", {"_from_row": 2})]
    sessions = []

    async def stream(*arguments, **options):
        sessions.append(await db.read(list, Session.objects.values_list("pk", flat=True)))
        name, given = reads.pop(0) if reads else ("", {})
        yield Reply([CallPart(name, json.dumps(given)) if name else TextPart("Read.")])

    monkeypatch.setattr(exchange, "stream", stream)
    await answer(thread)
    before, first, second, after_failure, last = sessions
    assert before == after_failure == [] and len(first) == len(last) == 1 and first == second != last
    async with asyncio.timeout(5):  # Half the time after which an idle thread would end anyway.
        while await db.read(Session.objects.exists):  # noqa: ASYNC110
            await asyncio.sleep(0.02)


async def test_each_round_takes_the_same_few_queries_and_reads_only_new_messages(thread, monkeypatch):
    async def stream(*arguments, **options):
        counts.append(0)
        yield Reply(
            [
                CallPart("list_flows", json.dumps({"_from_row": len(counts)}))
                if len(counts) < 8
                else TextPart("So.")
            ]
        )

    def counting(cursor, sql, *arguments):
        callers = {frame.f_code.co_qualname for frame, _ in traceback.walk_stack(None)}
        counts[-1] += bool(callers & {"_load", "Run.commit.<locals>.attempt", "unsettled", "answer_to"})
        return execute(cursor, sql, *arguments)

    counts, decoded, execute = [0], [], CursorWrapper._execute
    monkeypatch.setattr(exchange, "stream", stream)
    monkeypatch.setattr(CursorWrapper, "_execute", counting)
    monkeypatch.setattr(building, "from_stored", lambda stored: decoded.append(stored) or from_stored(stored))
    await answer(thread)
    assert set(counts[2:-1]) == {18}
    assert len(decoded) == await db.read(Message.objects.count) - 1  # All but the answer, each once.


def whole_table_reads(statements):
    """By the planner's word, since a test has too few rows to feel it."""
    sqlite = connection.vendor == "sqlite"
    growing = r"ai_(thread|turn|message|eventbatch|call|auditrecord)"
    # These indexes hold only the turns that have not ended, and the threads that search has yet to read.
    scan = (
        rf"SCAN ({growing}|[A-Z]\d+)\b(?!.*(ai_turn_open|ai_thread_not_indexed))"
        if sqlite
        else rf"Seq Scan on {growing}\b"
    )
    found = set()
    with transaction.atomic(), connection.cursor() as cursor:
        if not sqlite:
            cursor.execute("SET LOCAL enable_seqscan = off")
        for sql, parameters in statements.items():
            cursor.execute(f"EXPLAIN {'QUERY PLAN' if sqlite else ''} {sql}", parameters)
            found |= {(row[-1], sql) for row in cursor.fetchall() if re.search(scan, row[-1])}
    return found


async def test_no_turn_page_or_chore_reads_a_whole_table(thread, monkeypatch):
    async def slowly(*arguments, **options):
        async for piece in at_once(*arguments, **options):
            yield piece
            await asyncio.sleep(0.3)  # So that the recorder has work.

    def noting(cursor, sql, parameters, *rest):
        if sql.startswith(("SELECT", "UPDATE", "DELETE")):
            statements[sql] = parameters
        return execute(cursor, sql, parameters, *rest)

    def browse(turn):
        browser, api = Client(), "/api/v1/ai"
        browser.force_login(thread.owner)
        here = f"{api}/threads/{thread.pk}"
        paths = [f"/?thread={thread.pk}", f"{api}/threads?q=zebra", here, f"{here}/turns"]
        paths.append(f"{api}/turns/{turn.pk}")
        assert [browser.get(path).status_code for path in paths] == [200] * len(paths)
        assert browser.delete(here).status_code in (200, 204)
        connection.close()

    statements, execute, at_once = {}, CursorWrapper._execute, exchange.stream
    monkeypatch.setattr(exchange, "stream", slowly)
    monkeypatch.setattr(CursorWrapper, "_execute", noting)
    await answer(thread)
    turn = await answer(thread)
    await recorded_types(thread)
    await db.read(claims.overdue, None)
    await asyncio.to_thread(browse, turn)
    await worker.shutdown(0)
    assert len(statements) > 30
    assert await db.read(whole_table_reads, statements) == set()


async def test_each_question_refused_for_a_spent_allowance_counts_as_a_failure(thread):
    await Allowance.objects.acreate(daily_tokens=0)
    for queue in (False, True):
        with pytest.raises(AllowanceSpent):
            await service.start(thread.owner, thread.pk, Question(message="More?", queue=queue))
    counted = [(row.cause, row.model, row.turns) async for row in DailyFailure.objects.all()]
    assert counted == [("allowance", "m", 2)]
