"""`{% ai_panel %}` puts the assistant on any page of the site."""

from typing import Any

from django import template
from django.db.models import Model
from django.http import HttpRequest
from django.template.context import Context

from ai.engine.limits import MAX_CONTEXT_CHARACTERS
from ai.models.credentials import may_chat
from ai.web.chat_page import browser_context

register = template.Library()


@register.inclusion_tag("ai/panel_tag.html", takes_context=True)
def ai_panel(context: Context, /, about: object = "", **options: object) -> dict[str, Any]:
    """Takes `context`, text or an object that says what is open, and `nonce` for an unusual CSP."""
    # Django reserves the name `context` for the first parameter, so the tag's own comes through `options`.
    if unknown := options.keys() - {"context", "nonce"}:
        raise template.TemplateSyntaxError(f"ai_panel takes context and nonce, not {min(unknown)}.")
    request = getattr(context, "request", None) or context.get("request")
    if request is None or not _belongs_on(request):
        return {"shown": False}
    shared = browser_context(request)
    return {
        **shared,
        "shown": True,
        "about": _describe(options.get("context", about))[:MAX_CONTEXT_CHARACTERS],
        "nonce": options.get("nonce") or shared["nonce"],
    }


def _belongs_on(request: HttpRequest) -> bool:
    """Only for those who may chat, and not on the chat page, whose base template may hold the tag."""
    signed_in = hasattr(request, "user") and request.user.is_authenticated and may_chat(request.user)
    return signed_in and getattr(request.resolver_match, "view_name", None) != "ai:chat"


def _describe(thing: object) -> str:
    """A row comes with its kind and key, which the model needs to call a tool about it."""
    if isinstance(thing, Model):
        return f"{thing._meta.verbose_name} {thing.pk}: {thing}"
    return "" if thing is None else str(thing)
