"""Who may open a page, and what every page must allow for the host's user model."""

from typing import TYPE_CHECKING, Any

from django.contrib import admin
from django.contrib.auth import get_user_model
from django.http import HttpRequest

if TYPE_CHECKING:
    ModelAdmin = admin.ModelAdmin[Any]
else:
    ModelAdmin = admin.ModelAdmin


def is_superuser(request: HttpRequest) -> bool:
    return request.user.is_active and bool(getattr(request.user, "is_superuser", False))


def username_lookup() -> str:
    return f"user__{get_user_model().USERNAME_FIELD}"


class AssistantAdmin(ModelAdmin):
    class Media:
        css = {"all": ["ai/admin/admin.css"]}

    def goes_with_its_owner(self, request: HttpRequest, obj: Any) -> bool:
        """Whether another model's page asks. Deleting a user is refused unless all their rows may go."""
        page = (request.resolver_match.url_name or "") if request.resolver_match else ""
        return obj is not None and not page.startswith(f"{self.opts.app_label}_{self.opts.model_name}_")


class SuperuserAdmin(AssistantAdmin):
    """Pages that no permission opens."""

    def has_module_permission(self, request: HttpRequest) -> bool:
        return is_superuser(request)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return is_superuser(request)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return is_superuser(request)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return is_superuser(request)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return is_superuser(request) or self.goes_with_its_owner(request, obj)


class PerUserAdmin(SuperuserAdmin):
    """For rows with a `user`, who is found by search where the host's own user admin can search."""

    def get_search_fields(self, request: HttpRequest) -> list[str]:
        return [username_lookup(), *self.search_fields]

    def get_autocomplete_fields(self, request: HttpRequest) -> list[str]:
        site, users = self.admin_site, get_user_model()
        searchable = site.is_registered(users) and site.get_model_admin(users).get_search_fields(request)
        return ["user"] if searchable else []


class ReadOnlyAdmin(AssistantAdmin):
    """Records that the model's view permission opens, and that nobody edits."""

    actions = None

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.goes_with_its_owner(request, obj)
