"""The providers' page. It is for superusers, because whoever sets the address can read every thread."""

from collections.abc import Iterator
from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.widgets import AdminTextareaWidget
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import URLPattern, path
from django.utils.decorators import method_decorator
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.debug import sensitive_post_parameters, sensitive_variables

from ai.admin.base import SuperuserAdmin, message_finding
from ai.admin.model_list import list_models
from ai.admin.provider_form import ProviderForm
from ai.admin.suggestions import SuggestingInput
from ai.diagnosis.provider import try_provider, unreadable_key
from ai.models import Provider

_TUNING = ("context_tokens", "max_output_tokens", "temperature", "tool_access", "tool_calling", "notice")
_ABOUT_THE_MODEL = ("model", "reasoning_effort", "files")
_TEMPERATURES = _("Enter a number from 0 to 2, or leave it to the provider.")
_NOT_ZERO = {"min_value": 1, "error_messages": {"min_value": _("Enter a number above 0, or leave it empty.")}}
_FIELD_OPTIONS: dict[str, dict[str, Any]] = {
    "model": {
        "widget": SuggestingInput,
        "help_text": _("As the provider spells it. At Azure, the name of your deployment."),
    },
    "more_models": {"widget": AdminTextareaWidget({"rows": 3})},
    "context_tokens": _NOT_ZERO,
    "max_output_tokens": _NOT_ZERO,
    "temperature": {
        "min_value": 0,
        "max_value": 2,
        "error_messages": {"min_value": _TEMPERATURES, "max_value": _TEMPERATURES},
    },
    # Django would add an empty choice, because `tool_calling` may be left out of a form.
    "tool_calling": {"choices": Provider.ToolCalling.choices},
}


def _idle_fallbacks(provider: Provider) -> Iterator[str]:
    """Warns of each disabled fallback that this provider has, or is."""
    pairs = [(provider, provider.fallback)] if provider.fallback and not provider.fallback.enabled else []
    if not provider.enabled:
        pairs += [(other, provider) for other in Provider.objects.filter(fallback=provider, enabled=True)]
    warning = gettext("%(fallback)s is disabled, so it will not take over when %(provider)s fails.")
    for failing, fallback in pairs:
        yield warning % {"provider": failing, "fallback": fallback}


@admin.register(Provider)
@method_decorator([sensitive_post_parameters("api_key"), sensitive_variables()], name="changeform_view")
class ProviderAdmin(SuperuserAdmin):
    form = ProviderForm
    list_display = ("name", "model", "api_base", "protocol", "stored_key", "enabled", "answers_by_default")
    readonly_fields = ("stored_key",)
    ordering = ("embedded", "-is_default", "pk")
    actions = ("test_connection",)

    def get_urls(self) -> list[URLPattern]:
        # On SQLite, waiting for a provider inside a transaction would block every other write.
        view = transaction.non_atomic_requests(self.admin_site.admin_view(list_models))
        return [path("models/", view, name="ai_provider_models"), *super().get_urls()]

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        # `serve` writes the embedded model's row anew at each start.
        return super().has_change_permission(request, obj) and not (obj and obj.embedded)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_change_permission(request, obj)

    def get_fieldsets(self, request: HttpRequest, obj: Provider | None = None) -> Any:
        if obj and obj.embedded:
            about = _("The site runs this model itself until you add another provider.")
            return [(None, {"description": about, "fields": ("name", "api_base", "model", *_TUNING)})]
        key = ("stored_key", "api_key", "remove_key") if obj and obj.sealed_key else ("api_key",)
        return [
            (None, {"fields": ("preset", "name", "api_base", "protocol", *key, *_ABOUT_THE_MODEL)}),
            (_("Use"), {"fields": ("enabled", "is_default", "more_models", "fallback")}),
            (_("Tuning"), {"classes": ("collapse",), "fields": _TUNING}),
        ]

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "fallback":
            # Avoid the admin's widget, whose pop-ups would nest one provider form in another.
            return db_field.formfield(queryset=Provider.objects.filter(embedded=False))
        options = _FIELD_OPTIONS.get(db_field.name, {})
        return super().formfield_for_dbfield(db_field, request, **kwargs, **options)

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any) -> Any:
        if (provider := context["original"]) and provider.api_key is None:
            context["key_problem"] = unreadable_key()
        return super().render_change_form(request, context, *args, **kwargs)

    def save_model(self, request: HttpRequest, obj: Provider, form: Any, change: bool) -> None:
        had_key = bool(obj.sealed_key)
        super().save_model(request, obj, form, change)
        if had_key and not obj.sealed_key:
            dropped = _("The address moved to another server, so the stored key was dropped. Enter a key.")
            self.message_user(request, dropped, messages.WARNING)
        for warning in _idle_fallbacks(obj):
            self.message_user(request, warning, messages.WARNING)
        if request.POST.get("_continue") == "test":
            self._test(request, obj)

    @admin.action(description=_("Test connection"), permissions=["view"])
    def test_connection(self, request: HttpRequest, queryset: QuerySet[Provider]) -> None:
        for provider in queryset:
            self._test(request, provider)

    def _test(self, request: HttpRequest, provider: Provider) -> None:
        def report() -> None:
            for finding in try_provider(provider):
                message_finding(request, finding, about=str(provider))

        # On SQLite, waiting for a provider inside a transaction would block every other write.
        transaction.on_commit(report)

    @admin.display(description=_("default"), boolean=True)
    def answers_by_default(self, provider: Provider) -> bool:
        """Differs from `is_default` when no enabled provider has that set. The oldest then answers."""
        return provider in Provider.objects.usable()[:1]

    @admin.display(description=_("stored key"))
    def stored_key(self, provider: Provider) -> str:
        if provider.api_key is None:
            state = gettext("Cannot be decrypted: enter it again")
            return format_html('<strong class="ai-problem">{}</strong>', state)
        return provider.masked_key or gettext("None")
