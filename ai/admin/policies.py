"""What superusers decide for everyone: token allowances and extra instructions."""

from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from ai.admin.base import USERNAME, PerUserAdmin, SuperuserAdmin, format_count, is_superuser
from ai.models import Allowance, Instruction

_ALLOWANCE_RULE = _(
    "A person's own allowance wins, then the largest of their groups', then everyone's. "
    "With none of these they have no limit. Prompt and answer tokens both count."
)
_INSTRUCTION_RULE = _(
    "Added to the system prompt of every turn. The model may repeat it, so put no secret here."
)


class _AllowanceForm(forms.ModelForm):  # type: ignore[type-arg]
    def clean(self) -> None:
        super().clean()
        for_everyone = (
            self.cleaned_data.get("user", "") is None and self.cleaned_data.get("group", "") is None
        )
        if for_everyone and Allowance.objects.filter(user=None, group=None).exclude(pk=self.instance.pk):
            raise ValidationError(_("There is an allowance for everyone already. Change that one."))


@admin.register(Allowance)
class AllowanceAdmin(PerUserAdmin):
    form = _AllowanceForm
    list_display = ("applies_to", "tokens_a_day")
    list_select_related = ("user", "group")
    search_fields = (USERNAME, "group__name")
    ordering = ("pk",)
    fieldsets = [(None, {"description": _ALLOWANCE_RULE, "fields": ("user", "group", "daily_tokens")})]

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return is_superuser(request)  # Also when it would go with its group or user.

    @admin.display(description=_("applies to"))
    def applies_to(self, allowance: Allowance) -> str:
        return _("Each member of %s") % allowance.group if allowance.group else str(allowance)

    @admin.display(description=_("tokens a day"), ordering="daily_tokens")
    def tokens_a_day(self, allowance: Allowance) -> str:
        return format_count(allowance.daily_tokens)


@admin.register(Instruction)
class InstructionAdmin(SuperuserAdmin):
    """These steer the assistant while it acts as other users, superusers among them."""

    list_display = ("beginning", "enabled")
    fieldsets = [(None, {"description": _INSTRUCTION_RULE, "fields": ("text", "enabled")})]

    @admin.display(description=_("text"))
    def beginning(self, instruction: Instruction) -> str:
        return Truncator(instruction.text).chars(120)
