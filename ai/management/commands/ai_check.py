"""Tries each provider and the deployment, and says what to fix."""

from collections.abc import Iterable
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from ai.diagnosis import deployment
from ai.diagnosis.findings import Finding, Level


class Command(BaseCommand):
    help = "Tries the settings, database, channel layer, tools, keys and providers, and says what to fix."
    requires_system_checks = ()  # They are among the findings, and must not hide the rest.

    def handle(self, **options: Any) -> None:
        failures = sum(self._show(topic, findings) for topic, findings in deployment.examine())
        if failures:
            raise CommandError(f"{failures} thing{'' if failures == 1 else 's'} to fix.")
        self.stdout.write("Nothing failed.")

    def _show(self, topic: str, findings: Iterable[Finding]) -> int:
        styles = {
            Level.OK: self.style.SUCCESS,
            Level.WARNING: self.style.WARNING,
            Level.FAILED: self.style.ERROR,
        }
        failures = 0
        self.stdout.write(self.style.MIGRATE_HEADING(topic))
        for finding in findings:
            self.stdout.write(f"  {styles[finding.level](f'{finding.level.value:8}')} {finding.seen}")
            if finding.fix:
                self.stdout.write(f"  {'':8} {finding.fix}")
            failures += finding.level is Level.FAILED
        return failures
