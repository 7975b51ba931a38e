"""A thread is a tree of turns, of which one path is shown and goes to the model."""

from collections.abc import Iterator

from ai.core.errors import Busy, Invalid, NotFound
from ai.models import Thread, Turn

_IDS_A_QUERY = 500


def parent_of(thread: Thread, turn_id: str) -> str:
    """The turn before this one's question, or "" at the top."""
    return question_of(thread, turn_id)[1]


def question_of(thread: Thread, turn_id: str) -> tuple[str, str]:
    """The turn that holds this one's question, and its parent. A retry has no question of its own."""
    while found := thread.turns.filter(pk=turn_id).values_list("parent", "is_retry").first():
        parent, is_retry = found
        if not is_retry:
            return turn_id, parent or ""
        turn_id = parent
    raise NotFound("The turn to replace is not in this thread.")


def switch_to(thread: Thread, turn_id: str) -> None:
    """Shows the newest branch that goes through this turn."""
    if thread.open_turn():
        raise Busy("This thread is still answering. Wait for it, or stop it, before you switch versions.")
    parents = parents_in(thread)
    if turn_id not in parents:
        raise NotFound("That turn is not in this thread.")
    *_, thread.head = descent(parents, {turn_id})
    show_path_to(thread, thread.head)


def end_after(thread: Thread, turn_id: str) -> str:
    """The end of the shown branch if this turn is on it, or else of the newest branch through it."""
    if turn_id == thread.head or thread.turns.filter(pk=turn_id, shown=True).exists():
        return thread.head
    parents = parents_in(thread)
    if turn_id not in parents:
        raise Invalid("The turn to follow is not in this thread.")
    *_, end = descent(parents, {turn_id})
    return end


def parents_in(thread: Thread) -> dict[str, str | None]:
    """Each turn's parent, oldest turn first."""
    return dict(thread.turns.order_by("number").values_list("pk", "parent"))


def descent(parents: dict[str, str | None], tops: set[str]) -> Iterator[str]:
    """These turns and all below them, oldest first."""
    family = set(tops)
    for turn_id, parent in parents.items():
        if turn_id in family or parent in family:
            family.add(turn_id)
            yield turn_id


def show_path_to(thread: Thread, turn_id: str | None) -> None:
    parents, path = parents_in(thread), set()
    while turn_id:
        path.add(turn_id)
        turn_id = parents[turn_id]
    shown = set(thread.turns.filter(shown=True).values_list("pk", flat=True))
    _set_shown(sorted(shown - path), shown=False)
    _set_shown(sorted(path - shown), shown=True)


def _set_shown(ids: list[str], *, shown: bool) -> None:
    for first in range(0, len(ids), _IDS_A_QUERY):
        Turn.objects.filter(pk__in=ids[first : first + _IDS_A_QUERY]).update(shown=shown)
