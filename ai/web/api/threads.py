"""Threads and what was said in them."""

from contextlib import ExitStack
from typing import Any, Literal

from asgiref.sync import sync_to_async
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import salted_hmac
from ninja import Router, Status

from ai.core.errors import Invalid
from ai.core.text import ID_LENGTH
from ai.engine import branches, limits, pending, service, worker
from ai.models import Thread, db, prepared
from ai.models.credentials import User
from ai.models.search import words
from ai.web.api import export, listing, shapes, transcript

router = Router(tags=["Assistant: threads"])


@router.post("/threads", response={201: shapes.ThreadOut})
async def create_thread(request: HttpRequest, thread: shapes.NewThread | None = None) -> Any:
    given = thread or shapes.NewThread()
    fields = {"title": _one_line(given.title or ""), "context": given.context or ""}
    return Status(201, listing.thread_out(await db.write(_create, request.user, given.key, fields)))


@router.get("/threads", response=shapes.Page[shapes.ListedThread], exclude_unset=True)
def list_threads(
    request: HttpRequest, q: str = "", archived: bool | Literal["any"] = False, cursor: str | None = None
) -> Any:
    """Your threads, newest first. With `q`, those that have each of its words in their title or messages."""
    with ExitStack() as searching:
        if q:
            searching.callback(limits.take_slot(request.user.pk, "searches", limits.MAX_SEARCHES).release)
        return listing.thread_page(
            request.user, q, archived=None if archived == "any" else archived, cursor=cursor
        )


@router.get("/threads/{slug:thread_id}", response=shapes.ThreadOut)
def get_thread(request: HttpRequest, thread_id: str) -> Any:
    return listing.thread_out(Thread.objects.find(request.user, thread_id))


@router.patch("/threads/{slug:thread_id}", response=shapes.ThreadOut)
async def change_thread(request: HttpRequest, thread_id: str, change: shapes.ThreadChange) -> Any:
    thread = await db.write(_change, request.user, thread_id, change)
    worker.current().hub.pending_changed(thread.pk, thread.pending_version)
    return listing.thread_out(thread)


@router.delete("/threads/{slug:thread_id}", response={204: None})
async def delete_thread(request: HttpRequest, thread_id: str) -> HttpResponse:
    await service.delete_thread(request.user, thread_id)
    return HttpResponse(status=204)


@router.get("/threads/{slug:thread_id}/messages", response=shapes.Page[shapes.MessageOut])
def list_messages(request: HttpRequest, thread_id: str, cursor: str | None = None) -> Any:
    """The newest messages of the shown branch, oldest first. `next` goes back in time."""
    return transcript.message_page(Thread.objects.find(request.user, thread_id), cursor)


@router.get("/threads/{slug:thread_id}/export")
async def export_thread(
    request: HttpRequest, thread_id: str, format: Literal["markdown", "json"] = "markdown"
) -> HttpResponse:
    """The shown branch, with an answer that is being written as far as it has come."""
    thread = await db.read(Thread.objects.find, request.user, thread_id)
    write = export.as_json if format == "json" else export.as_markdown
    return await sync_to_async(write)(thread, service.streaming_text(thread.head))


def _create(user: User, key: str | None, fields: dict[str, str]) -> Thread:
    thread = Thread(owner_id=user.pk, **fields)
    if key:  # The id follows from the key, so the table's primary key refuses a second thread.
        thread.id = salted_hmac("ai.thread", f"{user.pk}:{key}", algorithm="sha256").hexdigest()[:ID_LENGTH]
    return thread if prepared.insert_if_new(thread) else Thread.objects.find(user, thread.pk)


def _change(user: User, thread_id: str, change: shapes.ThreadChange) -> Thread:
    thread = Thread.objects.find(user, thread_id, lock=True)
    if change.title is not None:
        if change.title and not words.words_of(change.title):
            raise Invalid("This title is only spaces. Write a title, or keep the old one.")
        thread.title = _one_line(change.title)
    if change.context is not None:
        thread.context = change.context
    if change.archived is not None:
        thread.archived = change.archived
    if change.head is not None:
        branches.switch_to(thread, change.head)
        pending.note_change(thread)  # So that other tabs and devices follow.
    thread.save()
    return thread


def _one_line(title: str) -> str:
    return " ".join(title.split())
