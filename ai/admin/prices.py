"""The prices that superusers enter, from which the usage report works out cost."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from ai.admin.base import SuperuserAdmin
from ai.admin.suggestions import SuggestingInput
from ai.models import DailyUsage, Price
from ai.models.provider import choices

_RULE = _(
    "For a million tokens, in one currency for all models. "
    "The usage report applies these prices to earlier days too."
)
_LIKE_THE_PROMPT = _("If empty, the prompt's price applies.")
_HELP = {
    "model": _("As the usage report spells it."),
    "cached": _LIKE_THE_PROMPT,
    "cache_write": _LIKE_THE_PROMPT,
}


@admin.register(Price)
class PriceAdmin(SuperuserAdmin):
    list_display = ("model", "prompt", "cached", "cache_write", "completion")
    ordering = ("model",)
    fieldsets = [(None, {"description": _RULE, "fields": list_display})]

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "model":
            kwargs["widget"] = SuggestingInput(_models_without_a_price())
        return super().formfield_for_dbfield(
            db_field, request, help_text=_HELP.get(db_field.name, ""), **kwargs
        )


def _models_without_a_price() -> list[str]:
    used = DailyUsage.objects.values_list("model", flat=True).distinct()
    known = {*used, *(choice.id for choice in choices())}
    return sorted(known.difference(Price.objects.values_list("model", flat=True)))
