"""The Django app."""

from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class FlowsConfig(AppConfig):
    name = "fluksio.flows"
    verbose_name = _("Flows")
    default_auto_field = "django.db.models.BigAutoField"
