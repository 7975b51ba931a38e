"""What a user has said and the model has not been given yet: queued questions, and steers."""

from typing import Any

from django.db import models
from django.utils import timezone

from ai.core.events import TurnStatus
from ai.core.text import ID_LENGTH, new_id
from ai.models.chat import MAX_KEY_LENGTH, Thread, Turn


class QueuedTurn(models.Model):
    """It becomes a `Turn` with the same id when its time comes. Until then it has no place in the thread."""

    id = models.CharField(primary_key=True, max_length=ID_LENGTH, default=new_id)
    thread = models.ForeignKey(Thread, models.CASCADE, related_name="queue")
    place = models.PositiveIntegerField()  # The lowest goes first.
    key = models.CharField(max_length=MAX_KEY_LENGTH, null=True)  # noqa: DJ001  # NULLs may repeat.
    question = models.JSONField()
    model = models.CharField(max_length=320)
    attended = models.BooleanField(default=True)
    withdrawn = models.BooleanField(default=False)  # The row stays, so that its id and key still answer.
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        default_permissions = ()
        indexes = (models.Index(fields=["thread"], condition=models.Q(withdrawn=False), name="ai_queued"),)
        constraints = (models.UniqueConstraint(fields=["thread", "key"], name="ai_queued_key"),)

    def __str__(self) -> str:
        return f"Queued turn {self.pk}"

    def as_turn(self) -> Turn:
        """A stand-in that is never saved. Its number is 0, since it has not started."""
        status = TurnStatus.stopped if self.withdrawn else TurnStatus.queued
        same: dict[str, Any] = {
            name: getattr(self, name) for name in ("id", "thread_id", "key", "model", "created")
        }
        return Turn(**same, number=0, status=status.value)


def still_queued() -> models.QuerySet[QueuedTurn]:
    return QueuedTurn.objects.filter(withdrawn=False)


class Steer(models.Model):
    turn = models.ForeignKey(Turn, models.CASCADE, related_name="steers", db_index=False)
    key = models.CharField(max_length=MAX_KEY_LENGTH, null=True)  # noqa: DJ001  # NULLs may repeat.
    # It moves into a `Message` when the model gets it. The row stays, so that its key adds nothing again.
    unheard = models.TextField(blank=True)

    class Meta:
        default_permissions = ()
        constraints = (models.UniqueConstraint(fields=["turn", "key"], name="ai_steer_key"),)

    def __str__(self) -> str:
        return f"Steer {self.pk}"
