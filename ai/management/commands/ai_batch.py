"""Asks the assistant each prompt of a file."""

import logging
import sys
from argparse import ArgumentTypeError
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import DatabaseError

from ai.batch import command, target
from ai.batch.job import Job, check_model, check_tools, find_user, read_schema
from ai.batch.progress import Progress, printable
from ai.batch.reading import rows as reading
from ai.batch.reading.common import MAX_ROWS, Options
from ai.core.errors import AssistantError
from ai.core.text import clean
from ai.models import db

_REFUSED, _INCOMPLETE = 2, 1
_MOST_AT_ONCE = 256
_DELIMITERS = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "none": ""}


def _between(least: int, most: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) <= most):
            raise ArgumentTypeError(f"give a whole number from {least} to {most:,}")
        return int(text)

    return whole_number


def _delimiter(text: str) -> str:
    if text.lower() not in _DELIMITERS and (len(text) != 1 or text in '"\r\n'):
        raise ArgumentTypeError("give one character, or tab, comma, semicolon or none")
    return _DELIMITERS.get(text.lower(), text)


def _text(argument: str) -> str:
    """Under an ASCII locale, Python keeps an argument's UTF-8 bytes as surrogates."""
    try:
        return argument.encode(errors="surrogateescape").decode()
    except UnicodeError:
        return clean(argument)


class Command(BaseCommand):
    help = (
        "Asks the assistant each prompt of a file, as a user, and writes the rows with their answers. "
        "Exits with 0 when every row completed, 1 when some did not, and 2 when nothing was asked."
    )
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("file", metavar="FILE", help=".txt, .csv, .tsv, .xlsx, .jsonl, .json, or - for standard input.")
        add("--user", required=True, type=_text, metavar="NAME", help="Whose tools and allowance are used.")
        add("--out", metavar="FILE", help=".jsonl, .csv or .xlsx. JSON Lines on standard output unless told.")
        prompt = parser.add_mutually_exclusive_group().add_argument
        prompt("--column", type=_text, metavar="NAME", help="The prompts' column, if it is not `prompt`.")
        prompt("--template", type=_text, metavar="TEXT", help="The prompt, with {column} places.")
        add("--files", type=_text, metavar="COLUMN", help="Attach the files that this column names.")
        add(
            "--concurrency", type=_between(1, _MOST_AT_ONCE), default=8, metavar="N", help="Rows at once (8)."
        )
        add("--model", type=_text, metavar="M", help="Another model than the default.")
        add("--schema", metavar="FILE", help="A JSON Schema for the answers. Its fields become columns.")
        add("--approve", action="append", default=[], metavar="TOOL", help="Approve this tool's calls.")
        add("--ask", action="store_true", help="Decide other calls in the browser, and do not deny them.")
        add("--resume", action="store_true", help="Go on with the last batch of these prompts and options.")
        add("--dry-run", action="store_true", help="Print the rows with their prompts, and ask nothing.")
        add("--threads", action="store_true", help="Add the column `thread`, to open a row in the chat.")

        add = parser.add_argument_group("reading the file").add_argument
        add("--encoding", metavar="NAME", help="Such as utf-8, utf-16, cp1252 or cp932.")
        add("--delimiter", type=_delimiter, metavar="D", help="One character, tab, or none for one column.")
        add("--sheet", type=_text, metavar="NAME", help="A workbook's sheet, by name or number.")
        add("--header-row", type=_between(0, MAX_ROWS), metavar="N", help="The header's row; 0 for none.")
        add("--format", choices=["lines", "table", "json"], help="What a text file holds, whatever its name.")
        add("--skip-empty", action="store_true", help="Leave out rows that have values but no prompt.")

    def handle(self, **options: Any) -> None:
        logger = logging.getLogger("ai")
        level = logger.level
        if options["verbosity"] < 2:
            logger.setLevel(logging.WARNING)  # A line for each turn would bury the rest.
        try:
            is_complete = self._run(options)
        except AssistantError as refusal:
            raise CommandError(printable(str(refusal)), returncode=_REFUSED) from refusal
        except db.OUTAGE as error:
            kept = "The finished rows are stored: repeat the command with --resume."
            raise CommandError(f"{db.describe(error)} {kept}", returncode=_INCOMPLETE) from error
        except KeyboardInterrupt:
            raise CommandError("Interrupted.", returncode=_INCOMPLETE) from None
        finally:
            logger.setLevel(level)
        if not is_complete:
            sys.exit(_INCOMPLETE)

    def _run(self, options: dict[str, Any]) -> bool:
        file, out = str(options["file"]), None if options["out"] in (None, "-") else str(options["out"])
        job = _job(options)
        if out:
            target.check_target(out, filter(None, [file, options["schema"]]))
        stdout = options.get("stdout") or sys.stdout
        output = command.Output(out, stdout, options["threads"], with_notices=options["files"] is not None)
        progress = Progress(options.get("stderr") or sys.stderr)
        how = Options(**{field.name: options[field.name] for field in fields(Options)})
        with reading.read(file, how, progress.say) as rows:
            if out and how.files:
                target.check_target(out, (each.path for row in rows for each in row.files))
            if job.model or not options["dry_run"]:
                check_model(job.model)
            if options["dry_run"]:
                command.dry_run(job, rows, output, progress)
                return True
            batch = command.resume(job, rows) if options["resume"] else command.begin(job, rows, progress)
            return command.run(job, batch, rows, output, progress)


def _job(options: dict[str, Any]) -> Job:
    try:
        user = find_user(options["user"])
    except DatabaseError as error:
        message = f"The database is not ready ({error}). Run `migrate`, or start the site once."
        raise CommandError(message, returncode=_REFUSED) from error
    approve = frozenset(options["approve"])
    check_tools(approve, user)
    return Job(
        user=user,
        name="standard input" if options["file"] == "-" else _text(Path(options["file"]).name),
        concurrency=options["concurrency"],
        model=options["model"],
        schema=read_schema(options["schema"]) if options["schema"] else None,
        approve=approve,
        ask=options["ask"],
    )
