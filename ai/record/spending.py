"""Counts what users spend, and holds them to their daily allowance."""

from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from typing import Any

from django.contrib.auth import get_user_model
from django.db.models import F, Sum
from django.utils import timezone

from ai.core.errors import AllowanceSpent
from ai.models import Allowance, DailyFailure, DailyUsage, quick


def add(user_id: Any, model: str, amounts: Mapping[str, int]) -> None:
    usage = DailyUsage(user_id=user_id, day=_today(), model=model, **amounts)
    quick.add_to(usage, ["user_id", "day", "model"], amounts)


def add_failure(cause: str, model: str) -> None:
    quick.add_to(
        DailyFailure(day=_today(), cause=cause, model=model, turns=1), ["day", "cause", "model"], ["turns"]
    )


def check_allowance(user_id: Any) -> None:
    allowed = _allowance(user_id)
    if allowed is None:
        return
    today = DailyUsage.objects.filter(user_id=user_id, day=_today())
    spent = today.aggregate(sum=Sum(F("prompt_tokens") + F("completion_tokens"), default=0))["sum"]
    if spent >= allowed:
        raise AllowanceSpent(
            f"You have used today's allowance of {allowed:,} tokens. "
            "Try again tomorrow, or ask an administrator for more.",
            retry_after=_seconds_to_midnight(),
        )


def _allowance(user_id: Any) -> int | None:
    if not quick.count(Allowance):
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


def _today() -> date:
    return _now().date()


def _seconds_to_midnight() -> int:
    now = _now()
    midnight = datetime.combine(now.date() + timedelta(days=1), time(), now.tzinfo)
    return int(midnight.timestamp() - now.timestamp()) + 1
