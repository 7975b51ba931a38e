from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.views import redirect_to_login
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from . import changes, differences, display, jobs, search
from .changes import Editor
from .errors import Conflict, FlowError, NotFound, RunFailed
from .forms import RunForm
from .models import Flow, Revision, Version

FLOWS_A_PAGE, VERSIONS_A_PAGE = 48, 10


def _page(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Requires sign-in, and shows a FlowError as a page."""

    @login_required
    @wraps(view)
    def respond(request: HttpRequest, **arguments: Any) -> HttpResponse:
        try:
            return view(request, **arguments)
        except FlowError as error:
            context = {"detail": str(error), "name": arguments.get("name"), "missing": error.status == 404}
            return render(request, "flows/refused.html", context, status=error.status)

    return respond


def _button(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Its address has no page, so signing in leads back to the flow, where it can be pressed again."""
    press = _page(require_POST(view))

    @wraps(view)
    def respond(request: HttpRequest, name: str) -> HttpResponse:
        if request.user.is_authenticated:
            return press(request, name=name)
        messages.warning(request, _("You were signed out, so nothing was changed."))
        return redirect_to_login(reverse("flows:detail", args=[name]))

    return respond


@never_cache
def revision(request: HttpRequest, name: str | None = None) -> HttpResponse:
    """An open page asks for this, to learn whether what it shows has changed."""
    if not request.user.is_authenticated:
        return HttpResponse(status=204)
    flows = Flow.objects.filter(name=name) if name else Flow.objects.all()
    return HttpResponse(str(flows.revisions_in_all()), content_type="text/plain")


@_page
def index(request: HttpRequest) -> HttpResponse:
    deleted = "deleted" in request.GET
    if deleted:
        Editor.of(request).needs("change")
    seen = Flow.objects.revisions_in_all()
    flows = Version.objects.newest_of_each_flow(deleted=deleted)
    query = request.GET.get("q", "").replace("\0", "").strip()[:200]
    found = search.matching(flows, query) if query else flows
    page = Paginator(found, FLOWS_A_PAGE).get_page(request.GET.get("page"))
    context = {"page": page, "query": query, "deleted": deleted, "about": _("The list of flows")}
    return render(request, "flows/list.html", context | {"revision": seen})


@_page
def detail(request: HttpRequest, name: str) -> HttpResponse:
    """Shows a version. Posting its form runs it."""
    flow = Flow.objects.named(name, even_deleted=True)
    if flow.deleted:
        return render(request, "flows/deleted.html", {"flow": flow, "about": _about(flow)}, status=404)
    posted = request.POST if request.method == "POST" else None
    # Editors come to work on the draft. Everyone else comes for what callers get.
    usual = flow.version if Editor.of(request).may("change") else flow.published or flow.version
    # The form names its version, since a newer one may have been saved while it was open.
    version = flow.numbered(_number(posted or request.GET, "version", usual))
    form = None if version.issues else RunForm(version.document["inputs"], posted)
    run = (
        _run(request, version, form.input_values()) if form is not None and form.is_valid() else display.Run()
    )
    history = Paginator(flow.versions.outlines().order_by("-number"), VERSIONS_A_PAGE)
    context = {
        "flow": flow,
        "version": version,
        "about": _about(flow, version),
        "form": form,
        "run": run,
        "steps": display.steps(version, run),
        "curl": _curl(request, version, form.input_values()) if form is not None else "",
        "page": history.get_page(request.GET.get("page")),
        "diff": _diff(flow, flow.published, version)
        if flow.published not in (None, version.number)
        else None,
        **display.picture(version, run),
    }
    return render(request, "flows/detail.html", context)


@_page
def compare(request: HttpRequest, name: str) -> HttpResponse:
    flow = Flow.objects.named(name)
    version = flow.numbered(_number(request.GET, "to", flow.version))
    base = _number(request.GET, "from", version.number - 1)
    context = {"flow": flow, "version": version, "base": base, "diff": _diff(flow, base, version)}
    return render(request, "flows/compare.html", context | {"about": _about(flow, version)})


@_button
def publish(request: HttpRequest, name: str) -> HttpResponse:
    flow = _change(request, name, Revision.Action.PUBLISH, changes.publish)
    messages.success(request, _("Version %s is published.") % flow.published)
    return redirect(flow)


@_button
def restore(request: HttpRequest, name: str) -> HttpResponse:
    flow = _change(request, name, Revision.Action.RESTORE, changes.restore)
    messages.success(request, _("Restored as draft version %s.") % flow.version)
    return redirect(flow)


@_button
def delete(request: HttpRequest, name: str) -> HttpResponse:
    _change(request, name, Revision.Action.DELETE, lambda editor, name, number: changes.delete(editor, name))
    messages.success(request, _("The flow “%s” is deleted.") % name)
    return redirect("flows:list")


def _about(flow: Flow, version: Version | None = None) -> str:
    """Names the open page for the model. It avoids the title, where someone could hide instructions."""
    if version and version.number != flow.version:
        return _("Version %(number)s of the flow “%(name)s”") % {"name": flow.name, "number": version.number}
    return _("The flow “%s”") % flow.name


def _change(request: HttpRequest, name: str, action: str, make: Callable[[Editor, str, int], Flow]) -> Flow:
    """Expects the revision that the page showed, so that a button cannot act on a flow that has changed."""
    editor = Editor.of(request, frozenset(request.POST.getlist("revision")) or None)
    number = _number(request.POST, "version", 0)
    try:
        return make(editor, name, number)
    except Conflict:
        flow = Flow.objects.named(name, even_deleted=True)
        # The same button was pressed in another tab, and nothing has happened since.
        if str(flow.revision - 1) == request.POST.get("revision") and flow.last_change_was(action, number):
            return flow
        raise


def _number(given: QueryDict, key: str, default: int) -> int:
    try:
        return int(given.get(key) or default)
    except ValueError:
        raise NotFound(_("A version is a whole number.")) from None


def _run(request: HttpRequest, version: Version, inputs: dict[str, Any]) -> display.Run:
    run = display.Run(values=dict(inputs))
    try:
        result = jobs.run(version, inputs, request.user.pk)
        run.outputs, trace = result["outputs"], result["trace"]
    except FlowError as error:
        run.fault, trace = str(error), error.trace if isinstance(error, RunFailed) else ()
    for step in trace:
        run.values[step["id"]], run.rows[step["id"]] = step["value"], step.get("row")
    return run


def _curl(request: HttpRequest, version: Version, inputs: dict[str, Any]) -> str:
    url = request.build_absolute_uri(reverse("api:run_flow", args=[version.flow.name]))
    pinned = {} if version.number == version.flow.published else {"version": version.number}
    return display.curl(url, {"inputs": inputs, **pinned})


def _diff(flow: Flow, base: int | None, version: Version) -> list[tuple[str, str]]:
    before = flow.numbered(base).document if base else None
    return display.diff_lines(differences.unified(before, version.document))
