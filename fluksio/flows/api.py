"""The flows' REST routes. `fluksio.api` mounts the router and authenticates its requests."""

import re
from typing import Annotated, Any, Literal

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from ninja import Header, Path, Query, Router, Status

from . import changes, differences, jobs, schemas
from .changes import Editor
from .errors import Invalid, NotFound
from .models import LARGEST_NUMBER, NAME, Flow, Revision, Version

PAGE_SIZE = 100

router = Router(tags=["Flows"], exclude_unset=True)

NewName = Annotated[str, Path(description="Lower-case letters, digits, _ and -")]
Cursor = Annotated[str, Query(description="Only for a further page")]
VersionCursor = Annotated[int, Query(ge=1, le=LARGEST_NUMBER, description="`next` from the page before")]
IfMatch = Annotated[str, Header(alias="If-Match", description="Refuse unless the flow still has this ETag")]


def revision_of(etag: str) -> int:
    """The revision that a flow's ETag stands for."""
    return int(etag.removeprefix("W/").strip('"'))


@router.get("", operation_id="list_flows", response=schemas.FlowPage)
def list_flows(request: HttpRequest, cursor: Cursor = "") -> dict[str, Any]:
    """List the flows, with each one's newest and published version."""
    if cursor and not NAME.fullmatch(cursor):
        raise Invalid(_("That cursor is not the `next` of any page."))
    newest = Version.objects.newest_of_each_flow()
    found = list(newest.filter(flow__name__gt=cursor)[: PAGE_SIZE + 1])
    following = found[PAGE_SIZE - 1].flow.name if len(found) > PAGE_SIZE else None
    return {"count": Flow.objects.filter(deleted=False).count(), "next": following, "data": found[:PAGE_SIZE]}


@router.get("/{name}", operation_id="get_flow", response=schemas.FlowAnswer)
def get_flow(request: HttpRequest, response: HttpResponse, name: str) -> dict[str, Any]:
    """Read a flow's newest version: its inputs, nodes, outputs and issues."""
    return _answer_with(response, Version.objects.newest_of(name))


@router.put("/{name}", operation_id="save_flow", response=schemas.FlowAnswer)
def save_flow(
    request: HttpRequest, response: HttpResponse, name: NewName, body: schemas.FlowToSave, etag: IfMatch = ""
) -> dict[str, Any]:
    """Create a flow, or save a new draft of one. Send the whole document. Answers with its issues."""
    return _answer(response, changes.save(_editor(request, etag), name, body.document(), body.version))


@router.patch("/{name}", operation_id="edit_flow", response=schemas.FlowEdited)
def edit_flow(
    request: HttpRequest, response: HttpResponse, name: str, body: schemas.FlowEdit, etag: IfMatch = ""
) -> dict[str, Any]:
    """Save a new draft in which the text `old`, which must be at one place of the flow's JSON, is `new`."""
    flow = changes.edit(_editor(request, etag), name, str(body.old), str(body.new))
    before, after = (flow.numbered(number).document for number in (flow.version - 1, flow.version))
    detail = _("Saved as a draft, which is not published yet.")
    return _answer(response, flow) | {"detail": detail, "diff": differences.unified(before, after)}


@router.delete("/{name}", operation_id="delete_flow", response={204: None})
def delete_flow(request: HttpRequest, response: HttpResponse, name: str, etag: IfMatch = "") -> Status[None]:
    """Delete a flow, so that callers can no longer run it."""
    _set_etag(response, changes.delete(_editor(request, etag), name))
    return Status(204, None)


@router.post("/{name}/run", operation_id="run_flow", response=schemas.FlowRun)
def run_flow(request: HttpRequest, name: str, body: schemas.FlowRunRequest) -> dict[str, Any]:
    """Run a flow. Gives its outputs and each node's value, and changes nothing."""
    version = jobs.version_to_run(Flow.objects.named(name), body.version)
    return {"version": version.number, **jobs.run(version, body.inputs, request.user.pk)}


@router.post("/{name}/publish", operation_id="publish_flow", response=schemas.FlowAnswer)
def publish_flow(
    request: HttpRequest,
    response: HttpResponse,
    name: str,
    body: schemas.FlowVersionChoice,
    etag: IfMatch = "",
) -> dict[str, Any]:
    """Make a version that has no issues the one that callers get."""
    return _answer(response, changes.publish(_editor(request, etag), name, body.version))


@router.post("/{name}/restore", operation_id="restore_flow", response=schemas.FlowAnswer)
def restore_flow(
    request: HttpRequest,
    response: HttpResponse,
    name: str,
    body: schemas.FlowVersionChoice,
    etag: IfMatch = "",
) -> dict[str, Any]:
    """Save an earlier version again as the newest draft. Also brings back a deleted flow, unpublished."""
    return _answer(response, changes.restore(_editor(request, etag), name, body.version))


@router.get("/{name}/versions", operation_id="list_flow_versions", response=schemas.FlowVersionPage)
def list_flow_versions(request: HttpRequest, name: str, cursor: VersionCursor = LARGEST_NUMBER) -> Any:
    """List a flow's versions, newest first."""
    versions = Flow.objects.named(name).versions.outlines()
    found = list(versions.filter(number__lte=cursor).order_by("-number")[:PAGE_SIZE])
    return {"next": str(found[-1].number - 1) if found[-1].number > 1 else None, "data": found}


@router.get("/{name}/versions/{version}", operation_id="get_flow_version", response=schemas.FlowAnswer)
def get_flow_version(request: HttpRequest, response: HttpResponse, name: str, version: int) -> dict[str, Any]:
    """Read one version of a flow."""
    return _answer(response, Flow.objects.named(name), version)


@router.get("/{name}/revisions/{revision}", operation_id="get_flow_revision", response=schemas.FlowRevision)
def get_flow_revision(request: HttpRequest, name: str, revision: int) -> dict[str, Any]:
    """Tell what one change did. Each change is a revision, whose number is the ETag that it answered with."""
    flow = Flow.objects.named(name, even_deleted=Editor.of(request).may("change", "delete"))
    after = flow.revisions.filter(number=revision).first()
    if after is None:
        raise NotFound(_("The flow's newest revision is %s.") % flow.revision)
    before = after.previous()
    diff = differences.unified(*(_compared(state, after.action) for state in (before, after)))
    return {"action": after.action, "before": before, "after": after, "diff": diff}


@router.post("/{name}/undo", operation_id="undo_flow_revision", response=schemas.FlowState)
def undo_flow_revision(
    request: HttpRequest, response: HttpResponse, name: str, body: schemas.FlowUndoRequest
) -> Flow:
    """Take back a revision, all at once. 409 if a later one still stands."""
    flow = changes.undo(Editor.of(request), name, body.revision)
    _set_etag(response, flow)
    return flow


@router.get("/{name}/may/{action}", operation_id="check_flow_permission", response={204: None})
def check_flow_permission(
    request: HttpRequest, name: str, action: Literal["change", "delete"]
) -> Status[None]:
    """Ask before trying: 403 unless you may change (save, publish, restore) or delete the flow."""
    Editor.of(request).needs(action)
    Flow.objects.named(name)
    return Status(204, None)


def _editor(request: HttpRequest, if_match: str) -> Editor:
    if if_match.strip() in ("", "*"):
        return Editor.of(request)
    # Accept weak ETags too, because compression, here or in a proxy, makes the site's ETags weak.
    return Editor.of(request, frozenset(re.findall(r'[^\s,"W/]+', if_match)))


def _set_etag(response: HttpResponse, flow: Flow) -> None:
    response["ETag"] = f'"{flow.revision}"'


def _answer(response: HttpResponse, flow: Flow, number: int | None = None) -> dict[str, Any]:
    return _answer_with(response, flow.numbered(flow.version if number is None else number))


def _answer_with(response: HttpResponse, version: Version) -> dict[str, Any]:
    flow = version.flow
    _set_etag(response, flow)
    standing = {"name": flow.name, "version": version.number, "published": flow.published}
    return {**version.document, **standing, "issues": version.issues}


def _compared(state: Revision, action: str) -> differences.Document | None:
    number = state.published if action == Revision.Action.PUBLISH else state.version
    return None if state.deleted or number is None else state.flow.numbered(number).document
