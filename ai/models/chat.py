"""Threads, their turns, and what was said and sent in them."""

from collections.abc import Sequence
from typing import Any

from django.conf import settings
from django.db import models
from django.utils import timezone

from ai.core.errors import NotFound
from ai.core.events import TurnStatus, Usage
from ai.core.parts import Part, from_stored, text_of, to_stored
from ai.core.text import ID_LENGTH, new_id
from ai.models import prepared
from ai.models.search.full_text import TermsField

OPEN = (TurnStatus.queued.value, TurnStatus.running.value, TurnStatus.waiting.value)
COUNTS = ("prompt_tokens", "completion_tokens", "cached_tokens", "reasoning_tokens")
MAX_TITLE_LENGTH = 200
MAX_KEY_LENGTH = 200
# The threads that can be searched, and hold something that the search index lacks.
NOT_INDEXED = ~models.Q(kind="batch") & (
    models.Q(indexed_turns__lt=models.F("turn_count")) | ~models.Q(indexed_title=models.F("title"))
)


class ThreadManager(models.Manager["Thread"]):
    def owned_by(self, user: Any) -> models.QuerySet["Thread"]:
        return self.filter(owner_id=user.pk)

    def find(self, user: Any, id: str, *, lock: bool = False) -> "Thread":
        if thread := prepared.first(Thread, pk=id, owner=user.pk, lock=lock):
            return thread
        raise NotFound("There is no such thread. It may have been deleted.")


class Thread(models.Model):
    class Kind(models.TextChoices):
        CHAT = "chat"
        DEFAULT = "default"  # The one that /ai/chat talks in.
        BATCH = "batch"

    id = models.CharField(primary_key=True, max_length=ID_LENGTH, default=new_id)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+", db_index=False)
    kind = models.CharField(max_length=7, choices=Kind, default=Kind.CHAT)
    title = models.CharField(max_length=MAX_TITLE_LENGTH, blank=True)
    context = models.TextField(blank=True)  # Which page or object its user has open.
    archived = models.BooleanField(default=False)
    turn_count = models.PositiveIntegerField(default=0)
    head = models.CharField(max_length=ID_LENGTH, blank=True)  # The last turn of the shown branch.
    pending_version = models.PositiveIntegerField(default=0)  # Rises when its queue or its steers change.
    # The last workers that began to watch it. They are sent the start of a turn without asking for it.
    watched_by = models.JSONField(null=True)
    # By model id. Set where this thread's text has more tokens than the estimate says.
    context_tokens = models.JSONField(null=True)
    indexed_turns = models.PositiveIntegerField(default=0)  # The search index has all of this many turns.
    indexed_title = models.CharField(max_length=MAX_TITLE_LENGTH, blank=True)
    created = models.DateTimeField(default=timezone.now)
    updated = models.DateTimeField(default=timezone.now)

    objects = ThreadManager()

    class Meta:
        default_permissions = ()
        indexes = (
            models.Index(fields=["owner", "-updated", "-id"], name="ai_thread_newest"),
            models.Index(fields=["owner"], condition=NOT_INDEXED, name="ai_thread_not_indexed"),
        )
        constraints = (
            models.UniqueConstraint(
                fields=["owner"], condition=models.Q(kind="default"), name="ai_one_default_thread"
            ),
        )

    def __str__(self) -> str:
        return f"Thread {self.pk}"  # The title is private, and the admin lists what a deletion removes.

    def open_turn(self) -> "Turn | None":
        return prepared.first(Turn, thread=self.pk, ended=None) if self.turn_count else None


class TurnManager(models.Manager["Turn"]):
    def find(self, user: Any, id: str, *, lock: bool = False) -> "Turn":
        """Lock a turn before changing it, so that two changes cannot both pass. SQLite locks everything."""
        if turn := prepared.first(Turn, pk=id, user=user.pk, lock=lock):
            return turn
        raise NotFound("There is no such turn. Its thread may have been deleted.")


class Turn(models.Model):
    NO_MODEL = ""  # The `model` of a turn that only makes one call, which an MCP client chose.

    id = models.CharField(primary_key=True, max_length=ID_LENGTH, default=new_id)
    thread = models.ForeignKey(Thread, models.CASCADE, related_name="turns", db_index=False)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+", db_index=False)
    number = models.PositiveIntegerField()  # From 1, in the order of starting, over all branches.
    # Turns are deleted only with their whole thread, so Django need not follow this chain to delete them.
    parent = models.ForeignKey(
        "self", models.DO_NOTHING, null=True, related_name="+", db_constraint=False, db_index=False
    )
    shown = models.BooleanField(default=True)  # On the path to the thread's head.
    is_retry = models.BooleanField(default=False)  # A retry goes on from its parent, with no question.
    key = models.CharField(max_length=MAX_KEY_LENGTH, null=True)  # noqa: DJ001  # NULLs may repeat.

    model = models.CharField(max_length=320)  # The id of a Choice.
    model_picked = models.BooleanField(default=False)  # If not, any default model will do.
    output_schema = models.JSONField(null=True)
    preapproved = models.JSONField(default=list)  # Names of tools that run without asking.
    attended = models.BooleanField(default=True)  # If not, a call that needs approval is denied.
    exempt = models.BooleanField(default=False)  # From the limits on how many turns a user runs.

    status = models.CharField(max_length=9, default=TurnStatus.running.value)
    runner = models.CharField(max_length=ID_LENGTH, blank=True)  # The worker that holds the lease, if any.
    renewed = models.DateTimeField(null=True)  # By the database's clock, which all machines share.
    stop_requested = models.BooleanField(default=False)
    seq = models.PositiveIntegerField(default=0)  # The last event of the last recorded step.
    step = models.CharField(max_length=ID_LENGTH, blank=True)  # Shows whether a commit went through.
    rounds = models.PositiveIntegerField(default=0)
    notes = models.JSONField(null=True)  # What the next worker needs to go on as this one would have.
    workers_lost = models.PositiveSmallIntegerField(default=0)
    # Set from when a worker lets go of the turn until the next takes it: whether it left a cut fragment.
    left_fragment = models.BooleanField(null=True)
    unheard = models.BooleanField(default=False)  # It has steers that the model has not been given.
    steered_at = models.PositiveIntegerField(default=0)  # The limit on rounds counts from this round.
    revision = models.PositiveIntegerField(default=0)  # Rises when the user corrects one of its calls.
    amended = models.PositiveIntegerField(
        default=0
    )  # Rises with each correction or undo, which have no event.

    text = models.TextField(blank=True)
    output = models.JSONField(null=True)
    finish = models.CharField(max_length=14, blank=True)
    error = models.TextField(blank=True)
    cause = models.CharField(max_length=20, blank=True)
    prompt_tokens = models.PositiveBigIntegerField(null=True)
    completion_tokens = models.PositiveBigIntegerField(null=True)
    cached_tokens = models.PositiveBigIntegerField(null=True)
    reasoning_tokens = models.PositiveBigIntegerField(null=True)
    answered_by = models.CharField(max_length=320, blank=True)  # Set once a fallback has taken over.
    notices = models.JSONField(null=True)  # For the user.
    summary = models.TextField(blank=True)  # Of the branch up to and including this turn.

    created = models.DateTimeField(default=timezone.now)
    ended = models.DateTimeField(null=True)

    objects = TurnManager()

    class Meta:
        default_permissions = ()
        indexes = (
            models.Index(fields=["user", "status"], name="ai_turn_of_user"),
            models.Index(fields=["renewed"], condition=models.Q(ended=None), name="ai_turn_open"),
        )
        constraints = (
            models.UniqueConstraint(fields=["thread", "number"], name="ai_turn_number"),
            models.UniqueConstraint(fields=["thread", "key"], name="ai_turn_key"),
            models.UniqueConstraint(
                fields=["thread"], condition=models.Q(ended=None), name="ai_one_open_turn"
            ),
        )

    def __str__(self) -> str:
        return f"Turn {self.pk}"

    @property
    def is_open(self) -> bool:
        return self.status in OPEN

    @property
    def retry_of(self) -> str | None:
        return self.parent_id if self.is_retry else None

    @property
    def usage(self) -> Usage | None:
        if self.prompt_tokens is None or self.completion_tokens is None:
            return None
        return Usage(**{name: getattr(self, name) for name in COUNTS})


class Message(models.Model):
    class Role(models.TextChoices):
        USER = "user"
        ASSISTANT = "assistant"
        TOOL = "tool"
        STEER = "steer"  # The user's words in the middle of a turn.
        CUT = "cut"  # The fragment of a round that lost its worker, and was asked again.
        NOTE = "note"  # What the model was told beside the conversation. The user never sees it.

    turn = models.ForeignKey(Turn, models.CASCADE, related_name="messages")
    role = models.CharField(max_length=9, choices=Role)
    parts = models.JSONField(default=list)  # In the form that `ai.core.parts.to_stored` gives.
    search_text = models.TextField(blank=True)  # A copy of the text parts, which searches read.
    partial = models.BooleanField(default=False)  # Cut short by Stop, a failure or a crash.
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Message {self.pk}"

    @classmethod
    def of(cls, turn_id: str, role: str, parts: Sequence[Part], *, partial: bool = False) -> "Message":
        searched = "" if role == cls.Role.CUT else text_of(parts)
        return cls(turn_id=turn_id, role=role, parts=to_stored(parts), search_text=searched, partial=partial)

    def read_parts(self) -> list[Part]:
        return from_stored(self.parts)


class SearchBlock(models.Model):
    """The search terms of a run of a thread's messages, or with turn 0, of its title."""

    thread = models.ForeignKey(Thread, models.CASCADE, related_name="+", db_index=False)
    first_turn = models.PositiveIntegerField()  # A turn's number.
    last_turn = models.PositiveIntegerField()
    last_message = models.BigIntegerField()
    terms = TermsField()

    class Meta:
        default_permissions = ()
        indexes = (models.Index(fields=["thread", "last_message"], name="ai_searchblock_newest"),)

    def __str__(self) -> str:
        return f"Search block {self.pk}"
