"""A tool call within its thread. The row in `audit` stays when the thread is deleted."""

from typing import Any, Self

from django.db import models
from django.utils.translation import gettext_lazy as _

from ai.core.errors import NotFound
from ai.core.parts import results_in
from ai.core.text import ID_LENGTH, new_id
from ai.models.chat import Message, Turn


class CallState(models.TextChoices):
    PENDING = "pending", _("not started")
    WAITING = "waiting", _("waiting for a decision")
    RUNNING = "running", _("running")
    OK = "ok", _("succeeded")
    FAILED = "failed", _("failed")
    DENIED = "denied", _("denied")
    UNKNOWN = "unknown", _("unknown")


class Decision(models.TextChoices):
    NONE = "", _("none")
    APPROVED = "approved", _("approved")
    PREAPPROVED = "preapproved", _("approved in advance")
    DENIED = "denied", _("denied")
    EXPIRED = "expired", _("expired")
    REPEAT = "repeat", _("a repeat, not run again")


UNSETTLED = (CallState.PENDING, CallState.WAITING, CallState.RUNNING)


class CallQuerySet(models.QuerySet["Call"]):
    def find(self, user: Any, turn_id: str, id: str) -> "Call":
        try:
            return self.get(pk=id, turn_id=turn_id, turn__user_id=user.pk)
        except Call.DoesNotExist:
            raise NotFound("This turn has no such call.") from None

    def written(self) -> Self:
        """Writes that ran, or may have."""
        ran = self.filter(writes=True, state__in=(CallState.OK, CallState.UNKNOWN))
        return ran.exclude(decision=Decision.REPEAT)

    def lasting(self) -> Self:
        """Writes that were not undone."""
        return self.written().filter(undone=None)


class Call(models.Model):
    id = models.CharField(primary_key=True, max_length=ID_LENGTH, default=new_id)
    turn = models.ForeignKey(Turn, models.CASCADE, related_name="calls")
    message = models.ForeignKey(Message, models.CASCADE, related_name="calls")  # It asked for the call.
    position = models.PositiveIntegerField()  # Among that message's calls.
    reply = models.OneToOneField(Message, models.CASCADE, null=True, related_name="answered")
    name = models.CharField(max_length=100)
    arguments = models.JSONField()
    known = models.BooleanField(default=True)  # It names a tool that the model was offered.
    writes = models.BooleanField(default=False)
    state = models.CharField(max_length=7, choices=CallState, default=CallState.PENDING)
    error = models.TextField(blank=True)
    problem = models.TextField(blank=True)  # The error in words for the user, where those differ.
    label = models.TextField(blank=True)  # For a process that has not built the tools.

    preview = models.JSONField(null=True)
    preview_state = models.TextField(blank=True)
    asked = models.DateTimeField(null=True)
    decision = models.CharField(max_length=11, choices=Decision, blank=True)
    reason = models.TextField(blank=True)  # Why the user denied it.
    proposed = models.JSONField(null=True)  # The model's arguments, once the user has replaced them.
    skipped = models.JSONField(null=True)  # The places of the preview's rows that the user unticked.

    change = models.JSONField(null=True)
    link = models.TextField(blank=True)
    undo = models.JSONField(null=True)
    undone = models.DateTimeField(null=True)
    undone_rows = models.JSONField(null=True)  # Their names, while only some are undone.
    undoing = models.DateTimeField(null=True)  # Renewed while some process is taking it back.

    objects = CallQuerySet.as_manager()

    class Meta:
        default_permissions = ()
        indexes = (
            models.Index(fields=["asked"], condition=models.Q(state="waiting"), name="ai_call_waiting"),
        )

    def __str__(self) -> str:
        return f"Call {self.pk}"

    @property
    def result(self) -> str | None:
        """The JSON that the model was given, once the call has ended."""
        return results_in(self.reply.read_parts())[0].content if self.reply else None

    @property
    def title(self) -> str:
        return str((self.change or self.preview or {}).get("title") or self.label or self.name)

    @property
    def undecided(self) -> bool:
        return self.state == CallState.WAITING and not self.decision
