"""The audit trail: one row for each tool call, which deleting its thread leaves alone."""

from django.conf import settings
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from ai.core.text import ID_LENGTH
from ai.models.call import CallState, Decision


class AuditRecord(models.Model):
    id = models.CharField(_("call"), primary_key=True, max_length=ID_LENGTH)
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+", verbose_name=_("user")
    )
    thread_id = models.CharField(_("thread"), max_length=ID_LENGTH)
    turn_id = models.CharField(_("turn"), max_length=ID_LENGTH)
    name = models.CharField(_("tool"), max_length=100)
    arguments = models.JSONField(_("arguments"), null=True)
    corrected = models.JSONField(_("arguments after the user's changes"), null=True)
    unticked = models.JSONField(_("rows that the user unticked"), null=True)
    by_user = models.BooleanField(_("decided by its user"), null=True)
    reason = models.TextField(_("reason"), blank=True)
    decision = models.CharField(_("decision"), max_length=11, choices=Decision, blank=True)
    decided = models.DateTimeField(_("decided"), null=True)
    outcome = models.CharField(_("outcome"), max_length=7, choices=CallState, default=CallState.PENDING)
    undone = models.DateTimeField(_("undone"), null=True)
    partly_undone = models.DateTimeField(_("partly undone"), null=True)
    created = models.DateTimeField(_("time"), default=timezone.now, db_index=True)

    class Meta:
        verbose_name = _("tool call")
        verbose_name_plural = _("audit trail")
        default_permissions = ("view",)

    def __str__(self) -> str:
        return f"{self.name} {self.pk}"
