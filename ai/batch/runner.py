"""Runs a batch's rows as turns, a bounded number at a time, until they are done or there is no point."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import partial

from ai import conf
from ai.batch import store
from ai.batch.job import Job
from ai.batch.pace import Pace
from ai.batch.progress import Progress
from ai.batch.reading.rows import Row, Rows
from ai.batch.store import Result, Tally
from ai.batch.uploads import Uploads
from ai.core.errors import AssistantError, Conflict, NotFound
from ai.engine import service, worker
from ai.engine.admission import Question, Started, Unattended
from ai.models import Batch, db
from ai.models.credentials import active_user

HOPELESS = ("auth", "quota", "allowance", "no_provider")  # Causes that every other row would meet too.
PROVIDER_FAULTS = ("unavailable", "timeout", "rate_limit", "bad_request", "bad_response")
MOST_FAULTS_IN_A_ROW = 25
RATE_LIMITED_RETRIES = 2
GRACE_SECONDS = 2.0
RENEW_SECONDS = 1.0


class Runner:
    def __init__(self, job: Job, batch: Batch, rows: Rows, tally: Tally, progress: Progress) -> None:
        self.job, self.batch, self.rows, self.tally, self.progress = job, batch, rows, tally, progress
        self.halted_because: str | None = None
        self._pace = Pace()
        self._uploads = Uploads(job.user.pk)
        self._unattended = Unattended(approve=job.approve, ask=job.ask)
        self._halted = asyncio.Event()
        self._grace = 0.0
        self._open: set[str] = set()
        self._faults_in_a_row = 0

    def halt(self, reason: str, grace: float = 0) -> None:
        """Starts no more rows. Those that are running get `grace` seconds, and are then stopped."""
        if self.halted_because is None:
            self.halted_because, self._grace = reason, grace
            self._halted.set()

    async def run(self) -> None:
        worker.start(own_turns_only=True, pace=self._pace)
        work, halted = asyncio.create_task(self._run_all()), asyncio.create_task(self._halted.wait())
        renewing = asyncio.create_task(self._keep_lease())
        try:
            await asyncio.wait([work, halted, renewing], return_when=asyncio.FIRST_COMPLETED)
            await asyncio.wait([work], timeout=self._grace)
        finally:
            work.cancel()
            await asyncio.wait([work])
            await asyncio.gather(*map(self._stop, self._open))
            await worker.shutdown(0)
            halted.cancel()
            renewing.cancel()
        for task in (work, renewing):
            with suppress(asyncio.CancelledError):
                await task  # Raises the task's error, if it had one.

    async def _run_all(self) -> None:
        slots = asyncio.Semaphore(self.job.concurrency)
        async with asyncio.TaskGroup() as running:
            async for row, earlier in self._unfinished():
                if earlier is store.PENDING:  # Ahead of its slot, so that the provider does not wait for it.
                    earlier = await db.until_done(partial(db.write, store.open_thread, self.batch, row))
                await slots.acquire()
                if self.halted_because:
                    return
                running.create_task(self._run_row(row, earlier)).add_done_callback(lambda _: slots.release())

    async def _unfinished(self) -> AsyncIterator[tuple[Row, Result]]:
        """Rows that were never started come first: meanwhile a killed command's turns lose their lease."""
        started_before = bytearray(self.rows.count + 1)
        for is_second_pass in (False, True):
            if is_second_pass and not any(started_before):
                return
            for page in store.pages(self.rows):
                read = partial(db.read, store.results, self.batch, page[0].number, page[-1].number)
                results = await db.until_done(read)
                for row in page:
                    result = results.get(row.number, store.PENDING)
                    if is_second_pass:
                        if started_before[row.number]:
                            yield row, result
                    elif result.status == "pending":
                        yield row, result
                    elif result.status != "completed":
                        started_before[row.number] = True

    async def _run_row(self, row: Row, earlier: Result) -> None:
        try:
            result = await self._answer(row, earlier)
        except NotFound:
            result = store.DELETED
        except AssistantError as refusal:  # No allowance, no model, or files that are no longer the batch's.
            self.halt(str(refusal), GRACE_SECONDS)
            return
        if result.notices:
            self.progress.noticed(row, result)
        if result.status == "completed":
            self.tally.completed += 1
        else:
            self.tally.failed += 1
            self.progress.failed(row, result)
        if result.status == "stopped":  # Workers stop the turns of a user who was deactivated.
            await db.until_done(self._halt_if_user_left)
        self._halt_if_hopeless(result, is_first_try=earlier.turn is None)

    async def _answer(self, row: Row, result: Result) -> Result:
        if result.status == "deleted":
            return result
        if result.turn and result.status in ("running", "waiting"):
            result = await self._ended(result.turn)
        for _ in range(1 + RATE_LIMITED_RETRIES):
            if result.status == "completed" or self.halted_because:
                break
            result = await self._go_on(row, result)
            if result.cause != "rate_limit":
                break
        return result

    async def _go_on(self, row: Row, result: Result) -> Result:
        """Starts the row's turn, or a retry, which repeats no write. The keys make both safe to repeat."""
        user = self.job.user
        begin: Callable[[], Awaitable[Started]]
        if result.turn:
            begin = partial(service.retry, user, result.turn, self._unattended, key=f"after-{result.turn}")
        else:
            files = await self._uploads.ids(row)
            question = Question(
                message=row.prompt,
                files=files,
                key="row",
                model=self.job.model,
                output_schema=self.job.schema,
            )
            begin = partial(service.start, user, result.thread or "", question, self._unattended)
        try:
            turn, *_ = await db.until_done(begin)
        except Conflict:  # Its user has taken the thread up in the browser.
            return result
        return await self._ended(turn.pk)

    async def _ended(self, turn_id: str) -> Result:
        self._open.add(turn_id)
        result = store.result_of(
            await service.wait(turn_id, lambda turn: self.progress.waiting(turn.thread_id))
        )
        self._open.discard(turn_id)
        self.tally.tokens += result.tokens
        return result

    async def _stop(self, turn_id: str) -> None:
        # A tool that has started finishes. A turn that cannot be recorded must not hold the command for ever.
        with suppress(NotFound, TimeoutError, *db.OUTAGE):
            async with asyncio.timeout(conf.current().tool_timeout + GRACE_SECONDS):
                await service.stop(self.job.user, turn_id)
                await service.wait(turn_id)

    def _halt_if_hopeless(self, result: Result, *, is_first_try: bool) -> None:
        if result.cause in HOPELESS:
            self.halt(result.error, GRACE_SECONDS)
        elif result.cause not in PROVIDER_FAULTS:
            self._faults_in_a_row = 0
        elif is_first_try:  # Rows that failed before may well fail again, and must not bar those behind them.
            self._faults_in_a_row += 1
            if self._faults_in_a_row >= MOST_FAULTS_IN_A_ROW:
                self.halt(f"{MOST_FAULTS_IN_A_ROW} rows in a row failed. {result.error}", GRACE_SECONDS)

    async def _keep_lease(self) -> None:
        while True:
            await asyncio.sleep(RENEW_SECONDS)
            self.progress.tick(self._pace.held_for)
            with suppress(*db.OUTAGE):
                if not await db.write(store.renew, self.batch, self.tally):
                    self.halt("Another command has taken this batch over, or it was deleted.")
                await self._halt_if_user_left()

    async def _halt_if_user_left(self) -> None:
        if not self.halted_because and not await db.read(active_user, self.batch.user_id):
            self.halt("The user is no longer active.")
