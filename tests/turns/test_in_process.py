"""The service itself, with `stream_completion` replaced."""

import asyncio
import json
import traceback

import pytest
from django.db import OperationalError
from django.db.backends.utils import CursorWrapper

from ai import client, db, signals, turns
from ai.models import EventBatch, Message, Provider, Thread
from ai.record.batches import Position, read_after
from ai.turns import runtime

pytestmark = pytest.mark.django_db(transaction=True)
CALL = {"id": "c1", "type": "function", "function": {"name": "list_flows", "arguments": "{}"}}


@pytest.fixture
def thread(django_user_model):
    Provider.objects.create(name="Unused", api_base="http://127.0.0.1:9/v1", model="m")
    yield Thread.objects.create(owner=django_user_model.objects.create_user("someone"))
    db.close_connections()


@pytest.fixture(autouse=True)
async def _runtime(thread, monkeypatch):
    async def stream_completion(**kwargs):
        if kwargs["messages"][-1]["role"] == "user":
            yield {"role": "assistant", "content": None, "tool_calls": [CALL]}
        else:
            yield "Counted "
            yield "them."
            yield {"role": "assistant", "content": "Counted them."}

    monkeypatch.setattr(client, "stream_completion", stream_completion)
    yield
    await turns.shutdown(0)


async def answer(thread):
    return await turns.wait((await turns.start(thread.owner, thread.pk, turns.Question("How many?"))).pk)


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
    assert len(lost) == 4
    assert await db.read(Message.objects.count) == 4
    assert await db.read(EventBatch.objects.filter(pieces=False).count) == 4


async def test_an_ended_turn_leaves_nothing_in_memory(thread):
    await answer(thread)
    assert (runtime.current().runs, runtime.current().hub.threads) == ({}, [])


async def test_a_turn_takes_the_same_few_queries_however_long_its_thread(thread, monkeypatch):
    async def stream_completion(**kwargs):
        yield {"role": "assistant", "content": "So."}

    def counting(cursor, sql, *arguments):
        # Not the process's chores, which serve all turns together.
        callers = {frame.f_code.co_qualname for frame, _ in traceback.walk_stack(None)}
        counts[-1] += bool(callers & {"start", "load", "Journal.commit.<locals>.attempt"})
        return execute(cursor, sql, *arguments)

    counts, execute = [0], CursorWrapper._execute
    monkeypatch.setattr(client, "stream_completion", stream_completion)
    monkeypatch.setattr(CursorWrapper, "_execute", counting)
    for _ in range(30):
        await answer(thread)
        counts.append(0)
    assert set(counts[1:-1]) == {20}  # 11 to start, 4 to prepare the request, 5 to end.
