"""Seals stored provider keys again under the newest encryption key."""

from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.views.decorators.debug import sensitive_variables

from ai.models import Provider, sealing


class Command(BaseCommand):
    help = "Seals stored provider keys again under the newest encryption key, so that older ones can go."

    @sensitive_variables()
    def handle(self, **options: Any) -> None:
        sealed, unreadable = 0, []
        for provider in Provider.objects.exclude(sealed_key="").order_by("pk"):
            if (key := provider.api_key) is None:
                unreadable.append(provider.name)
                continue
            # Skip the row if a superuser has saved a new key since it was read.
            unchanged = Provider.objects.filter(pk=provider.pk, sealed_key=provider.sealed_key)
            sealed += unchanged.update(sealed_key=sealing.seal(key))
        self.stdout.write(f"Sealed {sealed} key{'' if sealed == 1 else 's'} under the newest encryption key.")
        if unreadable:
            raise CommandError(
                f"No encryption key opens the key of: {', '.join(unreadable)}. Put the old one back in "
                "AI_ENCRYPTION_KEYS or SECRET_KEY_FALLBACKS and run this again, "
                "or enter the key in the admin."
            )
