"""Scores models on a file of tasks."""

import json
import logging
import math
import signal
import sys
from argparse import ArgumentTypeError
from contextlib import ExitStack, suppress
from itertools import product
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import DatabaseError

from ai.batch.job import check_model, find_user
from ai.batch.progress import printable
from ai.core.errors import AssistantError, Invalid
from ai.evaluation import report, tasks, trial
from ai.evaluation.database_copy import copy_for_one_task, copy_of_the_site
from ai.models import choices
from ai.models.credentials import User

_EXIT_BELOW_MINIMUM, _EXIT_REFUSED = 1, 2


def _percentage(text: str) -> float:
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = math.nan
    if not (number == 0 or 1 <= number <= 100):  # Refuse 0.7, which probably means 70%.
        raise ArgumentTypeError("give a percentage from 1 to 100, such as 70")
    return number


class Command(BaseCommand):
    help = "Runs a file of tasks on a copy of the site's data, and scores each model."

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("file", metavar="FILE", help="The tasks, as JSON Lines.")
        add("--user", required=True, metavar="NAME", help="Whose rights the tasks have.")
        add("--model", action="append", default=[], metavar="M", help="Repeat it to compare models.")
        add("--only", action="append", default=[], metavar="NAME", help="Only this task, or kind of task.")
        add("--json", metavar="FILE", help="Also write the scores, and each task's calls and answer.")
        add("--min-pass", type=_percentage, default=0, metavar="PERCENT", help="Exit with 1 below this.")

    def handle(self, **options: Any) -> None:
        results: list[trial.Result] = []
        with ExitStack() as stack:
            logger = logging.getLogger("ai")
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.WARNING)  # A line for each turn would bury the rest.
            # Treat SIGTERM as Ctrl-C, so that the database copies are removed. Setting a handler raises
            # ValueError outside the main thread.
            with suppress(ValueError):
                usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
                stack.callback(signal.signal, signal.SIGTERM, usual)
            stack.callback(self._report, results, options["json"])  # An interrupted run is reported too.
            try:
                self._run(options, results)
            except AssistantError as refusal:
                raise CommandError(printable(str(refusal)), returncode=_EXIT_REFUSED) from refusal
            except DatabaseError as error:
                message = f"The database is not ready ({error}). Run `migrate`, or start the site once."
                raise CommandError(message, returncode=_EXIT_REFUSED) from error
            except KeyboardInterrupt:
                raise CommandError("Interrupted.", returncode=_EXIT_REFUSED) from None
        self._require_pass_rate(options["min_pass"], results)

    def _run(self, options: dict[str, Any], results: list[trial.Result]) -> None:
        user, chosen = find_user(options["user"]), _chosen(tasks.read(options["file"]), options["only"])
        if options["json"]:
            _check_writable(options["json"], options["file"])
        with copy_of_the_site():
            models = _models(options["model"])
            _try_setups(chosen, user)
            for model, task in product(models, chosen):
                with copy_for_one_task():
                    results.append(trial.run(task, user, model))
                line = report.progress(results[-1], len(results), len(chosen) * len(models))
                print(*map(printable, line.split("\n")), sep="\n", file=options.get("stderr") or sys.stderr)

    def _report(self, results: list[trial.Result], file: str | None) -> None:
        if results:
            self.stdout.write(f"\n{report.table(results)}")
        if results and file:
            Path(file).write_text(json.dumps(report.as_json(results), indent=1), encoding="utf-8")

    def _require_pass_rate(self, percent: float, results: list[trial.Result]) -> None:
        for model, own in report.group_by("model", results).items():
            if (passed := sum(result.passed for result in own)) * 100 < percent * len(own):
                raise CommandError(
                    f"{model} passed {passed} of {len(own)}, under {percent:g}%.",
                    returncode=_EXIT_BELOW_MINIMUM,
                )


def _chosen(every: list[tasks.Task], names: list[str]) -> list[tasks.Task]:
    if unknown := set(names) - {name for task in every for name in (task.id, task.kind)}:
        raise Invalid(f"No task has the id or kind {min(unknown)!r}.")
    return [task for task in every if not names or task.id in names or task.kind in names]


def _models(named: list[str]) -> list[str]:
    for model in named or [""]:
        check_model(model)
    return list(dict.fromkeys(named)) or [choices()[0].id]


def _try_setups(chosen: list[tasks.Task], user: User) -> None:
    """Tries every task's setup first, so that a broken one cannot end a long run halfway."""
    for task in chosen:
        if task.setup:
            with copy_for_one_task():
                trial.set_up(task, user)


def _check_writable(name: str, task_file: str) -> None:
    try:
        if Path(name).exists() and Path(name).samefile(task_file):
            raise Invalid("--json names the file of tasks. Choose another.")
        is_new = not Path(name).exists()
        Path(name).open("a").close()
        if is_new:  # Leave no empty file behind if the run is refused later.
            Path(name).resolve().unlink()
    except OSError as error:
        raise Invalid(f"Cannot write {name}: {error.strerror}.") from None
