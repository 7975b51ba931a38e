"""The steps of `ai_batch`: check everything, run the rows, write the output."""

import asyncio
import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any

from django.utils import timezone

from ai.batch import store, target
from ai.batch.columns import OWN_COLUMNS, Columns, field_names
from ai.batch.formats import json_line
from ai.batch.job import Job
from ai.batch.progress import Progress
from ai.batch.reading.rows import Rows
from ai.batch.runner import Runner
from ai.batch.store import Tally
from ai.core.errors import Invalid
from ai.models import Batch

SECONDS_TO_CANCEL = 5


@dataclass(frozen=True)
class Output:
    file: str | None
    stdout: IO[str]
    with_threads: bool = False
    with_notices: bool = False

    @property
    def own_columns(self) -> tuple[str, ...]:
        optional = {"notices": self.with_notices, "thread": self.with_threads}
        return (*OWN_COLUMNS, *(name for name, is_wanted in optional.items() if is_wanted))


def dry_run(job: Job, rows: Rows, output: Output, progress: Progress) -> None:
    columns = Columns(rows, output.own_columns, field_names(job.schema or {}, []))
    _print(output.stdout, (columns.values(row) for row in rows))
    progress.say(f"{rows.count:,} {'row' if rows.count == 1 else 'rows'} read. Nothing was asked.")


def begin(job: Job, rows: Rows, progress: Progress) -> Batch:
    earlier = store.last_batch(job, rows)
    if earlier and earlier.completed < earlier.total:
        differences = store.other_options(earlier, job)
        how = f"--resume and its {', '.join(differences)}" if differences else "--resume"
        progress.say(
            f"An unfinished batch of these prompts exists: {_described(earlier)}. This run asks all rows "
            f"again. To go on with that one instead, use {how}.",
            "yellow",
        )
        if progress.is_terminal:  # Once a new batch exists, it is the one that --resume finds.
            progress.say(f"Starting in {SECONDS_TO_CANCEL} seconds. Ctrl-C cancels.", "yellow")
            time.sleep(SECONDS_TO_CANCEL)
    return store.create(job, rows)


def resume(job: Job, rows: Rows) -> Batch:
    batch = store.last_batch(job, rows)
    if batch is None:
        raise Invalid(
            "There is no batch to resume: this user has run none with these prompts and the same files, "
            "if any. Leave out --resume."
        )
    if differences := store.other_options(batch, job):
        raise Invalid(
            f"There is no batch to resume with these options: the one with these prompts had another "
            f"{', '.join(differences)}. Give the same options, or leave out --resume."
        )
    store.take_over(batch)
    return batch


def _described(batch: Batch) -> str:
    started = timezone.localtime(batch.created) if timezone.is_aware(batch.created) else batch.created
    return f"started {started:%Y-%m-%d %H:%M}, {batch.completed:,} of {batch.total:,} rows completed"


def run(job: Job, batch: Batch, rows: Rows, output: Output, progress: Progress) -> bool:
    """True when every row completed and the output is written."""
    before = store.tally(batch, rows) if batch.rows.exists() else Tally()
    if before.completed:
        progress.say(f"Resuming: {before.completed:,} of {rows.count:,} rows are kept.")
    runner = Runner(job, batch, rows, Tally(completed=before.completed, tokens=before.tokens), progress)
    with progress.showing(rows.count, runner.tally):
        asyncio.run(_run_until_signal(runner))
    tally = store.tally(batch, rows)
    store.renew(batch, tally, release=True)
    if runner.halted_because:
        progress.say(f"Stopped. {runner.halted_because}", "yellow")
    is_written = _write(job, batch, rows, output, progress)
    progress.summarise(tally)
    if tally.completed < rows.count:
        progress.say("To run the others, repeat the command with --resume.")
    return is_written and tally.completed == rows.count


async def _run_until_signal(runner: Runner) -> None:
    loop = asyncio.get_running_loop()
    with _on_first_signal(lambda: loop.call_soon_threadsafe(runner.halt, "The command was interrupted.")):
        await runner.run()


@contextlib.contextmanager
def _on_first_signal(react: Callable[[], object]) -> Iterator[None]:
    """A second signal ends the process at once, which loses no finished row either."""

    def handle(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        react()

    is_main = threading.current_thread() is threading.main_thread()  # No other thread may handle signals.
    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM) if is_main}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _write(job: Job, batch: Batch, rows: Rows, output: Output, progress: Progress) -> bool:
    results = (result for _, result in store.with_results(batch, rows))
    columns = Columns(
        rows, output.own_columns, [] if job.schema is None else field_names(job.schema, results)
    )
    numbers = rows.from_workbook and (output.file or "").lower().endswith(".xlsx")
    records = (
        columns.values(row, result, numbers=numbers) for row, result in store.with_results(batch, rows)
    )
    try:
        if output.file is None:
            _print(output.stdout, records)
        else:
            target.write_file(output.file, columns.names, records, progress.say)
            progress.say(f"Wrote {output.file}.")
    except OSError as error:
        progress.say(
            f"Cannot write {output.file or 'the output'}: {error.strerror}. "
            "The answers are stored: repeat the command with --resume and another --out.",
            "red",
        )
        return False
    return True


def _print(stdout: IO[str], records: Iterable[dict[str, Any]]) -> None:
    if reconfigure := getattr(stdout, "reconfigure", None):
        reconfigure(encoding="utf-8")  # JSON Lines is UTF-8, whatever the locale.
    try:
        for record in records:
            stdout.write(json_line(record))
        stdout.flush()
    except BrokenPipeError:  # As with `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
