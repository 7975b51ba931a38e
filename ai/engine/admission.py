"""Lets a turn in, now or through its thread's queue, or says why not. Each entry is one transaction.

A `worker_id` claims the new turn in that same transaction. With none, the turn is left for any worker.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.db.models.functions import Now
from django.utils import timezone
from pydantic import BaseModel, ConfigDict, Field

from ai.core import events
from ai.core.errors import Busy, Conflict, Invalid, NoProvider, NotAllowed, NotFound, TooLarge
from ai.core.events import Batch, TurnStatus
from ai.core.parts import FilePart, TextPart, files_in
from ai.core.text import clean, to_json_bytes
from ai.engine import branches, limits, output_schema, pending
from ai.engine.run import Admitted
from ai.models import (
    Choice,
    File,
    Message,
    Provider,
    QueuedTurn,
    Thread,
    Turn,
    choices,
    event_batch,
    prepared,
)
from ai.models.credentials import NOT_FOR_YOU, User, may_chat
from ai.models.file import MAX_FILES

_TITLE_CHARACTERS = 60


class Question(BaseModel):
    """What starts a turn. The websocket and the HTTP API take these same fields."""

    model_config = ConfigDict(strict=True)

    message: str
    key: str | None = Field(default=None, description="Sending the same key again starts nothing.")
    model: str | None = None
    replaces: str | None = Field(default=None, description="An earlier turn to edit or regenerate.")
    follows: str | None = Field(
        default=None, description="The last turn that the asker sees. The question joins that version."
    )
    context: str | None = None
    output_schema: dict[str, Any] | None = Field(
        default=None, description="A JSON Schema that the answer must fit."
    )
    files: list[str] | None = Field(
        default=None, description="Ids from /ai/files. Left out with `replaces`, they are that turn's."
    )
    queue: bool = Field(default=False, description="In a busy thread, wait in its queue instead of a 409.")


@dataclass(frozen=True)
class Unattended:
    """A turn with no user present. A call that needs approval is denied unless it is in `approve`."""

    approve: frozenset[str] = frozenset()
    ask: bool = False  # Calls that `approve` does not name wait for a decision after all.
    exempt: bool = True  # The limits on turns at once and in a minute do not apply.


class Started(NamedTuple):
    turn: Turn
    batch: Batch | None = None  # None if nothing started: the key was repeated, or the turn is queued.
    admitted: Admitted | None = None
    thread: Thread | None = None  # Set when its queue has changed.


class StillStopping(Busy):
    def __init__(self, detail: str, turn_id: str) -> None:
        super().__init__(detail)
        self.turn_id = turn_id


def check(question: Question) -> None:
    limits.check_sizes(question.message, question.key, question.context, may_be_empty=bool(question.files))
    if len(question.files or ()) > MAX_FILES:
        raise TooLarge(f"A question may have at most {MAX_FILES} files.")
    if question.output_schema is not None:
        output_schema.check_schema(question.output_schema)


def start(
    worker_id: str, user: User, thread_id: str, question: Question, unattended: Unattended | None
) -> Started:
    check_user(user)
    thread = Thread.objects.find(user, thread_id, lock=True)
    if repeated := _with_key(thread, question.key):
        return Started(repeated)
    parent = _parent_for(thread, question)
    offered = _offered()
    turn = _new_turn(_pick(offered, question.model), question, unattended)
    files = _attach(thread, question)
    if question.queue and (thread.open_turn() or pending.next_in(thread)):
        queued = pending.enqueue(thread, turn, question.model_dump(include=set(Question.model_fields)))
        return Started(queued.as_turn(), thread=thread)
    _check_room(thread, turn)
    return Started(turn, ask(worker_id, thread, turn, parent, question, files), Admitted(offered, thread))


def start_queued(thread_id: str) -> Started | None:
    """Starts the first turn in the queue, if the thread is free. Its limits are checked when it runs."""
    thread = prepared.first(Thread, pk=thread_id, lock=True)
    if not thread or thread.open_turn() or not (queued := pending.next_in(thread)):
        return None
    question = Question(**queued.question)
    turn = _new_turn(queued.model, question, None if queued.attended else Unattended(exempt=False))
    turn.id, turn.created = queued.pk, queued.created
    queued.delete()
    pending.note_change(thread)
    batch = ask("", thread, turn, _parent_for(thread, question), question, _attach(thread, question))
    return Started(turn, batch, thread=thread)


def retry(
    worker_id: str,
    user: User,
    turn_id: str,
    key: str | None,
    model: str | None,
    unattended: Unattended | None,
) -> Started:
    check_user(user)
    earlier = pending.find_turn(user, turn_id)
    thread = Thread.objects.find(user, earlier.thread_id, lock=True)
    if repeated := _with_key(thread, key):
        return Started(repeated)
    if earlier.status not in (TurnStatus.failed, TurnStatus.stopped):
        raise Conflict(f"Only a failed or stopped turn can be retried, and this one is {earlier.status}.")
    # Retrying an earlier turn would hide the turns that followed it, and might repeat their writes.
    if earlier.pk != thread.head:
        raise Conflict("The thread has gone on since this turn. Retry its last turn, or ask again.")
    offered = _offered()
    model = model or next((choice.id for choice in offered if choice.id == earlier.model), None)
    again = Question(message="", key=key, output_schema=earlier.output_schema)
    turn = _new_turn(_pick(offered, model), again, unattended)
    turn.is_retry, turn.model_picked = True, earlier.model_picked or turn.model != earlier.model
    _check_room(thread, turn)
    return Started(turn, _open(worker_id, thread, turn, earlier.pk, None), Admitted(offered, thread))


def check_user(user: User) -> None:
    """The web's doors have checked this already, but commands have not."""
    if not may_chat(user):
        raise NotAllowed(NOT_FOR_YOU)


def _new_turn(model: str, question: Question, unattended: Unattended | None) -> Turn:
    turn = Turn(model=model, key=question.key or None, output_schema=question.output_schema)
    turn.model_picked = bool(question.model)
    if unattended:
        turn.preapproved, turn.attended = sorted(unattended.approve), unattended.ask
        turn.exempt = unattended.exempt
    return turn


def _parent_for(thread: Thread, question: Question) -> str:
    if question.replaces:
        return branches.parent_of(thread, question.replaces)
    return branches.end_after(thread, question.follows) if question.follows else thread.head


def _check_room(thread: Thread, turn: Turn) -> None:
    if busy := thread.open_turn():
        detail = "This thread is still answering. Wait for it, or stop it first."
        raise StillStopping(detail, busy.pk) if busy.stop_requested else Busy(detail)
    if pending.next_in(thread):
        raise Busy("Questions are queued in this thread. Wait for them, or withdraw them first.")
    limits.check_allowance(thread.owner_id, turn.model)
    if not turn.exempt:
        limits.count_start(thread.owner_id)


def _attach(thread: Thread, question: Question) -> list[FilePart]:
    """From here on, the files last as long as the thread."""
    if question.files is None and question.replaces:
        turn_id, _ = branches.question_of(thread, question.replaces)
        asked = Message.objects.filter(turn=turn_id, role=Message.Role.USER)
        return [file for message in asked for file in files_in(message.read_parts())]
    if not question.files:
        return []
    try:
        files = File.objects.find(thread.owner_id, question.files)
    except NotFound as missing:  # A 404 would mean the thread.
        raise Invalid(f"{missing} Attach it again.") from None
    thread.files.add(*files)
    File.objects.filter(pk__in=question.files).update(is_used=True)
    return [file.as_part() for file in files]


def ask(
    worker_id: str, thread: Thread, turn: Turn, parent: str, question: Question, files: list[FilePart]
) -> Batch:
    message = clean(question.message)
    thread.title = thread.title or _title_from(message.strip() or ", ".join(file.name for file in files))
    if question.context is not None:
        thread.context = clean(question.context)
    batch = _open(worker_id, thread, turn, parent, message, files)
    prepared.insert([Message.of(turn.pk, Message.Role.USER, [*files, TextPart(message)])])
    return batch


def _open(
    worker_id: str,
    thread: Thread,
    turn: Turn,
    parent: str,
    message: str | None,
    files: Sequence[FilePart] = (),
) -> Batch:
    if parent != thread.head:
        branches.show_path_to(thread, parent)
    turn.thread_id, turn.user_id, turn.parent_id = thread.pk, thread.owner_id, parent or None
    turn.number, turn.seq = thread.turn_count + 1, 1
    turn.runner, turn.renewed = worker_id, Now()
    prepared.insert([turn])
    thread.turn_count, thread.head, thread.updated = turn.number, turn.pk, timezone.now()
    thread.archived = False
    prepared.update(thread, ["title", "context", "turn_count", "head", "updated", "archived"])
    first = events.Start(
        thread=thread.pk,
        turn=turn.pk,
        message=message,
        key=turn.key,
        parent=turn.parent_id,
        retry_of=turn.retry_of,
        files=tuple(file.described() for file in files),
    )
    batch = Batch(thread.pk, turn.pk, turn.number, 1, [to_json_bytes(events.to_wire(first))])
    event_batch.store(steps=[batch])
    return batch


def _with_key(thread: Thread, key: str | None) -> Turn | None:
    if not (key and thread.turn_count):
        return None
    if thread.pending_version and (queued := prepared.first(QueuedTurn, thread=thread.pk, key=key)):
        return queued.as_turn()
    return prepared.first(Turn, thread=thread.pk, key=key)


def _offered() -> list[Choice]:
    if offered := choices():
        return offered
    if Provider.objects.usable():
        raise NoProvider(
            "The provider's key can no longer be read. A superuser must enter it again in the admin."
        )
    raise NoProvider("No model is set up yet. A superuser can add a provider in the admin.")


def _pick(offered: list[Choice], model: str | None) -> str:
    ids = [choice.id for choice in offered]
    if model and model not in ids:
        raise Invalid(f"There is no model {model[:100]!r} here. Pick one of: {', '.join(ids)}.")
    return model or ids[0]


def _title_from(message: str) -> str:
    words = " ".join(message.lstrip()[: _TITLE_CHARACTERS * 4].split())
    if len(words) <= _TITLE_CHARACTERS:
        return words
    start = words[:_TITLE_CHARACTERS]
    whole_words = start.rpartition(" ")[0]
    return f"{whole_words if len(whole_words) > _TITLE_CHARACTERS // 2 else start}…"
