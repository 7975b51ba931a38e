"""The page where people create and revoke their own API tokens. It takes a session, never a token."""

import json
from datetime import timedelta
from typing import Any

from django import forms
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import NoReverseMatch, path, reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_protect
from django.views.decorators.debug import sensitive_variables
from django.views.decorators.http import require_http_methods, require_POST

from ai import conf
from ai.forms import guarded_forms
from ai.models import Token
from ai.web.chat_page import for_allowed_users

MOST_TOKENS = 100


class _NewTokenForm(forms.Form):
    name = forms.CharField(
        label=_("Name"), max_length=100, widget=forms.TextInput({"placeholder": _("Nightly report")})
    )
    days = forms.TypedChoiceField(
        label=_("Expires"),
        choices=[
            (7, _("In 7 days")),
            (30, _("In 30 days")),
            (90, _("In 90 days")),
            (365, _("In a year")),
            (0, _("Never")),
        ],
        coerce=int,
        initial=90,
    )

    def __init__(self, user: Any, data: Any = None) -> None:
        super().__init__(data, auto_id="ai-token-%s")
        self._user = user

    def clean(self) -> None:
        if Token.objects.owned_by(self._user).count() >= MOST_TOKENS:
            raise ValidationError(
                _("You have %(most)d tokens. Revoke one first."), params={"most": MOST_TOKENS}
            )

    def issue(self) -> tuple[Token, str]:
        days = self.cleaned_data["days"]
        expires = timezone.now() + timedelta(days=days) if days else None
        return Token.objects.issue(self._user, self.cleaned_data["name"], expires)


@sensitive_variables()
def _mcp_settings(request: HttpRequest, secret: str) -> str:
    """What most MCP clients read. Empty if the site serves no MCP."""
    try:
        url = request.build_absolute_uri(reverse("ai-mcp"))
    except NoReverseMatch:
        return ""
    server = {"type": "http", "url": url, "headers": {"Authorization": f"Bearer {secret}"}}
    return json.dumps({"mcpServers": {"assistant": server}}, indent=2)


@never_cache
@guarded_forms
@for_allowed_users
@csrf_protect
@require_http_methods(["GET", "HEAD", "POST"])
@sensitive_variables()
def tokens(request: HttpRequest) -> HttpResponse:
    form = _NewTokenForm(request.user, request.POST if request.method == "POST" else None)
    created, secret = None, None
    if form.is_valid():
        # Shown in this answer, since a redirect would need the secret stored somewhere.
        created, secret = form.issue()
        form = _NewTokenForm(request.user)
    context = {
        "base_template": conf.current().base_template,
        "form": form,
        "created": created,
        "secret": secret,
        "tokens": Token.objects.owned_by(request.user).order_by("-created"),
        "api_root": request.build_absolute_uri(reverse("ai:api-root")),
        "mcp_settings": _mcp_settings(request, secret or "YOUR_TOKEN"),
    }
    return render(request, "ai/tokens.html", context)


@login_not_required
@guarded_forms
@csrf_protect
@require_POST
def revoke(request: HttpRequest, id: int) -> HttpResponse:
    if not request.user.is_authenticated:  # This address has no page to come back to.
        return redirect_to_login(reverse("ai:tokens"))
    get_object_or_404(Token.objects.owned_by(request.user), pk=id).delete()
    return redirect("ai:tokens")


urlpatterns = [
    path("tokens/", tokens, name="tokens"),
    path("tokens/<int:id>/revoke/", revoke, name="revoke-token"),
]
