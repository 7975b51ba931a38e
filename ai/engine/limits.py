"""The limits on what a user may ask: sizes, how much at once and in a minute, and tokens a day."""

import threading
from datetime import date, datetime, time, timedelta
from typing import Any
from weakref import WeakValueDictionary

from django.contrib.auth import get_user_model
from django.db.models import F, Sum
from django.utils import timezone

from ai import conf
from ai.core.errors import AllowanceSpent, Invalid, OverLimit, TooLarge
from ai.core.events import TurnStatus
from ai.core.text import clean, to_json_bytes
from ai.models import Allowance, DailyUsage, Turn, TurnRate, prepared
from ai.models.chat import MAX_KEY_LENGTH

MAX_MESSAGE_CHARACTERS = 200_000
MAX_MESSAGE_BYTES = 800 * 1024
MAX_CONTEXT_CHARACTERS = 2000
MAX_QUEUED = 10  # Turns in one thread's queue, and also steers that one turn has not heard yet.
MAX_SEARCHES = 4
_MINUTE = timedelta(minutes=1)
_slots: WeakValueDictionary[tuple[str, Any], threading.Semaphore] = WeakValueDictionary()


def check_sizes(message: str, key: str | None, context: str | None, *, may_be_empty: bool = False) -> None:
    if len(message) > MAX_MESSAGE_CHARACTERS:
        raise TooLarge(f"A message may have at most {MAX_MESSAGE_CHARACTERS:,} characters. Shorten it.")
    if not (may_be_empty or clean(message).strip()):
        raise Invalid("The message is empty. Write something first.")
    if len(to_json_bytes(clean(message))) > MAX_MESSAGE_BYTES:
        raise TooLarge(f"A message may take at most {MAX_MESSAGE_BYTES // 1024} KiB as JSON. Shorten it.")
    if len(key or "") > MAX_KEY_LENGTH:
        raise Invalid(f"A key may have at most {MAX_KEY_LENGTH} characters.")
    if len(context or "") > MAX_CONTEXT_CHARACTERS:
        raise Invalid(f"The context may have at most {MAX_CONTEXT_CHARACTERS:,} characters.")


def count_start(user_id: Any) -> None:
    """Call this in the transaction that starts the turn. It locks a row, so two starts cannot both pass."""
    count_in_minute(user_id)
    most = conf.current().max_turns_per_user
    if prepared.count(Turn, user=user_id, status=TurnStatus.running.value, exempt=False) >= most:
        raise OverLimit(
            f"You have {most} answers running, which is the most. Wait for one, or stop one.", retry_after=2
        )


def has_room_for(turn: Turn) -> bool:
    """Whether a worker may take this turn now. It locks a row, so two workers are never both told yes."""
    if turn.exempt:
        return True
    _locked_rate(turn.user_id)
    running = Turn.objects.filter(user_id=turn.user_id, status=TurnStatus.running.value, exempt=False)
    return running.exclude(runner="").exclude(pk=turn.pk).count() < conf.current().max_turns_per_user


def check_pending(count: int, what: str) -> None:
    if count >= MAX_QUEUED:
        raise OverLimit(
            f"{MAX_QUEUED} {what} wait already, which is the most. Wait for the answer.", retry_after=5
        )


def take_slot(user_id: Any, what: str, most: int) -> threading.Semaphore:
    """For work that holds a thread of this process. The caller releases the semaphore when it is done."""
    slots = _slots.setdefault((what, user_id), threading.Semaphore(most))
    if not slots.acquire(blocking=False):
        raise OverLimit(f"You may have {most} {what} open at once. Wait until one has ended.", retry_after=1)
    return slots


def _locked_rate(user_id: Any) -> TurnRate:
    while (rate := prepared.first(TurnRate, user=user_id, lock=True)) is None:
        prepared.insert_if_new(TurnRate(user_id=user_id, since=timezone.now()))
    return rate


def count_in_minute(user_id: Any) -> None:
    rate = _locked_rate(user_id)
    now, most = timezone.now(), conf.current().turns_per_minute
    if rate.since <= now - _MINUTE:
        rate.since, rate.started = now, 0
    if rate.started >= most:
        seconds = int((rate.since + _MINUTE - now).total_seconds()) + 1
        raise OverLimit(
            f"You may start {most} turns a minute. Try again in {seconds} s.", retry_after=seconds
        )
    rate.started += 1
    prepared.update(rate, ["since", "started"])


class SpentFor(AllowanceSpent):
    """Names the model, so that the refusal can be counted once its transaction is rolled back."""

    def __init__(self, model: str, detail: str) -> None:
        super().__init__(detail, retry_after=_seconds_to_midnight())
        self.model = model


def check_allowance(user_id: Any, model: str = "") -> None:
    allowed = _allowance(user_id)
    if allowed is None:
        return
    rows = DailyUsage.objects.filter(user_id=user_id, day=today())
    spent = rows.aggregate(sum=Sum(F("prompt_tokens") + F("completion_tokens"), default=0))["sum"]
    if spent >= allowed:
        raise SpentFor(
            model,
            f"You have used today's allowance of {allowed:,} tokens. "
            "Try again tomorrow, or ask an administrator for more.",
        )


def _allowance(user_id: Any) -> int | None:
    if not prepared.count(Allowance):
        return None
    candidates = [Allowance.objects.filter(user_id=user_id)]
    users = get_user_model()
    if hasattr(users, "groups"):
        groups = users._default_manager.filter(pk=user_id).values("groups")
        candidates.append(Allowance.objects.filter(group__in=groups))
    candidates.append(Allowance.objects.filter(user=None, group=None))
    largest = (
        rows.order_by("-daily_tokens").values_list("daily_tokens", flat=True).first() for rows in candidates
    )
    return next((tokens for tokens in largest if tokens is not None), None)


def _now() -> datetime:
    # The site's time zone, not a request's: a user must not be able to move midnight.
    return datetime.now(timezone.get_default_timezone())


def today() -> date:
    return _now().date()


def _seconds_to_midnight() -> int:
    now = _now()
    midnight = datetime.combine(now.date() + timedelta(days=1), time(), now.tzinfo)
    return int(midnight.timestamp() - now.timestamp()) + 1
