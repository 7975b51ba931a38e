"""A run of `ai_batch`. Its prompts and answers are in its rows' threads, and nowhere else."""

from datetime import timedelta
from typing import Self

from django.conf import settings
from django.db import models
from django.db.models.functions import Now
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from ai.core.text import ID_LENGTH
from ai.models.chat import Thread

LEASE = timedelta(seconds=6)


class BatchQuerySet(models.QuerySet["Batch"]):
    def with_liveness(self) -> Self:
        """Adds `is_live`: a command runs it now, by the database's clock, which all machines share."""
        live = models.Case(models.When(renewed__gt=Now() - LEASE, then=True), default=False)
        return self.annotate(is_live=live)


class Batch(models.Model):
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, related_name="+", verbose_name=_("user")
    )
    name = models.CharField(_("file"), max_length=200)
    digest = models.CharField(max_length=64)  # Of the prompts.
    model = models.CharField(_("model"), max_length=320, blank=True)
    approved = models.JSONField(_("approved tools"), default=list)
    schema_digest = models.CharField(max_length=64, blank=True)

    total = models.PositiveIntegerField(_("rows"))
    completed = models.PositiveIntegerField(_("completed"), default=0)
    failed = models.PositiveIntegerField(_("failed"), default=0)
    tokens = models.PositiveBigIntegerField(_("tokens"), default=0)

    runner = models.CharField(max_length=ID_LENGTH, blank=True)  # The command that holds the lease.
    renewed = models.DateTimeField(null=True)
    created = models.DateTimeField(_("started"), default=timezone.now)
    updated = models.DateTimeField(_("last active"), default=timezone.now)

    objects = BatchQuerySet.as_manager()

    class Meta:
        verbose_name = _("batch")
        verbose_name_plural = _("batches")
        default_permissions = ("view",)

    def __str__(self) -> str:
        return f"Batch {self.pk}"


class BatchRow(models.Model):
    """Made when its row is first started. It outlives a deleted thread, so that the row is not run twice."""

    batch = models.ForeignKey(Batch, models.CASCADE, related_name="rows", db_index=False)
    number = models.PositiveIntegerField()
    thread = models.OneToOneField(Thread, models.SET_NULL, null=True, related_name="+")

    class Meta:
        default_permissions = ()
        constraints = (models.UniqueConstraint(fields=["batch", "number"], name="ai_batch_row_number"),)

    def __str__(self) -> str:
        return f"Row {self.number}"
