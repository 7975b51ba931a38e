"""`manage.py serve`: the whole product in one process."""

import logging
from argparse import ArgumentParser
from contextvars import Context
from typing import Any

from django.conf import settings
from django.contrib.sessions.backends.db import SessionStore
from django.core.management import BaseCommand
from django.db import connection

from fluksio.accounts import secret_key
from fluksio.accounts.models import Installation, Link
from fluksio.local_model.supervisor import EmbeddedModel
from fluksio.server import daphne, lifetime, listening, migrating

logger = logging.getLogger(__name__)


class Command(BaseCommand):
    help = "Migrates, then serves pages, static files, the API and the websocket."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="The address to listen on (127.0.0.1).")
        parser.add_argument("--port", default=8000, type=int, help="The port to listen on (8000).")
        parser.add_argument(
            "--local-model",
            action="store_true",
            help="Fetch and run the embedded model, unless another provider is configured.",
        )
        parser.add_argument(
            "--accept-secret-key",
            action="store_true",
            help="Record SECRET_KEY as this database's key, when the old one is lost.",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        host = options["host"].strip("[]")
        model = EmbeddedModel(settings.DATA_DIR)
        listening.raise_open_file_limit()
        with listening.bind(host, options["port"]) as listener:
            listening.allow(host)
            with migrating.migrated():
                if not secret_key.matches_database(accept=options["accept_secret_key"]):
                    logger.warning(secret_key.MISMATCH)
                SessionStore.clear_expired()
                greeting = self._greeting(host, listener.getsockname()[1])
                model.withdraw_stale_provider()
            from fluksio.asgi import application

            def on_ready() -> None:
                self.stdout.write(greeting)
                self.stdout.flush()
                if options["local_model"]:
                    model.start()

            try:
                # Each change of thread copies every context variable, and starting up has left dozens.
                Context().run(daphne.run, application, listener, lambda: lifetime.until_stopped(on_ready))
            finally:
                model.stop()
                connection.close()

    def _greeting(self, host: str, port: int) -> str:
        url = listening.site_url(host, port)
        lines = ["", f"Fluksio Assistant is at {self.style.SUCCESS(url + '/')}  (Ctrl-C stops it)", ""]
        if advice := listening.advice(host):
            lines += [self.style.WARNING(advice), ""]
        if Installation.needs_setup():
            _, path = Link.issue()
            minutes = Link.LIFETIMES[Link.Purpose.SETUP].seconds // 60
            lines += [f"Choose your name and password at this link. It works once, for {minutes} minutes:"]
            lines += ["", f"    {self.style.SUCCESS(url + path)}", ""]
        return "\n".join(lines) + "\n"
