"""Deletes what is past its time, a little at once. Every process does it, so no cron job is needed."""

import asyncio
from datetime import timedelta
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from ai import conf
from ai.models import AuditRecord, EventBatch, File, Thread, Turn, db

KEEP_PIECES = KEEP_UNUSED_FILES = timedelta(days=1)
_ROWS_AT_ONCE = 500
_THREADS_AT_ONCE = 20


async def prune() -> None:
    for rows, at_once in _overdue():
        while await db.read(rows.exists):
            await db.write(_delete_some, rows, at_once)
            await asyncio.sleep(0.05)


def _overdue() -> list[tuple[QuerySet[Any], int]]:
    now, config = timezone.now(), conf.current()
    old = now - KEEP_PIECES
    overdue: list[tuple[QuerySet[Any], int]] = [
        (EventBatch.objects.filter(pieces=True, created__lt=old, turn__ended__lt=old), _ROWS_AT_ONCE),
        (
            File.objects.filter(is_used=False, created__lt=now - KEEP_UNUSED_FILES).defer("text"),
            _THREADS_AT_ONCE,
        ),
    ]
    if days := config.audit_retention_days:
        overdue.append((AuditRecord.objects.filter(created__lt=now - timedelta(days=days)), _ROWS_AT_ONCE))
    if days := config.thread_retention_days:
        busy = Exists(Turn.objects.filter(thread=OuterRef("pk"), ended=None))
        overdue.append(
            (Thread.objects.filter(~busy, updated__lt=now - timedelta(days=days)), _THREADS_AT_ONCE)
        )
    return overdue


def _delete_some(rows: QuerySet[Any], at_once: int) -> None:
    rows.filter(pk__in=list(rows.values_list("pk", flat=True)[:at_once])).delete()
