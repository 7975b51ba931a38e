"""How many turns a user may run at once, and start in a minute."""

from datetime import timedelta
from typing import Any

from django.db.models import F
from django.utils import timezone

from ai import conf
from ai.errors import OverLimit
from ai.events import TurnStatus
from ai.models import Turn, TurnRate

_MINUTE = timedelta(minutes=1)


def count_start(user_id: Any) -> None:
    """Call it in the transaction that starts the turn: the row that it locks lines up the user's starts."""
    _count_in_minute(user_id)
    most = conf.current().max_turns_per_user
    if Turn.objects.filter(user_id=user_id, status=TurnStatus.running.value, exempt=False).count() >= most:
        raise OverLimit(
            f"You have {most} answers running, which is the most. Wait for one, or stop one.", retry_after=2
        )


def _count_in_minute(user_id: Any) -> None:
    now, most = timezone.now(), conf.current().turns_per_minute
    rates = TurnRate.objects.filter(user_id=user_id)
    if rates.filter(since__gt=now - _MINUTE, started__lt=most).update(started=F("started") + 1):
        return
    TurnRate.objects.bulk_create([TurnRate(user_id=user_id, since=now)], ignore_conflicts=True)
    rate = rates.select_for_update().get()
    if rate.since <= now - _MINUTE:
        rate.since, rate.started = now, 0
    if rate.started >= most:
        seconds = int((rate.since + _MINUTE - now).total_seconds()) + 1
        raise OverLimit(
            f"You may start {most} turns a minute. Try again in {seconds} s.", retry_after=seconds
        )
    rates.update(since=rate.since, started=rate.started + 1)
