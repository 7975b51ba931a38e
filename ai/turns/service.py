"""The commands on turns, as the doors call them."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ai import db
from ai.core.errors import NotFound, Unavailable
from ai.core.events import TurnStatus
from ai.identity import User
from ai.models import Turn
from ai.turns import admission, commands, runtime
from ai.turns.admission import Question, Started, Unattended

_STOP_PATIENCE = 1.5  # Seconds. Most turns have ended by then, so the thread takes the next message.
_POLL = 0.2


async def start(user: User, thread_id: str, question: Question, unattended: Unattended | None = None) -> Turn:
    return (await start_to_watch(user, thread_id, question, unattended)).turn


async def start_to_watch(
    user: User, thread_id: str, question: Question, unattended: Unattended | None = None
) -> Started:
    """Also gives the turn's first batch, which saves its watcher a read."""
    if question.output_schema is None:
        admission.check(question)
    else:
        await asyncio.to_thread(admission.check, question)
    return await _admit(admission.start, user, thread_id, question, unattended=unattended)


async def retry(
    user: User,
    turn_id: str,
    unattended: Unattended | None = None,
    *,
    key: str | None = None,
    model: str | None = None,
) -> Turn:
    return (await _admit(admission.retry, user, turn_id, key, model, unattended=unattended)).turn


async def _admit(work: Callable[..., Started], *args: Any, unattended: Unattended | None) -> Started:
    here = _accepting()

    async def admit() -> Started:
        started = await db.write(work, here.id, *args, unattended)
        if started.batch:
            here.publish(started.batch)
            here.launch(started.turn, started.admitted, unattended.pace if unattended else None)
        return started

    try:
        return await here.detached(admit())
    except admission.StillStopping as busy:  # A message sent right after Stop should get in.
        await _ended_soon(busy.turn_id)
        return await here.detached(admit())


async def decide(user: User, turn_id: str, call_id: str, approve: bool) -> Turn:
    here = _accepting()

    async def decide_and_go_on() -> Turn:
        turn, claimed = await db.write(commands.decide, here.id, user, turn_id, call_id, approve)
        if claimed:
            here.launch(turn)
        return turn

    return await here.detached(decide_and_go_on())


async def stop(user: User, turn_id: str) -> Turn:
    """Also waits a moment for the turn to end."""
    turn = await request_stop(user, turn_id)
    return (turn.is_open and await _ended_soon(turn_id)) or turn


async def request_stop(user: User, turn_id: str) -> Turn:
    here = runtime.current()
    # At once, where the turn runs here: the database may be slow, and the provider's meter is running.
    if (running := here.runs.get(turn_id)) and running.run.journal.turn.user_id == user.pk:
        running.run.interrupt("stop")

    async def note_stop() -> Turn:
        step = await db.write(commands.stop, user, turn_id)
        here.committed(step)
        return step.turn

    return await here.detached(note_stop())


async def _ended_soon(turn_id: str) -> Turn | None:
    with suppress(TimeoutError):
        return await asyncio.wait_for(wait(turn_id), _STOP_PATIENCE)
    return None


def streaming_text(turn_id: str) -> str:
    """The answer so far where it is being written here, and so is ahead of the record."""
    running = runtime.current().runs.get(turn_id)
    return running.run.answer.content if running and running.run.answer else ""


async def wait(turn_id: str, on_waiting: Callable[[Turn], None] | None = None) -> Turn:
    """The turn once it has ended, wherever it runs. `on_waiting` hears of each wait for a decision."""
    here, told = runtime.current(), 0
    while True:
        if running := here.runs.get(turn_id):
            await asyncio.wait([running.task])
            if not running.run.journal.turn.is_open:
                return running.run.journal.turn
        turn = await db.until_done(lambda: db.read(Turn.objects.filter(pk=turn_id).first))
        if turn is None:
            raise NotFound("The turn's thread was deleted.")
        if not turn.is_open:
            return turn
        if on_waiting and turn.status == TurnStatus.waiting and turn.seq > told:
            told = turn.seq
            on_waiting(turn)
        await asyncio.sleep(_POLL)


async def delete_thread(user: User, thread_id: str) -> None:
    """Stops the open turn first, so that its watchers see it end and the provider is let go."""
    open_turns = Turn.objects.filter(thread_id=thread_id, user_id=user.pk, ended=None)
    if turn := await db.read(open_turns.first):
        await stop(user, turn.pk)
    await db.write(commands.delete_thread, user, thread_id)
    runtime.current().hub.thread_is_gone(thread_id)


def _accepting() -> runtime.Runtime:
    here = runtime.current()
    if here.closing:
        raise Unavailable("The server is restarting. Try again in a moment.")
    return here
