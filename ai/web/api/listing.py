"""A user's threads, newest first."""

from datetime import UTC, datetime, timedelta
from typing import Any

from django.conf import settings
from django.db.models import QuerySet

from ai.models import Thread
from ai.models.credentials import User
from ai.models.search import finding
from ai.web.api import paging

PAGE_SIZE = 50


def thread_out(thread: Thread) -> dict[str, Any]:
    fields = ("id", "title", "archived", "context", "created", "updated")
    return {name: getattr(thread, name) for name in fields} | {"head": thread.head or None}


def thread_page(
    user: User, search: str = "", *, archived: bool | None = False, cursor: str | None = None
) -> dict[str, Any]:
    """With None for `archived`, it has both kinds."""
    threads = Thread.objects.owned_by(user).exclude(kind=Thread.Kind.BATCH).order_by("-updated", "-id")
    if archived is not None:
        threads = threads.filter(archived=archived)
    if cursor:
        microseconds, last_id = paging.read_cursor(cursor, r"([0-9]{1,17})-(\w+)").groups()
        at = _epoch() + timedelta(microseconds=int(microseconds))
        threads = threads.filter(updated__lte=at).exclude(updated=at, id__gte=last_id)
    if search.strip():
        return _search_page(user, threads, search.strip())
    found, older = paging.take(threads, PAGE_SIZE, _cursor)
    return {"data": [thread_out(thread) for thread in found], "next": older}


def _search_page(user: User, threads: QuerySet[Thread], search: str) -> dict[str, Any]:
    matching = finding.find(user, threads, search, PAGE_SIZE + 1)
    found, older = paging.take(matching, PAGE_SIZE, lambda each: _cursor(each.thread))
    return {"data": [thread_out(thread) | {"match": match} for thread, match in found], "next": older}


def _cursor(thread: Thread) -> str:
    return f"{(thread.updated - _epoch()) // timedelta(microseconds=1)}-{thread.pk}"


def _epoch() -> datetime:
    return datetime(1970, 1, 1, tzinfo=UTC if settings.USE_TZ else None)
