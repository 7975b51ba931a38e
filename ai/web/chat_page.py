"""The chat page, and the part of it that the side panel loads."""

from collections.abc import Callable
from functools import wraps
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib.auth.decorators import login_not_required, login_required
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.middleware.csrf import get_token
from django.shortcuts import render
from django.templatetags.static import static
from django.urls import NoReverseMatch, path, reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from ai import conf
from ai.core.text import clean
from ai.engine.limits import MAX_CONTEXT_CHARACTERS
from ai.forms import csp_nonce
from ai.models import Thread
from ai.models.credentials import NOT_FOR_YOU, may_chat
from ai.models.file import MAX_FILE_BYTES, MAX_FILES
from ai.tools import registry
from ai.web.api.config import model_rows, setup_state
from ai.web.api.listing import thread_out, thread_page
from ai.web.api.transcript import turn_page

_STYLESHEETS = [f"ai/css/{name}.css" for name in ("controls", "conversation", "markdown", "card")]


def for_allowed_users(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    @wraps(view)
    def checked(request: HttpRequest, **parts: Any) -> HttpResponse:
        if not may_chat(request.user):
            raise PermissionDenied(NOT_FOR_YOU)
        return view(request, **parts)

    return login_required(checked)


@require_safe
@never_cache
@for_allowed_users
def chat(request: HttpRequest) -> HttpResponse:
    context = _conversation(request)
    state = context["state"]
    state["threads"] = thread_page(request.user)
    state["about"] = clean(request.GET.get("about", ""))[:MAX_CONTEXT_CHARACTERS]
    state["missing"] = bool(request.GET.get("thread")) and state["thread"] is None
    context["base_template"] = conf.current().base_template
    context["isolated"] = (
        conf.current().isolate_page and context["base_template"] != conf.Config.base_template
    )
    response = render(request, "ai/chat.html", context, status=404 if state["missing"] else 200)
    # Looking up a link's host ahead of a click would carry the text in its name away.
    response["X-DNS-Prefetch-Control"] = "off"
    # A host's own base template may need things that only the host's policy knows of.
    if context["base_template"] == conf.Config.base_template:
        response["Content-Security-Policy"] = _strict_policy()
    return response


@require_safe
@never_cache
@login_not_required  # Its script needs a 401, not the sign-in page.
def panel(request: HttpRequest) -> HttpResponse:
    if not request.user.is_authenticated:
        return HttpResponse("Sign in first.", status=401, content_type="text/plain")
    if not may_chat(request.user):
        raise PermissionDenied(NOT_FOR_YOU)
    return render(request, "ai/panel.html", _conversation(request))


@require_safe
@never_cache
@login_not_required
def session(request: HttpRequest) -> HttpResponse:
    """Lets an open page go on after its user has signed in again, which changes the CSRF token."""
    if not request.user.is_authenticated:
        return JsonResponse({"scope": None})
    return JsonResponse({"scope": browser_context(request)["scope"], "csrfToken": get_token(request)})


def browser_context(request: HttpRequest) -> dict[str, Any]:
    """What a template needs to load the assistant's scripts and styles."""
    return {
        "nonce": csp_nonce(request),
        # Keeps drafts apart where several people share a browser.
        "scope": f"{reverse('ai:chat')}{request.user.pk}",
        "stylesheets": _STYLESHEETS,
    }


def _conversation(request: HttpRequest) -> dict[str, Any]:
    """The context of ai/partials/conversation.html. Its `state` is what the scripts would first ask for."""
    context = browser_context(request)
    wanted = clean(request.GET.get("thread", ""))
    thread = Thread.objects.owned_by(request.user).filter(pk=wanted).first() if wanted else None
    state = {
        "api": reverse("ai:api-root"),
        "socket": reverse("ai:socket"),
        "session": reverse("ai:session"),
        "scope": context["scope"],
        "isSuperuser": getattr(request.user, "is_superuser", False),
        "csrfHeader": settings.CSRF_HEADER_NAME.removeprefix("HTTP_").replace("_", "-"),
        "csrfToken": get_token(request),
        "maxContext": MAX_CONTEXT_CHARACTERS,
        "maxFiles": MAX_FILES,
        "maxFileBytes": MAX_FILE_BYTES,
        "setup": setup_state(),
        "models": model_rows(),
        "thread": thread and thread_out(thread),
        "turns": thread and turn_page(thread),
    }
    registry.prepare(wait=False)  # Under WSGI nothing else does, and an undo would have to wait for it.
    suggestions = registry.toolbox_or_empty().suggestions
    return {**context, "state": state, "suggestions": suggestions, "provider_url": _provider_url(request)}


def _provider_url(request: HttpRequest) -> str:
    try:
        return reverse("admin:ai_provider_add") if getattr(request.user, "is_superuser", False) else ""
    except NoReverseMatch:  # The site has no admin.
        return ""


def _strict_policy() -> str:
    files = urlsplit(static("ai/tokens.css"))
    source = files.netloc or "'self'"
    return (
        f"default-src 'none'; script-src {source}; style-src {source}; img-src {source}; "
        "connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    )


urlpatterns = [
    path("", chat, name="chat"),
    path("panel/", panel, name="panel"),
    path("panel/session/", session, name="session"),
]
