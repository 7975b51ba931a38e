"""Signing in, and the pages that make and spend one-time links."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from axes.utils import reset as forget_failed_sign_ins
from django.contrib import messages
from django.contrib.auth import login, views
from django.contrib.auth.decorators import login_required
from django.contrib.messages.views import SuccessMessageMixin
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse_lazy
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.debug import sensitive_post_parameters

from fluksio.accounts import forms
from fluksio.accounts.models import Installation, Link, User


def from_any_of_our_pages(view: Callable[..., Any]) -> Callable[..., Any]:
    """Lets an old tab sign in or out, though its CSRF token has gone stale. The view must check CSRF itself.

    A page cannot forge its Origin header. A request from anywhere else still needs a valid token.
    """

    @wraps(view)
    def respond(request: HttpRequest) -> Any:
        if request.headers.get("Origin") == f"{request.scheme}://{request.get_host()}":
            request.csrf_processing_done = True  # type: ignore[attr-defined]
        return view(request)

    return csrf_exempt(respond)


class SignIn(views.LoginView):
    template_name = "accounts/login.html"
    form_class = forms.SignInForm

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(needs_setup=Installation.needs_setup(), **kwargs)


class ChangePassword(SuccessMessageMixin, views.PasswordChangeView):  # type: ignore[type-arg]
    template_name = "accounts/password.html"
    form_class = forms.ChangePasswordForm
    success_url = reverse_lazy("accounts:password")
    success_message = _("Your password is changed, and your other sessions are signed out.")


@never_cache
@sensitive_post_parameters()
def welcome(request: HttpRequest) -> HttpResponse:
    """A GET does not use the link up, because mail and chat programs open links to preview them."""
    link = Link.find(request.GET.get("key", ""))
    response = _choose_password(request, link) if link else _link_is_gone(request)
    response["Referrer-Policy"] = "strict-origin"  # The address holds the secret.
    return response


def _choose_password(request: HttpRequest, link: Link) -> HttpResponse:
    data = request.POST if request.method == "POST" else None
    form = forms.NewPasswordForm(link.user, data) if link.user else forms.SetupForm(data)
    if not form.is_valid():
        return render(request, "accounts/welcome.html", {"form": form, "link": link})
    user = form.save(commit=False)  # Hashing is slow, so it stays out of the transaction.
    with transaction.atomic():
        if not link.spend():
            return _link_is_gone(request)
        user.save(update_fields=["password"] if link.user else None)
    forget_failed_sign_ins(username=user.get_username())
    login(request, user, backend="django.contrib.auth.backends.ModelBackend")
    return redirect("ai:chat")


def _link_is_gone(request: HttpRequest) -> HttpResponse:
    return render(request, "accounts/link_gone.html", {"needs_setup": Installation.needs_setup()}, status=404)


@never_cache
@login_required
def invite(request: HttpRequest) -> HttpResponse:
    issuer = _superuser(request)
    form = forms.InvitationForm(request.POST if request.method == "POST" else None)
    if not form.is_valid():
        return render(request, "accounts/invite.html", {"form": form})
    with transaction.atomic():
        return _show_new_link(request, form.save(), issuer)


@never_cache
@login_required
def reset(request: HttpRequest, user_id: int) -> HttpResponse:
    issuer = _superuser(request)
    person = get_object_or_404(User, pk=user_id)
    if not person.is_active:
        messages.warning(request, _("This account is deactivated. Activate it before you make a link."))
        return redirect("admin:accounts_user_change", person.pk)
    if request.method == "POST":
        return _show_new_link(request, person, issuer)
    return render(request, "accounts/reset.html", {"person": person})


def _superuser(request: HttpRequest) -> User:
    """Requires a superuser, because whoever holds a link can sign in as its user."""
    user = cast(User, request.user)
    if not user.is_superuser:
        raise PermissionDenied(_("Only a superuser can invite people or reset a password."))
    return user


def _show_new_link(request: HttpRequest, person: User, issuer: User) -> HttpResponse:
    link, path = Link.issue(person, issuer)
    return render(request, "accounts/link.html", {"link": link, "url": request.build_absolute_uri(path)})
