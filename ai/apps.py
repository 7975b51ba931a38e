from typing import Any

from django.apps import AppConfig
from django.db import DEFAULT_DB_ALIAS, connection
from django.db.migrations.executor import MigrationExecutor
from django.db.models.signals import post_migrate
from django.utils.translation import gettext_lazy as _


class AssistantConfig(AppConfig):
    name = "ai"
    verbose_name = _("Assistant")
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from ai import checks  # noqa: F401  # Importing registers them.

        post_migrate.connect(_store_first_provider, sender=self)


def _store_first_provider(using: str, **kwargs: Any) -> None:
    from ai.models import Provider

    if using == DEFAULT_DB_ALIAS and _fully_migrated():
        Provider.objects.seed()


def _fully_migrated() -> bool:
    executor = MigrationExecutor(connection)
    return not executor.migration_plan(executor.loader.graph.leaf_nodes("ai"))
