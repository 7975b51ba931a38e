"""The user admin. Staff cannot become a superuser, edit one, or take over an account.

Nobody can lock the last superuser out.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth import forms as auth_forms
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from fluksio.accounts.models import Installation, User

admin.site.site_header = admin.site.site_title = _("Fluksio admin")
_LAST_SUPERUSER = _("The last superuser who can sign in is needed. Make someone else a superuser first.")


def _is_superuser(request: HttpRequest) -> bool:
    return bool(getattr(request.user, "is_superuser", False))


def _may_touch(request: HttpRequest, user: User | None) -> bool:
    return user is None or not user.is_superuser or _is_superuser(request)


def _are_the_last_superusers(users: Sequence[User]) -> bool:
    """Call it in the transaction that changes them. It takes a lock, so two cannot demote each other."""
    Installation.lock()
    ids = {user.pk for user in users}
    superusers = list(User.objects.filter(is_superuser=True, is_active=True))
    # One who was invited and has not come yet does not count, since their link ends with its maker.
    others = [user for user in superusers if user.pk not in ids and user.is_staff and _can_sign_in(user)]
    return any(user.pk in ids for user in superusers) and not others


def _can_sign_in(user: User) -> bool:
    return user.has_usable_password() or user.last_login is not None


class _UserForm(auth_forms.UserChangeForm):  # type: ignore[type-arg]
    def clean(self) -> None:
        super().clean()
        rights = ("is_active", "is_staff", "is_superuser")
        unticked = [name for name in rights if self.cleaned_data.get(name) is False]
        if unticked and _are_the_last_superusers([self.instance]):
            for name in unticked:
                self.add_error(name, _LAST_SUPERUSER)


class _PasswordForm(auth_forms.AdminPasswordChangeForm):  # type: ignore[type-arg]
    def clean(self) -> Any:
        if self.cleaned_data.get("usable_password") == "false" and _are_the_last_superusers([self.user]):
            raise ValidationError(_LAST_SUPERUSER)
        return super().clean()


@admin.register(User)
class UserAdmin(auth_admin.UserAdmin):  # type: ignore[type-arg]
    form = _UserForm
    change_password_form = _PasswordForm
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
        protected = [_LAST_SUPERUSER] if not refused and _are_the_last_superusers(users) else []
        return listed, {User._meta.verbose_name_plural: len(users)}, refused, protected

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        # Django's other views make their changes in a transaction, but its bulk deletion does not.
        with transaction.atomic() if request.method == "POST" else nullcontext():
            return super().changelist_view(request, extra_context)

    def user_change_password(self, request: HttpRequest, id: str, form_url: str = "") -> HttpResponse:
        # Whoever sets a user's password can read that user's threads and make tokens in their name.
        if not _is_superuser(request):
            raise PermissionDenied(_("Only a superuser can set another user's password."))
        return super().user_change_password(request, id, form_url)

    @admin.display(description=_("One-time link"))
    def password_link(self, user: User) -> str:
        label = _("Make a link at which they choose a password")
        return format_html('<a href="{}">{}</a>', reverse("accounts:reset", args=[user.pk]), label)
