"""Brings the index up to date. Turns and searches do nothing for it: these are chores of the workers.

A migration calls this too, so it takes its models from the threads that it is given.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from django.db import connection
from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery, Sum
from django.db.models.functions import Coalesce
from django.utils import timezone

from ai.models import db
from ai.models.chat import NOT_INDEXED, Thread, Turn
from ai.models.search import full_text, words

THREADS_A_STEP = 50
_QUIET_FOR = timedelta(minutes=10)
_LONGEST_RUSH = 60  # Seconds.
_TURNS_BEHIND = 100  # Of one user. Each of their searches reads these.
# A step is a transaction, which on SQLite holds up all other writers.
_MESSAGES_A_STEP = 900
_CHARACTERS_A_STEP = 25_000
_CHARACTERS_A_STEP_ALONE = 100_000  # In a migration, which holds up nobody.
# A search reads a block's messages for a snippet. This also keeps its terms far below a tsvector's 1 MB.
_CHARACTERS_A_BLOCK = 12_000


class _Said(NamedTuple):
    turn: int
    message: int
    text: str


async def catch_up(is_rush: Callable[[], bool] = lambda: False) -> None:
    """Threads that are in use wait, to make fuller blocks, unless their owner's searches would get slow."""
    behind = Thread.objects.filter(NOT_INDEXED)
    lags = behind.values("owner").annotate(lag=Sum(F("turn_count") - F("indexed_turns")))
    busy = Exists(Turn.objects.filter(thread=OuterRef("pk"), ended=None))
    quiet = Q(~busy, updated__lt=timezone.now() - _QUIET_FOR)
    due = behind.filter(quiet | Q(owner__in=lags.filter(lag__gt=_TURNS_BEHIND).values("owner")))
    ids = await db.read(lambda: list(due.values_list("pk", flat=True)))
    steps = _Steps(is_rush)
    for first in range(0, len(ids), THREADS_A_STEP):
        threads = Thread.objects.filter(pk__in=ids[first : first + THREADS_A_STEP])
        await steps.take(index_some, threads, _CHARACTERS_A_STEP)


async def erase_deleted_words(is_rush: Callable[[], bool] = lambda: False) -> None:
    """FTS5 only notes a deletion, and keeps the words until their part of the index is written anew."""
    if connection.vendor == "sqlite":
        await db.write(full_text.merge_some, begin=True)
        await _Steps(is_rush).take(full_text.merge_some)


class _Steps:
    """A rush of turns goes first, for a while. Searches also find what is not indexed."""

    def __init__(self, is_rush: Callable[[], bool]) -> None:
        self._is_rush, self._waits_until = is_rush, time.monotonic() + _LONGEST_RUSH

    async def take(self, step: Callable[..., bool], *arguments: Any) -> None:
        """Rests after each step for as long as it took, so that turns get the database half of the time."""
        is_done = False
        while not is_done:
            while self._is_rush() and time.monotonic() < self._waits_until:  # noqa: ASYNC110
                await asyncio.sleep(1)
            began = time.monotonic()
            is_done = await db.write(step, *arguments)
            await asyncio.sleep(time.monotonic() - began)


def index_some(threads: QuerySet[Any], most_characters: int = _CHARACTERS_A_STEP_ALONE) -> bool:
    """One step, which needs a transaction. Returns whether these threads are now up to date."""
    turns, blocks = _rows(threads, "Turn"), _rows(threads, "SearchBlock")
    # The lock keeps out new turns, renames, deletion, and another process that does the same.
    locked = threads.filter(NOT_INDEXED).select_for_update(no_key=True).order_by("pk")
    owners = dict(locked.values_list("pk", "owner"))
    # Ask this before reading the messages, since a turn may add its last one and end at any moment.
    busy = list(turns.filter(thread__in=owners, ended=None).values_list("thread", flat=True))
    behind = _rows(threads, "Thread").filter(pk__in=owners)
    new, is_all = _new_messages(behind, most_characters)
    if is_all:
        renamed = dict(behind.exclude(indexed_title=F("title")).values_list("pk", "title"))
        blocks.filter(thread__in=renamed, last_turn=0).delete()
        titles = [(thread, [_Said(0, 0, title)]) for thread, title in renamed.items()]
        behind.exclude(pk__in=busy).update(indexed_title=F("title"), indexed_turns=F("turn_count"))
        behind.filter(pk__in=busy).update(indexed_title=F("title"), indexed_turns=F("turn_count") - 1)
        new += titles
    blocks.bulk_create(
        blocks.model(
            thread_id=thread,
            first_turn=first.turn,
            last_turn=last.turn,
            last_message=last.message,
            terms=f"{full_text.owner_term(owners[thread])} {words.terms_of(text)}",
        )
        for thread, said in new
        for first, last, text in _in_blocks(said)
    )
    return is_all


def _rows(threads: QuerySet[Any], model: str) -> QuerySet[Any]:
    rows: QuerySet[Any] = threads.model._meta.apps.get_model("ai", model)._base_manager.using(threads.db)
    return rows


def _new_messages(threads: QuerySet[Any], most_characters: int) -> tuple[list[tuple[str, list[_Said]]], bool]:
    """Some messages that are not indexed, by thread, and whether those are all.

    Messages are never changed, and those of one thread are committed in the order of their ids.
    """
    blocks = _rows(threads, "SearchBlock").filter(thread=OuterRef("turn__thread"))
    newest = Coalesce(Subquery(blocks.order_by("-last_message").values("last_message")[:1]), 0)
    messages = _rows(threads, "Message").order_by("turn__thread", "pk")
    new = messages.filter(
        turn__thread__in=threads, turn__number__gt=F("turn__thread__indexed_turns"), pk__gt=newest
    )
    ids = list(new.exclude(search_text="").values_list("pk", flat=True)[:_MESSAGES_A_STEP])
    rows = messages.filter(pk__in=ids).values_list("turn__thread", "turn__number", "pk", "search_text")
    said: dict[str, list[_Said]] = defaultdict(list)
    characters = 0
    for thread, turn, message, text in rows.iterator(chunk_size=50):
        if characters > most_characters:
            return list(said.items()), False
        said[thread].append(_Said(turn, message, text))
        characters += len(text)
    return list(said.items()), len(ids) < _MESSAGES_A_STEP


def _in_blocks(said: Sequence[_Said]) -> Iterator[tuple[_Said, _Said, str]]:
    """Each block's first and last message, and its folded text. A long message is spread over several."""
    first, text = said[0], ""
    for each in said:
        for stretch in words.stretches_of(each.text):
            if len(text) >= _CHARACTERS_A_BLOCK:
                yield first, each, text
                first, text = each, ""
            text += f" {stretch}"
    yield first, said[-1], text
