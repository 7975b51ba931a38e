"""Puts the side panel on the admin's pages, and tells it which row or list is open."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from django.core.exceptions import MiddlewareNotUsed
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.template.response import SimpleTemplateResponse
from django.utils.deprecation import MiddlewareMixin

from ai.tools import registry
from ai.tools.toolbox import AdminModels
from ai.web.chat_page import browser_context


class AdminPanelMiddleware(MiddlewareMixin):
    """A template of ours could not do this, since those of the admin and of the site would come first."""

    def __init__(self, get_response: Any) -> None:
        if not any(isinstance(listed, AdminModels) for listed in registry.toolbox_or_empty().tools):
            raise MiddlewareNotUsed
        super().__init__(get_response)

    def process_template_response(self, request: HttpRequest, response: Any) -> Any:
        context, page = getattr(response, "context_data", None) or {}, request.resolver_match
        if (
            page
            and "admin" in page.app_names
            and context.get("has_permission")
            and not context.get("is_popup")
        ):
            response.add_post_render_callback(partial(_add_panel, request, _what_is_open(context)))
        return response


def _what_is_open(context: Mapping[str, Any]) -> str:
    """In the words that the admin's tools take. Empty leaves it at the page's title."""
    if (row := context.get("original") or context.get("object")) is not None and hasattr(row, "_meta"):
        return f"{row._meta.label_lower} {row.pk}: {row}"
    if listed := context.get("cl"):
        narrowed = [f"search “{listed.query}”"] if listed.query else []
        narrowed += [f"{name}={','.join(values)}" for name, values in listed.get_filters_params().items()]
        return f"List of {listed.opts.label_lower}" + (f" ({', '.join(narrowed)})" if narrowed else "")
    return ""


def _add_panel(request: HttpRequest, about: str, response: SimpleTemplateResponse) -> None:
    page, end, rest = response.content.rpartition(b"</body>")
    if end and b"<ai-panel" not in page:
        panel = render_to_string("ai/admin_panel.html", {"about": about, **browser_context(request)}, request)
        response.content = page + panel.encode(response.charset, "xmlcharrefreplace") + end + rest
