"""Talking while a turn runs: a thread's queue of questions, and a turn's steers.

Whoever changes either locks the thread first.
"""

from typing import Any

from django.db.models import Exists, OuterRef

from ai.core.errors import Conflict
from ai.core.text import clean
from ai.engine import limits
from ai.models import QueuedTurn, Steer, Thread, Turn, prepared
from ai.models.credentials import User
from ai.models.pending import still_queued

_MOST_THREADS = 500


def find_turn(user: User, turn_id: str) -> Turn:
    """Also finds a turn that has not left its queue. The queue is read first, as turns only ever leave it."""
    row = prepared.first(QueuedTurn, pk=turn_id)
    if row and prepared.count(Thread, pk=row.thread_id, owner=user.pk):
        return row.as_turn()
    return Turn.objects.find(user, turn_id)


def next_in(thread: Thread) -> QueuedTurn | None:
    if not thread.pending_version:  # Nothing was ever queued here.
        return None
    return still_queued().filter(thread=thread).order_by("place").first()


def enqueue(thread: Thread, turn: Turn, question: dict[str, Any]) -> QueuedTurn:
    limits.check_pending(still_queued().filter(thread=thread).count(), "questions")
    limits.check_allowance(thread.owner_id, turn.model)
    limits.count_in_minute(thread.owner_id)
    note_change(thread)
    return thread.queue.create(
        place=thread.pending_version,
        key=turn.key,
        question=question,
        model=turn.model,
        attended=turn.attended,
    )


def withdraw(user: User, thread_id: str, turn_id: str | None = None) -> Thread | None:
    """Withdraws one turn, or the whole queue. None if there was none, as when the turn has just started."""
    thread = Thread.objects.find(user, thread_id, lock=True)
    if not (thread.queue.filter(pk=turn_id) if turn_id else thread.queue).update(withdrawn=True):
        return None
    note_change(thread)
    return thread


def threads_with_queue() -> dict[str, bool]:
    """For each, whether it is free to start the next turn. Those that are free come first."""
    busy = Exists(Turn.objects.filter(thread=OuterRef("thread"), ended=None))
    rows = still_queued().annotate(free=~busy).order_by("-free")
    return dict(rows.values_list("thread", "free")[:_MOST_THREADS])


def steer(user: User, turn_id: str, message: str, key: str | None) -> tuple[Turn, Thread]:
    turn = find_turn(user, turn_id)
    if not turn.number:
        raise Conflict("This turn has not started. Withdraw it and ask again, or steer the one that runs.")
    thread = Thread.objects.find(user, turn.thread_id, lock=True)
    turn = Turn.objects.find(user, turn_id, lock=True)  # So that it cannot end without seeing the steer.
    if key and turn.steers.filter(key=key).exists():
        return turn, thread
    if not turn.is_open or turn.stop_requested:
        raise Conflict("This turn is over. Send the words as a new question.")
    limits.check_pending(turn.steers.exclude(unheard="").count(), "messages")
    limits.count_in_minute(user.pk)
    Steer.objects.create(turn=turn, key=key or None, unheard=clean(message))
    turn.unheard = True
    prepared.update(turn, ["unheard"])
    note_change(thread)
    return turn, thread


def note_change(thread: Thread) -> None:
    thread.pending_version += 1
    prepared.update(thread, ["pending_version"])
