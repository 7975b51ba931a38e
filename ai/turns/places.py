"""Where in a thread a watcher begins."""

from ai.core.errors import NotFound
from ai.identity import User
from ai.models import Thread, Turn, quick
from ai.record.batches import Position


def find(user: User, thread_id: str, turn_id: str | None, after: int) -> Position:
    """After that event of that turn. With no turn: at the start of the open one, or else of the next."""
    if turn_id is not None:
        turn = Turn.objects.find(user, turn_id)
        if turn.thread_id != thread_id:
            raise NotFound("That turn is not in this thread.")
        return Position(thread_id, turn.number, after)
    thread = Thread.objects.find(user, thread_id)
    newest_is_open = quick.count(Turn, thread=thread_id, number=thread.turn_count, ended=None)
    return Position(thread_id, thread.turn_count + (0 if newest_is_open else 1), 0)
