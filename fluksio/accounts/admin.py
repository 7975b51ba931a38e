"""The user admin. Staff cannot become a superuser, edit one, or take over an account."""

from typing import Any

from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from fluksio.accounts.models import User

admin.site.site_header = admin.site.site_title = _("Fluksio admin")


def _is_superuser(request: HttpRequest) -> bool:
    return bool(getattr(request.user, "is_superuser", False))


def _may_touch(request: HttpRequest, user: User | None) -> bool:
    return user is None or not user.is_superuser or _is_superuser(request)


@admin.register(User)
class UserAdmin(auth_admin.UserAdmin):  # type: ignore[type-arg]
    list_display = ["username", "email", "is_active", "is_staff", "is_superuser", "last_login"]
    readonly_fields = ["password_link", "last_login", "date_joined"]

    def has_change_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        return _may_touch(request, obj) and super().has_change_permission(request, obj)

    def has_delete_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        return _may_touch(request, obj) and super().has_delete_permission(request, obj)

    def get_readonly_fields(self, request: HttpRequest, obj: User | None = None) -> list[str]:
        fixed = [] if _is_superuser(request) else ["is_superuser"]
        return [*super().get_readonly_fields(request, obj), *fixed]

    def get_fieldsets(self, request: HttpRequest, obj: User | None = None) -> Any:
        sets = super().get_fieldsets(request, obj)
        if obj is None:
            return sets
        names = ["username", "password", "password_link"] if _is_superuser(request) else ["username"]
        return [(None, {"fields": names}), *list(sets)[1:]]

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, change=change, **kwargs)
        if obj and not _is_superuser(request):
            del form.base_fields["password"]
        return form

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Lists only the users. Django would load all their messages and events, which may be millions."""
        users = list(objs)
        refused = {str(_("superuser"))} if not all(_may_touch(request, user) for user in users) else set()
        listed = [
            _("%(user)s, with their conversations, tokens and usage") % {"user": user} for user in users
        ]
        return listed, {User._meta.verbose_name_plural: len(users)}, refused, []

    def user_change_password(self, request: HttpRequest, id: str, form_url: str = "") -> HttpResponse:
        # Whoever sets a user's password can read that user's threads and make tokens in their name.
        if not _is_superuser(request):
            raise PermissionDenied(_("Only a superuser can set another user's password."))
        return super().user_change_password(request, id, form_url)

    @admin.display(description=_("One-time link"))
    def password_link(self, user: User) -> str:
        label = _("Make a link at which they choose a password")
        return format_html('<a href="{}">{}</a>', reverse("accounts:reset", args=[user.pk]), label)
