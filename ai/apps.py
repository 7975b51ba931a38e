from typing import Any

from django.apps import AppConfig, apps
from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connection
from django.db.migrations.executor import MigrationExecutor
from django.db.models.signals import post_migrate
from django.utils.translation import gettext_lazy as _

_ADMIN_PANEL = "ai.web.admin_panel.AdminPanelMiddleware"


class AssistantConfig(AppConfig):
    name = "ai"
    verbose_name = _("Assistant")
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from ai import checks  # noqa: F401  # Importing registers them.

        post_migrate.connect(_store_first_provider, sender=self)
        if settings.MIDDLEWARE and _ADMIN_PANEL not in settings.MIDDLEWARE and _may_want_admin_panel():
            settings.MIDDLEWARE = [*settings.MIDDLEWARE, _ADMIN_PANEL]


def _may_want_admin_panel() -> bool:
    """The toolbox cannot be loaded yet. The middleware takes itself out if that has no admin tools."""
    return "admin" in apps.app_configs and bool(getattr(settings, "AI_TOOLS", None))


def _store_first_provider(using: str, **kwargs: Any) -> None:
    from ai.models import Provider

    if using == DEFAULT_DB_ALIAS and _fully_migrated():
        Provider.objects.seed()


def _fully_migrated() -> bool:
    executor = MigrationExecutor(connection)
    return not executor.migration_plan(executor.loader.graph.leaf_nodes("ai"))
