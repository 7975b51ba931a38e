"""Opens the admin's pages as the user. A page is never rendered: what its view would show is read instead."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote, urlencode

from django.contrib import messages
from django.contrib.admin.utils import quote
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.urls import NoReverseMatch, reverse
from django.utils.text import capfirst

from ai.core.errors import without_text
from ai.tools.context import CallContext
from ai.tools.dispatch import SiteRequest
from ai.tools.hooks import PartlyDone, ToolError
from ai.tools.routes import default_language, without_script_name
from ai.tools.sources.admin.cells import plain_text
from ai.tools.writes import watching_writes

logger = logging.getLogger(__name__)
T = TypeVar("T")
FormData = Mapping[str, Sequence[str]]
View = Callable[[], HttpResponseBase]

_REFUSALS = (PermissionDenied, Http404)


class Missing(ToolError):
    """The row does not exist, or this user's admin leaves it out."""

    status = 404


@dataclass(frozen=True)
class Registered:
    """A model in one admin site."""

    name: str  # As the tools take it: `shop.order`.
    admin: Any  # Its ModelAdmin.
    rights: frozenset[str]  # The user's: view, add, change, delete, and "act" if they have an action.

    def url(self, page: str, id: str | None = None) -> str:
        opts, site = self.admin.opts, self.admin.admin_site
        name, place = f"admin:{opts.app_label}_{opts.model_name}_{page}", [] if id is None else [quote(id)]
        try:
            with default_language():
                return reverse(name, args=place, current_app=site.name)
        except NoReverseMatch:
            raise ToolError(f"The admin has no such page for {self.name}.") from None

    def counted(self, count: int) -> str:
        opts = self.admin.opts
        return f"{count} {opts.verbose_name if count == 1 else opts.verbose_name_plural}"

    @property
    def title(self) -> str:
        return str(capfirst(self.admin.opts.verbose_name))


class Posted(NamedTuple):
    """What came of a form that was sent."""

    response: Any
    wrote: bool
    messages: list[dict[str, str]]

    @property
    def complaint(self) -> str:
        return " ".join(each["text"] for each in self.messages if each["level"] in ("warning", "error"))


def visit(
    call: CallContext,
    url: str,
    work: Callable[[HttpRequest, View], T],
    query: FormData | None = None,
    form: FormData | None = None,
) -> T:
    """`work` runs inside the site's middleware, so it has the user's language, time zone and the like."""
    results: list[T] = []
    errors: list[Exception] = []

    def around_view(request: HttpRequest, view: View) -> HttpResponse:
        try:
            results.append(work(request, view))
        except Exception as error:  # Django would turn it into an error page.
            errors.append(error)
        return HttpResponse(status=204)

    method, content = ("GET", b"") if form is None else ("POST", urlencode(form, doseq=True).encode())
    headers = {"accept": "text/html", "content-type": "application/x-www-form-urlencoded"}
    path, query_text = unquote(without_script_name(url)), urlencode(query or {}, doseq=True)
    answer = call.send(SiteRequest(method, path, query_text, headers, content, around_view))
    if errors and isinstance(errors[0], PermissionDenied):
        raise ToolError("The admin does not give this user permission to do that.")
    if errors:
        raise Missing("The admin has no such row.") if isinstance(errors[0], Http404) else errors[0]
    if not results:
        raise ToolError(f"The site does not let the assistant open {url}. {answer.error}")
    return results[0]


def read_page(
    call: CallContext,
    url: str,
    key: str,
    read: Callable[[HttpRequest, Any], T],
    query: FormData | None = None,
) -> T:
    """Gives `read` the page's template context, which must hold `key`."""

    def work(request: HttpRequest, view: View) -> T:
        response = view()
        context = getattr(response, "context_data", None) or {}
        if key in context:
            return read(request, context)
        if said := " ".join(each["text"] for each in _messages(request)):  # Such as that it does not exist.
            raise Missing(f"{said} To find an `id`, call admin_list with `search`.")
        where = response.get("Location", "").partition("?")[0]
        instead = f"sends this user on to {where}" if where else "shows a page of its own"
        raise ToolError(f"The admin {instead}, so the assistant cannot do this. It can be done at {url}")

    return visit(call, url, work, query)


def post(call: CallContext, url: str, form: FormData) -> Posted:
    def work(request: HttpRequest, view: View) -> Posted:
        with watching_writes() as writes:
            try:
                response = view()
            except Exception as error:
                if not writes.committed and (call.lost_database or isinstance(error, _REFUSALS)):
                    raise
                logger.error("The admin's view raised %s", without_text(error))
                raise (PartlyDone if writes.committed else ToolError)(_problem(error)) from None
        return Posted(response, writes.committed, _messages(request))

    return visit(call, url, work, form=form)


def _problem(error: Exception) -> str:
    if isinstance(error, ValidationError):
        return " ".join(error.messages)
    return "The admin failed. An administrator can find the cause in the log."


def _messages(request: HttpRequest) -> list[dict[str, str]]:
    levels = {messages.WARNING: "warning", messages.ERROR: "error"}
    told = messages.get_messages(request)
    return [{"level": levels.get(each.level, "info"), "text": plain_text(each.message)} for each in told]
