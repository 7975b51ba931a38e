"""Slow tools: timeouts, other users, and what is left afterwards."""

import asyncio

import pytest
from django.db import connections
from django.db.backends.signals import connection_created
from django.utils import translation

from ai.tools import Operation, running, threads
from tests.support import until
from tests.tools.conftest import tool_threads


async def entered(notes, count):
    async with asyncio.timeout(30):
        while len(notes.SEEN) < count:  # noqa: ASYNC110
            await asyncio.sleep(0.01)


def test_slow_tools_stall_no_other_call(offer, model, notes):
    offer("slow_read", "get_note")

    async def scene():
        slow = [asyncio.create_task(running.call(model.caller, "slow_read", {})) for _ in range(6)]
        await entered(notes, len(slow))
        assert (await running.call(model.caller, "get_note", {"name": "plan"})).ok
        assert not any(task.done() for task in slow)
        notes.GATE.set()
        return await asyncio.gather(*slow)

    assert {result.content for result in asyncio.run(scene())} == {'{"opened":true}'}


def test_a_write_that_times_out_has_an_unknown_outcome_and_a_read_has_just_failed(offer, model, settings):
    settings.AI_TOOL_TIMEOUT = 0.5
    offer("slow_read", "slow_write")
    read, write = model.call("slow_read"), model.call("slow_write")
    assert (read.error, read.state) == ("The site did not answer within 0.5 seconds.", "failed")
    assert write.state == "unknown"


def test_a_call_that_timed_out_before_its_write_never_makes_it(offer, model, notes, settings):
    settings.AI_TOOL_TIMEOUT = 0.1
    offer(Operation("delete_note", before=lambda call: notes.GATE.wait(30)))
    result = model.call("delete_note", name="plan")
    notes.GATE.set()
    until(lambda: not tool_threads())
    assert (result.state, "plan" in notes.NOTES) == ("failed", True)


def test_a_stuck_tool_collects_no_threads_without_end_and_blocks_no_other(
    offer, model, notes, settings, monkeypatch
):
    monkeypatch.setattr(threads, "MAX_AT_ONCE", 3)
    offer(Operation("get_note", before=lambda call: notes.GATE.wait(30)), "who_am_i")

    async def scene():
        settings.AI_TOOL_TIMEOUT = 0.1
        for _ in range(5):
            assert "did not answer" in (await running.call(model.caller, "get_note", {"name": "plan"})).error
        assert len(tool_threads()) == 3
        settings.AI_TOOL_TIMEOUT = 60
        assert (await running.call(model.caller, "who_am_i", {})).ok
        notes.GATE.set()
        assert (await running.call(model.caller, "get_note", {"name": "plan"})).ok

    asyncio.run(scene())


@pytest.mark.parametrize("max_age", [0, None])
def test_a_call_opens_one_connection_and_leaves_no_connection_or_thread(offer, model, monkeypatch, max_age):
    monkeypatch.setitem(connections.settings["default"], "CONN_MAX_AGE", max_age)
    offer("who_am_i", "count_users", "odd_answer")
    opened = []

    def note(connection, **kwargs):
        opened.append(connection)

    connection_created.connect(note)
    model.read("who_am_i")
    model.read("count_users")
    model.call("odd_answer", kind="crash")
    connection_created.disconnect(note)
    until(lambda: not tool_threads())
    assert len(opened) == 3
    assert [each for each in opened if each.connection is not None] == []


def test_async_views_run_on_the_servers_loop_and_no_state_leaks_back(offer, model, notes):
    offer("count_users", "who_am_i")

    async def scene():
        language = translation.get_language()
        assert (await running.call(model.caller, "count_users", {})).ok
        assert (await running.call(model.caller, "who_am_i", {})).ok
        assert (notes.SEEN[0], translation.get_language()) == (asyncio.get_running_loop(), language)

    asyncio.run(scene())


def test_a_slow_credentials_hook_stalls_no_other_call(offer, model, notes):
    def credentials(user):
        notes.SEEN.append(user)
        notes.GATE.wait(60)
        return {}

    offer("count_users", credentials=credentials)

    async def scene():
        calls = asyncio.gather(*(running.call(model.caller, "count_users", {}) for _ in range(2)))
        await entered(notes, 2)
        notes.GATE.set()
        return await calls

    assert [result.ok for result in asyncio.run(scene())] == [True, True]
