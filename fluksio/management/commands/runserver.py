"""Makes `manage.py runserver` an alias of `serve`, because Django's own command serves no websocket."""

from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from fluksio.management.commands import serve


class Command(serve.Command):
    help = "The same as serve."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("addrport", nargs="?", help="A port, or HOST:PORT.")

    def handle(self, *args: Any, **options: Any) -> None:
        if address := options["addrport"]:
            host, _, port = address.rpartition(":")
            if not port.isdecimal():
                raise CommandError(f"{address!r} is neither a port nor HOST:PORT.")
            options.update(host=host or options["host"], port=int(port))
        super().handle(*args, **options)
