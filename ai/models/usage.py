"""What users spend and may spend. It is kept apart from threads, so deleting one gives nothing back."""

from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models
from django.utils.translation import gettext_lazy as _


class DailyUsage(models.Model):
    day = models.DateField(_("day"), db_index=True)
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, related_name="+", db_index=False, verbose_name=_("user")
    )
    model = models.CharField(_("model"), max_length=320)
    turns = models.PositiveIntegerField(_("turns"), default=0)
    prompt_tokens = models.PositiveBigIntegerField(_("prompt tokens"), default=0)
    completion_tokens = models.PositiveBigIntegerField(_("answer tokens"), default=0)
    cached_tokens = models.PositiveBigIntegerField(_("of which cached"), default=0)
    cache_write_tokens = models.PositiveBigIntegerField(_("of which put in the cache"), default=0)
    reasoning_tokens = models.PositiveBigIntegerField(_("of which reasoning"), default=0)
    # The part of the prompt's and the answer's that the provider did not report.
    estimated_tokens = models.PositiveBigIntegerField(_("of which estimated"), default=0)

    class Meta:
        verbose_name = _("usage")
        verbose_name_plural = _("usage")
        default_permissions = ("view",)
        constraints = (models.UniqueConstraint(fields=["user", "day", "model"], name="ai_usage_once"),)

    def __str__(self) -> str:
        return f"{self.day} {self.model}"


def _price(name: Any, **options: Any) -> Any:
    return models.DecimalField(
        name, max_digits=12, decimal_places=4, validators=[MinValueValidator(0)], **options
    )


class Price(models.Model):
    """What a million tokens of one model cost, in whatever currency the site thinks in."""

    model = models.CharField(_("model"), max_length=320, unique=True)
    prompt = _price(_("prompt"))
    cached = _price(_("prompt, from the cache"), null=True, blank=True)
    cache_write = _price(_("prompt, put in the cache"), null=True, blank=True)
    completion = _price(_("answer, with reasoning"))

    class Meta:
        verbose_name = _("price")
        verbose_name_plural = _("prices")
        default_permissions = ()

    def __str__(self) -> str:
        return self.model


class DailyFailure(models.Model):
    day = models.DateField(_("day"))
    cause = models.CharField(_("cause"), max_length=20)
    model = models.CharField(_("model"), max_length=320)
    turns = models.PositiveIntegerField(_("turns"), default=0)

    class Meta:
        verbose_name = _("failures")
        verbose_name_plural = _("failures")
        default_permissions = ("view",)
        constraints = (models.UniqueConstraint(fields=["day", "cause", "model"], name="ai_failure_once"),)

    def __str__(self) -> str:
        return f"{self.day} {self.cause}"


class Allowance(models.Model):
    """Tokens a day for each person. Their own row wins, then their groups' largest, then everyone's."""

    user = models.OneToOneField(
        settings.AUTH_USER_MODEL,
        models.CASCADE,
        null=True,
        blank=True,
        related_name="+",
        verbose_name=_("user"),
    )
    group = models.OneToOneField(
        "auth.Group",
        models.CASCADE,
        null=True,
        blank=True,
        related_name="+",
        verbose_name=_("group"),
        help_text=_("For each member. With neither a user nor a group, the allowance is everyone's."),
    )
    daily_tokens = models.PositiveBigIntegerField(_("tokens a day"))

    class Meta:
        verbose_name = _("allowance")
        verbose_name_plural = _("allowances")
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.user or self.group or _("Everyone"))

    def clean(self) -> None:
        if self.user_id and self.group_id:
            raise ValidationError(_("Choose a user or a group, not both."))


class TurnRate(models.Model):
    """The turns that a user started in this minute. Its lock also makes that user's starts wait in line."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True, related_name="+")
    since = models.DateTimeField()
    started = models.PositiveIntegerField(default=0)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.started} turns since {self.since}"
