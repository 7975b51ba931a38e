"""Runs turns, and serves nothing."""

import asyncio
import signal
from types import FrameType
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.db import DatabaseError, connection

from ai import conf
from ai.engine import worker
from ai.models import WorkerLease
from ai.tools import registry

_SWEEP_EVERY = 0.1  # Seconds. Nothing but the database tells this process of a new turn.


class Command(BaseCommand):
    help = "Runs the assistant's turns. A site that is served by WSGI needs at least one of these."

    def handle(self, **options: Any) -> None:
        try:
            WorkerLease.objects.exists()
        except DatabaseError as error:
            raise CommandError(
                f"The database is not ready ({error}). Start it, and run `migrate`."
            ) from error
        connection.close()
        registry.prepare(wait=True)
        asyncio.run(self._work())

    async def _work(self) -> None:
        loop, signals = asyncio.get_running_loop(), asyncio.Queue[int]()

        def receive(number: int, frame: FrameType | None) -> None:
            if number == signal.SIGINT:
                signal.signal(number, signal.SIG_DFL)  # If leaving hangs, a second Ctrl-C ends the process.
            loop.call_soon_threadsafe(signals.put_nowait, number)

        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, receive)
        worker.start(sweep_every=_SWEEP_EVERY)
        self.stdout.write("The worker is running. Ctrl-C stops it.")
        self.stdout.flush()
        grace = conf.current().shutdown_grace if await signals.get() == signal.SIGTERM else 0
        await worker.shutdown(grace)
