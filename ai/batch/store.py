"""A batch in the database. A row's result is read from its turns, so there is no second copy to lose."""

import hashlib
import itertools
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from django.db.models import Exists
from django.db.models.functions import Now
from django.utils import timezone

from ai.batch.job import Job
from ai.batch.reading.rows import Row, Rows
from ai.core.errors import Busy, NotFound
from ai.core.text import new_id
from ai.models import Batch, BatchRow, Thread, Turn

PAGE = 200
CUT_OFF = {
    "length": "The answer was cut off at the length limit.",
    "content_filter": "The answer was cut off by the provider's filter.",
}


@dataclass(frozen=True)
class Result:
    status: str  # A turn's, or "pending" before it has one, or "deleted" with its thread.
    thread: str | None = None
    turn: str | None = None
    answer: str = ""
    output: Any = None
    error: str = ""
    cause: str = ""
    tokens: int = 0
    notices: tuple[str, ...] = ()


PENDING = Result("pending")
DELETED = Result("deleted", error="The row's thread was deleted, and its answer with it.")


@dataclass
class Tally:
    completed: int = 0
    failed: int = 0
    tokens: int = 0


def _options(job: Job) -> dict[str, Any]:
    schema = json.dumps(job.schema, sort_keys=True).encode()
    return {
        "model": job.model or "",
        "approved": sorted(job.approve),
        "schema_digest": "" if job.schema is None else hashlib.sha256(schema).hexdigest(),
    }


def last_batch(job: Job, rows: Rows) -> Batch | None:
    """The newest with these prompts: with the same options, if there is one."""
    batches = list(Batch.objects.with_liveness().filter(user=job.user, digest=rows.digest).order_by("-pk"))
    return min(batches, key=lambda batch: bool(other_options(batch, job)), default=None)


def other_options(batch: Batch, job: Job) -> list[str]:
    flags = {"model": "--model", "approved": "--approve", "schema_digest": "--schema"}
    return [flags[name] for name, value in _options(job).items() if getattr(batch, name) != value]


def create(job: Job, rows: Rows) -> Batch:
    lease = {"runner": new_id(), "renewed": Now()}
    fields = {"name": job.name[-200:], "digest": rows.digest, "total": rows.count}
    return Batch.objects.create(user=job.user, **fields, **_options(job), **lease)


def take_over(batch: Batch) -> None:
    """Waits out a killed command's lease, and refuses as soon as a live one renews it."""
    this = Batch.objects.filter(pk=batch.pk)
    seen, batch.runner = batch.renewed, new_id()
    while not this.with_liveness().filter(is_live=False).update(runner=batch.runner, renewed=Now()):  # type: ignore[misc]
        if (now := this.first()) is None:
            raise NotFound("The batch was deleted.")
        if now.renewed not in (seen, None):
            raise Busy("Another command is running this batch. Wait for it, or stop it first.")
        time.sleep(0.2)


def renew(batch: Batch, tally: Tally, *, release: bool = False) -> bool:
    """Also stores the figures for the admin. False when the batch is no longer this command's."""
    ours = Batch.objects.filter(pk=batch.pk, runner=batch.runner)
    return bool(ours.update(renewed=None if release else Now(), updated=timezone.now(), **vars(tally)))


def open_thread(batch: Batch, row: Row) -> Result:
    """Safe to repeat, as it is when a commit's answer was lost."""
    started = BatchRow.objects.filter(batch=batch, number=row.number)
    is_started = Batch.objects.filter(pk=batch.pk).values_list(Exists(started), flat=True).first()
    if is_started is None:  # The batch went with its user.
        return DELETED
    if is_started:
        return results(batch, row.number, row.number)[row.number]
    thread = Thread.objects.create(owner_id=batch.user_id, kind=Thread.Kind.BATCH)
    BatchRow.objects.create(batch=batch, number=row.number, thread=thread)
    return Result("pending", thread.pk)


def pages(rows: Rows) -> Iterator[list[Row]]:
    remaining = iter(rows)
    while page := list(itertools.islice(remaining, PAGE)):
        yield page


def results(batch: Batch, first: int, last: int) -> dict[int, Result]:
    """Of the rows from `first` to `last` that were ever started."""
    started = batch.rows.filter(number__range=(first, last))
    threads = dict(started.values_list("number", "thread_id"))
    latest: dict[str | None, Result] = {None: DELETED}
    for turn in Turn.objects.filter(thread_id__in=threads.values()).order_by("number").defer("output_schema"):
        earlier = latest.get(turn.thread_id)
        # What its user went on to say in the browser is not the row's answer, but a retry there is.
        if earlier is None or turn.retry_of == earlier.turn:
            result = result_of(turn)
            latest[turn.thread_id] = replace(result, tokens=result.tokens + (earlier or PENDING).tokens)
    return {number: latest.get(thread) or Result("pending", thread) for number, thread in threads.items()}


def result_of(turn: Turn) -> Result:
    tokens = (turn.prompt_tokens or 0) + (turn.completion_tokens or 0)
    error = turn.error or CUT_OFF.get(turn.finish, "")
    notices = tuple(turn.notices or ())
    return Result(
        turn.status, turn.thread_id, turn.pk, turn.text, turn.output, error, turn.cause, tokens, notices
    )


def with_results(batch: Batch, rows: Rows) -> Iterator[tuple[Row, Result]]:
    for page in pages(rows):
        found = results(batch, page[0].number, page[-1].number)
        yield from ((row, found.get(row.number, PENDING)) for row in page)


def tally(batch: Batch, rows: Rows) -> Tally:
    counted = Tally()
    for _, result in with_results(batch, rows):
        counted.completed += result.status == "completed"
        counted.failed += result.status in ("failed", "deleted")
        counted.tokens += result.tokens
    return counted
