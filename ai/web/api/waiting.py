"""Why a turn is quiet. No event tells of that, so a client that has heard nothing for a while asks."""

from typing import Literal

from django.db.models.functions import Now
from pydantic import BaseModel, Field

from ai.core.events import TurnStatus
from ai.models import Turn
from ai.models.call import UNSETTLED
from ai.models.worker import LEASE

Cause = Literal["queue", "approval", "worker", "stop", "tool", "rate_limit", "retry", "fallback", "model"]


class Wait(BaseModel):
    cause: Cause | None = Field(description="What the turn waits for. Null once it has ended.")
    model: str = Field(description="The model that is being asked.")


def wait_of(turn: Turn) -> Wait:
    return Wait(cause=_cause(turn), model=turn.answered_by or turn.model)


def _cause(turn: Turn) -> Cause | None:
    if turn.status == TurnStatus.queued:
        return "queue"
    if turn.status == TurnStatus.waiting:
        return "approval"
    if not turn.is_open:
        return None
    if not (turn.runner and Turn.objects.filter(pk=turn.pk, renewed__gte=Now() - LEASE).exists()):
        return "worker"
    if turn.stop_requested:
        return "stop"
    if turn.calls.filter(state__in=UNSETTLED).exists():
        return "tool"
    notes = turn.notes or {}
    if failure := notes.get("retrying"):
        return "rate_limit" if failure == "rate_limit" else "retry"
    return "fallback" if notes.get("fallbacks_used") else "model"
