"""What ends when a user is deactivated or deleted."""

from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models.signals import post_save, pre_delete
from django.dispatch import receiver

from ai.core.events import TurnStatus
from ai.models.audit import AuditRecord
from ai.models.call import CallState
from ai.models.chat import Thread, Turn
from ai.models.credentials import Token
from ai.models.pending import still_queued


@transaction.atomic
def end_all_of(user_id: Any) -> None:
    """Revokes the user's tokens for good, withdraws their queued turns, and has workers stop the others."""
    Token.objects.filter(user_id=user_id).delete()
    still_queued().filter(thread__owner_id=user_id).update(withdrawn=True)
    # A waiting turn becomes one that runs with no worker, so that the next worker claims and stops it.
    Turn.objects.filter(pk__in=_lock_open_turns(user_id)).update(
        stop_requested=True, status=TurnStatus.running.value
    )


def _lock_open_turns(user_id: Any) -> list[str]:
    """In the order in which workers lock them, so that the two cannot deadlock."""
    turns = Turn.objects.filter(user_id=user_id, ended=None)
    return list(turns.select_for_update().order_by("pk").values_list("pk", flat=True))


@receiver(post_save, sender=settings.AUTH_USER_MODEL)
def _on_save(instance: Any, created: bool, raw: bool, **kwargs: object) -> None:
    if not (created or raw or instance.is_active):
        end_all_of(instance.pk)


@receiver(pre_delete, sender=settings.AUTH_USER_MODEL)
def _on_delete(instance: Any, **kwargs: object) -> None:
    # Django has listed the rows to delete already, and a running turn may have added more since. So lock
    # the threads and their open turns against that, and delete them from a new list.
    threads = Thread.objects.owned_by(instance)
    list(threads.select_for_update().order_by("pk").values_list("pk"))
    _lock_open_turns(instance.pk)
    threads.delete()
    theirs = AuditRecord.objects.filter(user_id=instance.pk)
    theirs.filter(outcome__in=(CallState.PENDING, CallState.WAITING)).update(outcome=CallState.FAILED)
    theirs.update(arguments=None, corrected=None, unticked=None, reason="")
