"""Seals the stored keys of providers and MCP servers again under the newest encryption key."""

from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.views.decorators.debug import sensitive_variables

from ai.models import AddedMcpServer, Provider, sealing


class Command(BaseCommand):
    help = "Seals stored keys again under the newest encryption key, so that older ones can go."

    @sensitive_variables()
    def handle(self, **options: Any) -> None:
        sealed, unreadable = 0, []
        for rows in (Provider.objects, AddedMcpServer.objects):
            for pk, name, old in (
                rows.exclude(sealed_key="").order_by("pk").values_list("pk", "name", "sealed_key")
            ):
                if (secret := sealing.unseal(old)) is None:
                    unreadable.append(name)
                    continue
                # Skip the row if a superuser has saved a new key since it was read.
                sealed += rows.filter(pk=pk, sealed_key=old).update(sealed_key=sealing.seal(secret))
        self.stdout.write(f"Sealed {sealed} key{'' if sealed == 1 else 's'} under the newest encryption key.")
        if unreadable:
            raise CommandError(
                f"No encryption key opens the key of: {', '.join(unreadable)}. Put the old one back in "
                "AI_ENCRYPTION_KEYS or SECRET_KEY_FALLBACKS and run this again, "
                "or enter the key in the admin."
            )
