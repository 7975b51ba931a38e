"""Admits a turn that has no model: a client of the user's has chosen its one call already.

The turn is stored as if a model had just asked for that call. From there on it is like any other.
"""

from datetime import timedelta
from typing import Any

from django.db.models import Exists, OuterRef
from django.utils import timezone

from ai.core.parts import CallPart
from ai.core.text import to_json
from ai.engine import admission, calling, limits, pending, record
from ai.engine.admission import Question, Started, Unattended
from ai.models import Call, CallState, Thread, Turn
from ai.models.credentials import User
from ai.providers.interface import Reply
from ai.tools.tool import Tool

_NEW_THREAD_AFTER = timedelta(hours=4)


def start(
    worker_id: str, user: User, title: str, tool: Tool, arguments: dict[str, Any], _: Unattended | None
) -> Started:
    """The daily allowance is not checked, since the call uses no tokens."""
    admission.check_user(user)
    limits.count_start(user.pk)
    thread, turn = _free_thread(user, title), Turn(model=Turn.NO_MODEL)
    first = admission.ask(worker_id, thread, turn, thread.head, Question(message=tool.label(arguments)), [])
    part, step = CallPart(tool.name, to_json(arguments)), record.TurnStep(turn)
    record.keep_round(step, record.Round(reply=Reply([part])), calling.rows_for([part], lambda _: True))
    step.save()
    return Started(turn, first._replace(events=first.events + step.batch.events))


def _free_thread(user: User, title: str) -> Thread:
    """A client's calls share a thread, unless that is busy or the user has made it their own."""
    turns = Turn.objects.filter(thread=OuterRef("pk"))
    recent = Thread.objects.owned_by(user).filter(
        ~Exists(turns.filter(ended=None)),
        Exists(Turn.objects.filter(pk=OuterRef("head"), model=Turn.NO_MODEL)),
        title=title,
        archived=False,
        updated__gt=timezone.now() - _NEW_THREAD_AFTER,
    )
    thread = recent.select_for_update(no_key=True, skip_locked=True).order_by("-turn_count").first()
    if thread and not (thread.open_turn() or pending.next_in(thread)):
        return thread
    return Thread.objects.create(owner=user, title=title)


def waiting_calls(user: User, name: str) -> list[Call]:
    """A later round's calls are the site's model's, after the user has added words to the turn."""
    calls = Call.objects.filter(state=CallState.WAITING, decision="", name=name).defer("preview")
    return list(calls.filter(turn__user=user.pk, turn__model=Turn.NO_MODEL, turn__rounds=1))
