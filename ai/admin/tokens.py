"""All users' API tokens. The page is for superusers, because a token lets its holder act as its user."""

from datetime import datetime
from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils import timezone
from django.utils.decorators import method_decorator
from django.utils.translation import gettext_lazy as _
from django.views.decorators.debug import sensitive_variables

from ai.admin.base import USERNAME, PerUserAdmin
from ai.models import Token


class _TokenForm(forms.ModelForm):  # type: ignore[type-arg]
    def clean_user(self) -> Any:
        if not self.cleaned_data["user"].is_active:
            raise ValidationError(_("This user is not active, so their token would be refused."))
        return self.cleaned_data["user"]

    def clean_expires(self) -> datetime | None:
        expires: datetime | None = self.cleaned_data["expires"]
        if expires and expires <= timezone.now():
            raise ValidationError(_("Choose a time to come, or none for a token that does not expire."))
        return expires


@admin.register(Token)
@method_decorator(sensitive_variables(), name="changeform_view")
class TokenAdmin(PerUserAdmin):
    form = _TokenForm
    fields = ("user", "name", "expires")
    list_display = ("__str__", "user", "created", "expires", "works")
    list_select_related = ("user",)
    search_fields = (USERNAME, "name")
    ordering = ("-created",)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False  # An edit could give an issued token to another user, or extend its life.

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any) -> Any:
        # Saving always leads to the page with the new token, so hide the buttons that promise another.
        context.update(show_save_and_add_another=False, show_save_and_continue=False)
        return super().render_change_form(request, context, *args, **kwargs)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        obj.secret = obj.generate()
        super().save_model(request, obj, form, change)

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: Any = None) -> HttpResponse:
        # Render a page instead of redirecting, because a message would put the secret in a cookie or session.
        context = {"title": _("New API token"), "opts": self.opts, "token": obj}
        site = self.admin_site.each_context(request)
        return TemplateResponse(request, "admin/ai/token/created.html", site | context)

    @admin.display(description=_("works"), boolean=True)
    def works(self, token: Token) -> bool:
        return bool(token.user.is_active) and not token.expired
