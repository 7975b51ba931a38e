"""A user's threads, newest first."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import connection
from django.db.models import OuterRef, Q, QuerySet, Subquery

from ai.core.errors import Invalid
from ai.models import Message, Thread
from ai.models.credentials import User
from ai.web.api import paging

PAGE_SIZE = 50
MAX_SEARCH_CHARACTERS = 200


def thread_out(thread: Thread) -> dict[str, Any]:
    fields = ("id", "title", "archived", "context", "created", "updated")
    return {name: getattr(thread, name) for name in fields} | {"head": thread.head or None}


def thread_page(
    user: User, search: str = "", *, archived: bool = False, cursor: str | None = None
) -> dict[str, Any]:
    threads = Thread.objects.owned_by(user).filter(archived=archived).exclude(kind=Thread.Kind.BATCH)
    if search.strip():
        threads = _containing(threads, search.strip())
    if cursor:
        microseconds, last_id = paging.read_cursor(cursor, r"([0-9]{1,17})-(\w+)").groups()
        at = _epoch() + timedelta(microseconds=int(microseconds))
        threads = threads.filter(updated__lte=at).exclude(updated=at, id__gte=last_id)
    found, older = paging.take(threads.order_by("-updated", "-id"), PAGE_SIZE, _cursor)
    return {"data": [thread_out(thread) for thread in found], "next": older}


def _cursor(thread: Thread) -> str:
    return f"{(thread.updated - _epoch()) // timedelta(microseconds=1)}-{thread.pk}"


def _epoch() -> datetime:
    return datetime(1970, 1, 1, tzinfo=UTC if settings.USE_TZ else None)


def _containing(threads: QuerySet[Thread], text: str) -> QuerySet[Thread]:
    if len(text) > MAX_SEARCH_CHARACTERS:
        raise Invalid(f"A search may have at most {MAX_SEARCH_CHARACTERS} characters.")
    lookup = "icontains"
    if connection.vendor == "sqlite" and any(
        not each.isascii() and each.upper() != each.lower() for each in text
    ):
        lookup, text = "iregex", re.escape(text)  # SQLite's LIKE ignores the case of ASCII letters only.
    said = Message.objects.filter(turn__thread=OuterRef("pk"), **{f"search_text__{lookup}": text})
    # With EXISTS, PostgreSQL would read every user's messages first.
    threads = threads.alias(match=Subquery(said.values("pk")[:1]))
    return threads.filter(Q(**{f"title__{lookup}": text}) | Q(match__isnull=False))
