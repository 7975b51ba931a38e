"""Lets a turn in, or says why not. Each function here is one transaction."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import orjson
from django.db.models.functions import Now
from django.utils import timezone

from ai.core import events
from ai.core.errors import Busy, Conflict, Invalid, NoProvider, TooLarge
from ai.core.events import TurnStatus
from ai.core.text import clean
from ai.identity import User
from ai.models import Choice, Message, Provider, Thread, Turn, choices, quick
from ai.models.chat import MAX_KEY_LENGTH
from ai.prompt.schema import check_schema
from ai.record import spending
from ai.record.batches import Batch, encode, rows_for
from ai.steps.run import Pace
from ai.steps.setup import Admitted
from ai.turns import branches, limits

MAX_MESSAGE_CHARACTERS = 200_000
MAX_MESSAGE_BYTES = 800 * 1024
MAX_CONTEXT_CHARACTERS = 2000
_TITLE_CHARACTERS = 60


@dataclass(frozen=True)
class Question:
    message: str
    key: str | None = None
    model: str | None = None
    replaces: str | None = None
    context: str | None = None
    output_schema: dict[str, Any] | None = None


@dataclass(frozen=True)
class Unattended:
    """Nobody is there to ask, so a call that needs approval is denied unless `approve` names its tool."""

    approve: frozenset[str] = frozenset()
    ask: bool = False  # Others wait for a decision in the browser after all.
    pace: Pace | None = None
    exempt: bool = True  # From the limits on turns at once and a minute.


class Started(NamedTuple):
    turn: Turn
    batch: Batch | None = None  # None for a repeated key, which starts nothing.
    admitted: Admitted | None = None


class StillStopping(Busy):
    def __init__(self, detail: str, turn_id: str) -> None:
        super().__init__(detail)
        self.turn_id = turn_id


def check(question: Question) -> None:
    message = question.message
    if len(message) > MAX_MESSAGE_CHARACTERS:
        raise TooLarge(f"A message may have at most {MAX_MESSAGE_CHARACTERS:,} characters. Shorten it.")
    if not clean(message).strip():
        raise Invalid("The message is empty. Write something first.")
    if len(orjson.dumps(clean(message))) > MAX_MESSAGE_BYTES:
        raise TooLarge(f"A message may take at most {MAX_MESSAGE_BYTES // 1024} KiB as JSON. Shorten it.")
    if len(question.key or "") > MAX_KEY_LENGTH:
        raise Invalid(f"A key may have at most {MAX_KEY_LENGTH} characters.")
    if len(question.context or "") > MAX_CONTEXT_CHARACTERS:
        raise Invalid(f"The context may have at most {MAX_CONTEXT_CHARACTERS:,} characters.")
    if question.output_schema is not None:
        check_schema(question.output_schema)


def start(
    runner: str, user: User, thread_id: str, question: Question, unattended: Unattended | None
) -> Started:
    thread = Thread.objects.find(user, thread_id, lock=True)
    if repeated := _with_key(thread, question.key):
        return Started(repeated)
    parent = branches.parent_of(thread, question.replaces) if question.replaces else thread.head
    offered = _offered()
    turn = Turn(
        model=_pick(offered, question.model), key=question.key or None, output_schema=question.output_schema
    )
    turn.model_picked = bool(question.model)
    message = clean(question.message)
    thread.title = thread.title or title_from(message)
    if question.context is not None:
        thread.context = clean(question.context)
    batch = _open(runner, thread, turn, parent, unattended, message)
    quick.insert([Message(turn_id=turn.pk, role=Message.Role.USER, content=message)])
    return Started(turn, batch, Admitted(offered, thread.context))


def retry(
    runner: str, user: User, turn_id: str, key: str | None, model: str | None, unattended: Unattended | None
) -> Started:
    earlier = Turn.objects.find(user, turn_id)
    thread = Thread.objects.find(user, earlier.thread_id, lock=True)
    if repeated := _with_key(thread, key):
        return Started(repeated)
    if earlier.status not in (TurnStatus.failed, TurnStatus.stopped):
        raise Conflict(f"Only a failed or stopped turn can be retried, and this one is {earlier.status}.")
    # Else it would hide the turns that followed, and might repeat their writes.
    if earlier.pk != thread.head:
        raise Conflict("The thread has gone on since this turn. Retry its last turn, or ask again.")
    offered = _offered()
    model = model or next((choice.id for choice in offered if choice.id == earlier.model), None)
    turn = Turn(
        model=_pick(offered, model), key=key or None, output_schema=earlier.output_schema, is_retry=True
    )
    turn.model_picked = earlier.model_picked or turn.model != earlier.model
    batch = _open(runner, thread, turn, earlier.pk, unattended, None)
    return Started(turn, batch, Admitted(offered, thread.context))


def _open(
    runner: str, thread: Thread, turn: Turn, parent: str, unattended: Unattended | None, message: str | None
) -> Batch:
    if busy := branches.open_turn(thread):
        detail = "This thread is still answering. Wait for it, or stop it first."
        raise StillStopping(detail, busy.pk) if busy.stop_requested else Busy(detail)
    spending.check_allowance(thread.owner_id)
    turn.exempt = bool(unattended and unattended.exempt)
    if not turn.exempt:
        limits.count_start(thread.owner_id)
    if parent != thread.head:
        branches.show_path_to(thread, parent)

    turn.thread_id, turn.user_id, turn.parent_id = thread.pk, thread.owner_id, parent or None
    turn.number, turn.seq = thread.turn_count + 1, 1
    if unattended:
        turn.preapproved, turn.attended = sorted(unattended.approve), unattended.ask
    turn.runner, turn.renewed = runner, Now()
    quick.insert([turn])
    thread.turn_count, thread.head, thread.updated = turn.number, turn.pk, timezone.now()
    quick.update(thread, ["title", "context", "turn_count", "head", "updated"])
    first = events.Start(
        thread=thread.pk,
        turn=turn.pk,
        message=message,
        key=turn.key,
        parent=turn.parent_id,
        retry_of=turn.retry_of,
    )
    batch = Batch(thread.pk, turn.pk, turn.number, 1, [encode(first)])
    quick.insert(rows_for(batch, pieces=False))
    return batch


def _with_key(thread: Thread, key: str | None) -> Turn | None:
    return quick.first(Turn, thread=thread.pk, key=key) if key and thread.turn_count else None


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


def title_from(message: str) -> str:
    words = " ".join(message.lstrip()[: _TITLE_CHARACTERS * 4].split())
    if len(words) <= _TITLE_CHARACTERS:
        return words
    start = words[:_TITLE_CHARACTERS]
    whole_words = start.rpartition(" ")[0]
    return f"{whole_words if len(whole_words) > _TITLE_CHARACTERS // 2 else start}…"
