"""Threads and what was said in them."""

from contextlib import ExitStack
from typing import Any, Literal

from django.http import HttpRequest, HttpResponse
from ninja import Router, Status

from ai.engine import branches, limits, service
from ai.models import Thread, db
from ai.models.credentials import User
from ai.web.api import export, listing, shapes, transcript

router = Router(tags=["Assistant: threads"])


@router.post("/threads", response={201: shapes.ThreadOut})
async def create_thread(request: HttpRequest, thread: shapes.NewThread | None = None) -> Any:
    given = thread or shapes.NewThread()
    fields = {"title": _one_line(given.title or ""), "context": given.context or ""}
    return Status(
        201, listing.thread_out(await db.write(Thread.objects.create, owner=request.user, **fields))
    )


@router.get("/threads", response=shapes.Page[shapes.ThreadOut])
def list_threads(request: HttpRequest, q: str = "", archived: bool = False, cursor: str | None = None) -> Any:
    """Your threads, newest first. `q` searches titles and messages."""
    with ExitStack() as searching:
        if q:
            searching.callback(limits.take_slot(request.user.pk, "searches", limits.MAX_SEARCHES).release)
        return listing.thread_page(request.user, q, archived=archived, cursor=cursor)


@router.get("/threads/{slug:thread_id}", response=shapes.ThreadOut)
def get_thread(request: HttpRequest, thread_id: str) -> Any:
    return listing.thread_out(Thread.objects.find(request.user, thread_id))


@router.patch("/threads/{slug:thread_id}", response=shapes.ThreadOut)
async def change_thread(request: HttpRequest, thread_id: str, change: shapes.ThreadChange) -> Any:
    return listing.thread_out(await db.write(_change, request.user, thread_id, change))


@router.delete("/threads/{slug:thread_id}", response={204: None})
async def delete_thread(request: HttpRequest, thread_id: str) -> HttpResponse:
    await service.delete_thread(request.user, thread_id)
    return HttpResponse(status=204)


@router.get("/threads/{slug:thread_id}/messages", response=shapes.Page[shapes.MessageOut])
def list_messages(request: HttpRequest, thread_id: str, cursor: str | None = None) -> Any:
    """The newest messages of the shown branch, oldest first. `next` goes back in time."""
    return transcript.message_page(Thread.objects.find(request.user, thread_id), cursor)


@router.get("/threads/{slug:thread_id}/export")
def export_thread(
    request: HttpRequest, thread_id: str, format: Literal["markdown", "json"] = "markdown"
) -> HttpResponse:
    thread = Thread.objects.find(request.user, thread_id)
    return export.as_json(thread) if format == "json" else export.as_markdown(thread)


def _change(user: User, thread_id: str, change: shapes.ThreadChange) -> Thread:
    thread = Thread.objects.find(user, thread_id, lock=True)
    if change.title is not None:
        thread.title = _one_line(change.title)
    if change.context is not None:
        thread.context = change.context
    if change.archived is not None:
        thread.archived = change.archived
    if change.head is not None:
        branches.switch_to(thread, change.head)
    thread.save()
    return thread


def _one_line(title: str) -> str:
    return " ".join(title.split())
