"""What a door can do with turns: start, retry, steer, decide, correct, stop, undo, wait and watch."""

import asyncio
import time
from collections.abc import Callable, Collection, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from ai.core.errors import Invalid, NotFound, TooLarge, Unavailable
from ai.core.events import Position, TurnStatus
from ai.core.parts import text_of
from ai.core.text import to_json_bytes
from ai.engine import admission, deciding, direct, limits, pending, record, undoing, worker
from ai.engine.admission import Question, Started, Unattended
from ai.engine.record import TurnStep
from ai.engine.run import publish
from ai.models import Thread, Turn, WorkerLease, db, prepared
from ai.models.credentials import User
from ai.providers.interface import MAX_PART_BYTES
from ai.tools import cards, running
from ai.tools.context import Caller
from ai.tools.outcomes import Outcome
from ai.tools.tool import Tool

T = TypeVar("T")

_STOP_PATIENCE = 1.5  # Seconds. Most turns have stopped by then, so that the thread is free again.
_WORKER_PATIENCE = 3
_POLL = 0.2
NO_WORKER = (
    "No worker is running, so nothing would answer. Under WSGI, an administrator must keep "
    "`manage.py ai_worker` running beside the web server."
)


async def start(
    user: User, thread_id: str, question: Question, unattended: Unattended | None = None
) -> Started:
    """Returns as soon as the turn is admitted. The turn goes on whether or not anyone watches it."""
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
) -> Started:
    return await _admit(admission.retry, user, turn_id, key, model, unattended=unattended)


async def start_call(user: User, title: str, tool: Tool, arguments: dict[str, Any]) -> Started:
    """Starts a turn that only makes this call, in a thread with this title."""
    _check_size(arguments)
    return await _admit(direct.start, user, title, tool, arguments, unattended=None)


def _check_size(arguments: dict[str, Any]) -> None:
    if len(to_json_bytes(arguments)) > MAX_PART_BYTES:
        raise TooLarge(f"A call's arguments may take at most {MAX_PART_BYTES // 1024} KiB as JSON.")


async def _admit(work: Callable[..., Started], *args: Any, unattended: Unattended | None) -> Started:
    here = worker.current()
    if not (here.is_open or here.closing):  # A process that is closing leaves its turns to its successor.
        await _require_worker()

    async def admit() -> Started:
        try:
            started = await db.write(work, here.claim_id, *args, unattended)
        except limits.SpentFor as refusal:
            await db.write(record.count_failure, "allowance", refusal.model)
            raise
        here.tell_watchers(started)
        if started.batch and started.turn.runner:
            here.launch(started.turn, started.admitted)
        elif started.thread:
            here.wake()
        return started

    try:
        return await here.detached(admit())
    except admission.StillStopping as busy:  # A message sent right after Stop should get in.
        await _ended_soon(busy.turn_id)
        return await here.detached(admit())


async def _require_worker() -> None:
    """Waits a moment, since a worker that is being restarted is back within seconds."""
    give_up = time.monotonic() + _WORKER_PATIENCE
    while not await db.read(WorkerLease.objects.alive().exists):
        if time.monotonic() > give_up:
            raise Unavailable(NO_WORKER)
        await asyncio.sleep(_POLL)


async def steer(user: User, turn_id: str, message: str, key: str | None = None) -> Turn:
    """The model gets the words before its next round."""
    limits.check_sizes(message, key, None)
    turn, thread = await db.write(pending.steer, user, turn_id, message, key)
    worker.current().hub.pending_changed(thread.pk, thread.pending_version)
    return turn


async def decide(user: User, turn_id: str, verdict: deciding.Verdict) -> Turn:
    here = worker.current()

    async def decide_and_go_on() -> Turn:
        turn, claimed = await db.write(deciding.decide, here.claim_id, user, turn_id, verdict)
        if claimed:
            here.launch(turn)
        else:
            here.wake()
        return turn

    return await here.detached(decide_and_go_on())


async def correct(user: User, turn_id: str, call_id: str, arguments: dict[str, Any]) -> None:
    """Replaces a waiting call's arguments, if they give a preview."""
    _check_size(arguments)
    call = await db.read(deciding.find_waiting, user, turn_id, call_id)
    shown = await running.preview(Caller(user.pk, turn_id, call_id), call.name, arguments)
    if isinstance(shown, Outcome):
        raise Invalid(cards.for_people(shown.error.partition(" Mend that")[0]))
    await _amending(user, turn_id, db.write(deciding.correct, user, turn_id, call_id, arguments, shown))


async def stop(user: User, turn_id: str) -> Turn:
    """Also waits a moment for the turn to end. A queued turn is withdrawn."""
    turn = await request_stop(user, turn_id)
    return (turn.is_open and await _ended_soon(turn_id)) or turn


async def request_stop(user: User, turn_id: str) -> Turn:
    here = worker.current()
    # A turn that runs here is interrupted before the write, since the provider charges while we wait.
    if (run := here.runs.get(turn_id)) and run.turn.user_id == user.pk:
        run.interrupt("stop")

    async def note_stop() -> Turn:
        turn = await db.read(pending.find_turn, user, turn_id)
        if not turn.number and (thread := await db.write(pending.withdraw, user, turn.thread_id, turn_id)):
            here.hub.pending_changed(thread.pk, thread.pending_version)
            turn.status = TurnStatus.stopped.value
            return turn
        step = await db.write(_note_stop, user, turn_id)
        publish(step, here.hub)
        here.wake()  # The thread may have a queue.
        return step.turn

    return await here.detached(note_stop())


def _note_stop(user: User, turn_id: str) -> TurnStep:
    """A turn that has no worker ends here. Any other is ended by its worker."""
    step = TurnStep(Turn.objects.find(user, turn_id, lock=True))
    if step.turn.is_open and not step.turn.runner:
        record.stop(step)
    elif step.turn.is_open:
        step.change(stop_requested=True)
    step.save()
    return step


async def _ended_soon(turn_id: str) -> Turn | None:
    with suppress(TimeoutError):
        return await asyncio.wait_for(wait(turn_id), _STOP_PATIENCE)
    return None


def streaming_text(turn_id: str) -> str:
    """The answer so far, if the turn runs in this process. It is ahead of the record."""
    run = worker.current().runs.get(turn_id)
    return text_of(run.answer.parts) if run and run.answer else ""


async def wait(turn_id: str, on_waiting: Callable[[Turn], bool | None] | None = None) -> Turn:
    """The turn once it has ended, wherever it runs.

    `on_waiting` is called at each wait for approval, and can end this wait by returning True.
    """
    here = worker.current()
    mine = set() if here.only is None else here.only
    mine.add(turn_id)  # A command's worker may now claim it, should it have no other.
    try:
        return await _wait(here, turn_id, on_waiting)
    finally:
        mine.discard(turn_id)


async def _wait(here: worker.Worker, turn_id: str, on_waiting: Callable[[Turn], bool | None] | None) -> Turn:
    told = 0
    while True:
        if run := here.runs.get(turn_id):
            await asyncio.wait([run.task])
            if not run.turn.is_open:
                return run.turn
        turn = await db.until_done(lambda: db.read(Turn.objects.filter(pk=turn_id).first))
        if turn is None:
            raise NotFound("The turn's thread was deleted.")
        if not turn.is_open:
            return turn
        if on_waiting and turn.status == TurnStatus.waiting and turn.seq > told:
            told = turn.seq
            if on_waiting(turn):
                return turn
        await asyncio.sleep(_POLL)


async def delete_thread(user: User, thread_id: str) -> None:
    """Stops the open turn first, so that its watchers see it end and the provider is let go."""
    await db.write(pending.withdraw, user, thread_id)  # Or the stop would start the next turn.
    open_turns = Turn.objects.filter(thread_id=thread_id, user_id=user.pk, ended=None)
    if turn := await db.read(open_turns.first):
        await stop(user, turn.pk)
    await db.write(_delete, user, thread_id)
    worker.current().hub.thread_is_gone(thread_id)


def _delete(user: User, thread_id: str) -> None:
    thread = Thread.objects.find(user, thread_id, lock=True)
    # Lock a turn that has not ended yet, so that its worker cannot add rows to what is being deleted.
    for turn in prepared.select(Turn, thread=thread.pk, ended=None, lock=True):
        record.stop(TurnStep(turn))  # Settles its calls in the audit trail.
    thread.delete()


async def undo_call(user: User, turn_id: str, call_id: str) -> None:
    await _amending(user, turn_id, undoing.undo_call(user, turn_id, call_id))


async def undo_turn(user: User, turn_id: str, only: Collection[str] | None = None) -> undoing.Undone:
    return await _amending(user, turn_id, undoing.undo_turn(user, turn_id, only))


async def _amending(user: User, turn_id: str, work: Coroutine[Any, Any, T]) -> T:
    """Finishes the work even if the client leaves, and then tells the thread's watchers."""
    here = worker.current()

    async def work_and_tell() -> T:
        try:
            return await work
        finally:
            with suppress(NotFound, *db.OUTAGE):
                thread = await db.write(deciding.note_amended, user, turn_id)
                here.hub.pending_changed(thread.pk, thread.pending_version)

    return await here.detached(work_and_tell())


def position(user: User, thread_id: str, turn_id: str | None, after: int) -> Position:
    """Where a watcher begins. With no turn named, that is the start of the open turn or of the next one."""
    if turn_id is not None:
        turn = pending.find_turn(user, turn_id)
        if turn.thread_id != thread_id:
            raise NotFound("That turn is not in this thread.")
        if turn.number:  # A queued turn has none yet.
            return Position(thread_id, turn.number, after)
    thread = Thread.objects.find(user, thread_id)
    newest_is_open = prepared.count(Turn, thread=thread_id, number=thread.turn_count, ended=None)
    return Position(thread_id, thread.turn_count + (0 if newest_is_open else 1), 0)
