"""The base classes of the admin pages, which decide who may open them, and the helpers that they share."""

from typing import TYPE_CHECKING, Any

from django.contrib import admin, messages
from django.contrib.auth import get_user_model
from django.http import HttpRequest
from django.urls import URLPattern
from django.utils.formats import number_format

from ai.diagnosis.findings import Finding, Level
from ai.forms import guarded_forms

if TYPE_CHECKING:
    ModelAdmin = admin.ModelAdmin[Any]
else:
    ModelAdmin = admin.ModelAdmin

USERNAME = f"user__{get_user_model().USERNAME_FIELD}"
_MESSAGE_LEVELS = {Level.OK: messages.SUCCESS, Level.WARNING: messages.WARNING, Level.FAILED: messages.ERROR}


def is_superuser(request: HttpRequest) -> bool:
    return request.user.is_active and bool(getattr(request.user, "is_superuser", False))


def format_count(count: int) -> str:
    return number_format(count, force_grouping=True)


def message_finding(request: HttpRequest, finding: Finding, about: str = "") -> None:
    messages.add_message(
        request, _MESSAGE_LEVELS[finding.level], f"{about}: {finding}" if about else str(finding)
    )


class AssistantAdmin(ModelAdmin):
    class Media:
        css = {"all": ["ai/admin/admin.css"]}
        js = ("ai/admin/labels.js",)

    def get_urls(self) -> list[URLPattern]:
        routes = super().get_urls()
        for route in routes:
            route.callback = guarded_forms(route.callback)
        return routes

    def is_cascading_delete(self, request: HttpRequest, obj: Any) -> bool:
        """Whether another model's page is asking. Django deletes a user only if all their rows may go too."""
        page = (request.resolver_match.url_name or "") if request.resolver_match else ""
        return obj is not None and not page.startswith(f"{self.opts.app_label}_{self.opts.model_name}_")


class SuperuserAdmin(AssistantAdmin):
    """A page for superusers only, whatever permissions other users have."""

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return is_superuser(request)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return is_superuser(request)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return is_superuser(request)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return is_superuser(request) or self.is_cascading_delete(request, obj)


class PerUserAdmin(SuperuserAdmin):
    """A page for rows with a `user` field, which autocompletes if the host's user admin has a search."""

    def get_autocomplete_fields(self, request: HttpRequest) -> list[str]:
        site, users = self.admin_site, get_user_model()
        searchable = site.is_registered(users) and site.get_model_admin(users).get_search_fields(request)
        return ["user"] if searchable else []


class ReadOnlyAdmin(AssistantAdmin):
    """A page that needs the model's view permission, and on which nobody can edit."""

    actions = None

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.is_cascading_delete(request, obj)
