"""What a door can do with turns: start, retry, steer, decide, stop, undo, wait and watch."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from django.utils import timezone

from ai.core.errors import Conflict, NotFound, Unavailable
from ai.core.events import Position, TurnStatus
from ai.core.parts import text_of
from ai.engine import admission, claims, limits, pending, record, worker
from ai.engine.admission import Question, Started, Unattended
from ai.engine.record import TurnStep
from ai.engine.run import publish
from ai.models import Call, CallState, Thread, Turn, WorkerLease, db, prepared
from ai.models.credentials import User
from ai.tools import running
from ai.tools.context import Caller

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


async def _admit(work: Callable[..., Started], *args: Any, unattended: Unattended | None) -> Started:
    here = worker.current()
    if not (here.is_open or here.closing):  # A process that is closing leaves its turns to its successor.
        await _require_worker()

    async def admit() -> Started:
        started = await db.write(work, here.claim_id, *args, unattended)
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


async def decide(user: User, turn_id: str, call_id: str, approve: bool) -> Turn:
    here = worker.current()

    async def decide_and_go_on() -> Turn:
        turn, claimed = await db.write(claims.decide, here.claim_id, user, turn_id, call_id, approve)
        if claimed:
            here.launch(turn)
        else:
            here.wake()
        return turn

    return await here.detached(decide_and_go_on())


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


async def wait(turn_id: str, on_waiting: Callable[[Turn], None] | None = None) -> Turn:
    """The turn once it has ended, wherever it runs. `on_waiting` is called at each wait for approval."""
    here = worker.current()
    mine = set() if here.only is None else here.only
    mine.add(turn_id)  # A command's worker may now claim it, should it have no other.
    try:
        return await _wait(here, turn_id, on_waiting)
    finally:
        mine.discard(turn_id)


async def _wait(here: worker.Worker, turn_id: str, on_waiting: Callable[[Turn], None] | None) -> Turn:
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
            on_waiting(turn)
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


async def undo(user: User, turn_id: str, call_id: str) -> None:
    """Takes a call's change back, through the site and as the user."""

    async def take_back() -> None:
        steps = await db.write(_take_undo_steps, user, turn_id, call_id)
        outcome = await running.undo(Caller(user.pk, turn_id, call_id), steps)
        await db.until_done(lambda: db.write(_note_undo, call_id, steps, outcome))
        if not outcome.ok:
            raise Conflict(outcome.error or "This could not be undone.")

    await worker.current().detached(take_back())


def _take_undo_steps(user: User, turn_id: str, call_id: str) -> dict[str, Any]:
    """Takes the steps out of the row, so that two clicks, or a crash, cannot run them twice."""
    call = Call.objects.find(user, turn_id, call_id)
    if not Call.objects.filter(pk=call_id, undo__isnull=False).update(undo=None):
        raise Conflict("This was undone already." if call.undone else "This call has nothing to undo.")
    return dict(call.undo or {})


def _note_undo(call_id: str, steps: dict[str, Any], outcome: running.Outcome) -> None:
    if outcome.ok:
        Call.objects.filter(pk=call_id).update(undone=timezone.now())
        record.audit(call_id, undone=timezone.now())
    elif outcome.state != CallState.UNKNOWN:
        Call.objects.filter(pk=call_id).update(undo=steps)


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
