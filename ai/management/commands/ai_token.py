"""Prints a new API token."""

import re
from argparse import ArgumentTypeError
from datetime import date, datetime, time, timedelta
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.utils import timezone

from ai.batch.job import find_user
from ai.core.errors import Invalid
from ai.core.text import clean
from ai.models import Token

_SPAN = re.compile(r"(\d{1,5})([dhm]?)")
_UNITS = {"": "days", "d": "days", "h": "hours", "m": "minutes"}
_LONGEST_NAME = 100


def _expiry(text: str) -> datetime:
    if span := _SPAN.fullmatch(text):
        moment = timezone.now() + timedelta(**{_UNITS[span[2]]: int(span[1])})
    else:
        try:
            moment = datetime.combine(date.fromisoformat(text), time.min)
        except ValueError:
            raise ArgumentTypeError("give a span such as 90d, 12h or 30m, or a date as YYYY-MM-DD") from None
        moment = timezone.make_aware(moment) if settings.USE_TZ else moment
    if moment <= timezone.now():
        raise ArgumentTypeError("the token would have expired already")
    return moment


class Command(BaseCommand):
    help = "Prints a new API token for a user, alone, on standard output. It cannot be shown again."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username", help="What the user signs in with.")
        parser.add_argument("--name", type=clean, default="", help="What the token is for.")
        parser.add_argument(
            "--expires",
            type=_expiry,
            metavar="WHEN",
            help="After a span (90d, 12h, 30m), or as a day begins (YYYY-MM-DD). Never, unless told.",
        )

    def handle(self, *, username: str, name: str, expires: datetime | None, **options: Any) -> None:
        if len(name) > _LONGEST_NAME:
            raise CommandError(f"A token's name has at most {_LONGEST_NAME} characters.")
        try:
            user = find_user(username)
        except Invalid as refusal:
            raise CommandError(str(refusal)) from None
        _token, secret = Token.objects.issue(user, name, expires)
        self.stdout.write(secret)
