"""A flow, its immutable versions, and a revision for each change. `changes` writes all three."""

import re
from typing import Any, Self

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from .engine import limits
from .errors import NotFound

NAME = re.compile(f"[a-z0-9_-]{{1,{limits.NAME_CHARACTERS}}}")
LARGEST_NUMBER = 2**31 - 1


class State(models.Model):
    """What a change can alter. A flow that does not exist yet is deleted and at version 0."""

    version = models.PositiveIntegerField(default=0)
    published = models.PositiveIntegerField(null=True)
    deleted = models.BooleanField(default=True)

    class Meta:
        abstract = True


class Authored(models.Model):
    """A row that says who made it, and never changes."""

    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    through_assistant = models.BooleanField(default=False)
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        abstract = True

    def save(self, *args: Any, **kwargs: Any) -> None:
        if not self._state.adding:
            raise TypeError(f"A {self._meta.verbose_name} never changes. Add a new one.")
        super().save(*args, **kwargs)


def _no_flow(name: str) -> NotFound:
    return NotFound(gettext("There is no flow named “%s”.") % name[: limits.NAME_CHARACTERS])


class FlowQuerySet(models.QuerySet["Flow"]):
    def named(self, name: str, *, even_deleted: bool = False) -> "Flow":
        flow = self.filter(name=name).first() if NAME.fullmatch(name) else None
        if flow is None:
            raise _no_flow(name)
        if not even_deleted:
            flow.must_exist()
        return flow

    def revisions_in_all(self) -> int:
        """Rises with each change to any of these flows."""
        total: int = self.aggregate(total=models.Sum("revision", default=0))["total"]
        return total


class Flow(State):
    name = models.CharField(max_length=limits.NAME_CHARACTERS, unique=True)
    revision = models.PositiveIntegerField(default=0)

    objects = FlowQuerySet.as_manager()

    class Meta:
        verbose_name = _("flow")
        verbose_name_plural = _("flows")

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("flows:detail", args=[self.name])

    def must_exist(self) -> None:
        if self.deleted:
            detail = gettext("The flow “%(name)s” was deleted. Restore version %(number)s to bring it back.")
            raise NotFound(detail % {"name": self.name, "number": self.version})

    def highest_number(self) -> int:
        """Higher than `version` after a draft was undone, since that stays in the history."""
        highest: int = self.versions.aggregate(number=models.Max("number", default=0))["number"]
        return highest

    def last_change_was(self, action: str, number: int) -> bool:
        """Whether the newest revision published or restored that version, or deleted the flow."""
        if not self.revisions.filter(number=self.revision, action=action).exists():
            return False
        if action == Revision.Action.RESTORE:
            return self.numbered(self.version).restored_from == number
        return action == Revision.Action.DELETE or self.published == number

    def numbered(self, number: int) -> "Version":
        if not 1 <= number <= self.version and not self.version < number <= self.highest_number():
            detail = gettext("The flow “%(name)s” has no version %(number)s. Its newest is %(newest)s.")
            raise NotFound(detail % {"name": self.name, "number": number, "newest": self.version})
        return self.versions.get(number=number)


class VersionQuerySet(models.QuerySet["Version"]):
    def outlines(self) -> Self:
        """Leaves out the documents, which lists do not need."""
        return self.select_related("flow", "author").defer("document")

    def newest_of(self, name: str) -> "Version":
        """With its flow, in one query."""
        newest = self.select_related("flow").filter(flow__name=name, number=models.F("flow__version"))
        if not (found := list(newest) if NAME.fullmatch(name) else None):
            raise _no_flow(name)
        found[0].flow.must_exist()
        return found[0]

    def newest_of_each_flow(self, *, deleted: bool = False) -> Self:
        newest = self.filter(flow__deleted=deleted, number=models.F("flow__version"))
        return newest.outlines().order_by("flow__name")


class Version(Authored):
    flow = models.ForeignKey(Flow, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField()
    document = models.JSONField()
    issues = models.JSONField(default=list)
    restored_from = models.PositiveIntegerField(null=True)
    # These two are copied from the document, so that lists need not load it.
    title = models.TextField()
    description = models.TextField(default="")

    objects = VersionQuerySet.as_manager()

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["flow", "number"], name="flows_one_version_a_number")]

    def __str__(self) -> str:
        return f"{self.flow} v{self.number}"


class Revision(State, Authored):
    """The state that one change left a flow in."""

    class Action(models.TextChoices):
        SAVE = "save"
        PUBLISH = "publish"
        RESTORE = "restore"
        DELETE = "delete"
        UNDO = "undo"

    flow = models.ForeignKey(Flow, models.CASCADE, related_name="revisions")
    number = models.PositiveIntegerField()
    action = models.CharField(max_length=10, choices=Action)
    # The number of the revision that can be undone next. It is this revision's own number, except after an
    # undo, when it is that of the revision whose state came back.
    in_effect = models.PositiveIntegerField()

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["flow", "number"], name="flows_one_revision_a_number")]

    def __str__(self) -> str:
        return f"{self.flow} r{self.number}"

    def previous(self) -> "Revision":
        """Returns the state before this change. Before the first revision, the flow counts as deleted."""
        earlier = self.flow.revisions.filter(number=self.number - 1).first()
        return earlier or Revision(flow=self.flow, number=0, in_effect=0)
