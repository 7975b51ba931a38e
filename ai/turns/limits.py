"""How many turns a user may run at once, and start in a minute."""

from datetime import timedelta
from typing import Any

from django.utils import timezone

from ai import conf
from ai.core.errors import OverLimit
from ai.core.events import TurnStatus
from ai.models import Turn, TurnRate, quick

_MINUTE = timedelta(minutes=1)


def count_start(user_id: Any) -> None:
    """Call it in the transaction that starts the turn: the row that it locks lines up the user's starts."""
    _count_in_minute(user_id)
    most = conf.current().max_turns_per_user
    if quick.count(Turn, user=user_id, status=TurnStatus.running.value, exempt=False) >= most:
        raise OverLimit(
            f"You have {most} answers running, which is the most. Wait for one, or stop one.", retry_after=2
        )


def _count_in_minute(user_id: Any) -> None:
    now, most = timezone.now(), conf.current().turns_per_minute
    while (rate := quick.first(TurnRate, user=user_id, lock=True)) is None:
        TurnRate.objects.bulk_create([TurnRate(user_id=user_id, since=now)], ignore_conflicts=True)
    if rate.since <= now - _MINUTE:
        rate.since, rate.started = now, 0
    if rate.started >= most:
        seconds = int((rate.since + _MINUTE - now).total_seconds()) + 1
        raise OverLimit(
            f"You may start {most} turns a minute. Try again in {seconds} s.", retry_after=seconds
        )
    rate.started += 1
    quick.update(rate, ["since", "started"])
