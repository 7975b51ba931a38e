"""The simplest door: one default thread for each user, and one request for each turn."""

import json
from typing import Any

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from ninja import Router

from ai.core.text import to_json_bytes
from ai.engine import service
from ai.engine.admission import Question, Unattended
from ai.models import Thread, db
from ai.models.credentials import User
from ai.web.api import shapes, streaming, transcript

router = Router(tags=["Assistant: default chat"])


@router.post("/chat")
async def send_chat(request: HttpRequest, said: shapes.ChatMessage) -> StreamingHttpResponse:
    """Server-sent events of one turn. A call that needs approval is denied."""
    thread, _ = await db.write(Thread.objects.get_or_create, owner=request.user, kind=Thread.Kind.DEFAULT)
    slot = streaming.take_slot(request)  # Before the turn, so that a refusal starts nothing.
    try:
        question, unattended = Question(message=said.message), Unattended(exempt=False)
        turn, *_ = await service.start(request.user, thread.pk, question, unattended)
    except BaseException:
        slot.release()
        raise
    return await streaming.events_of(request, slot, turn, reshape=_without_result_id, resumable=False)


@router.get("/chat", response=list[shapes.ChatRow])
def get_chat(request: HttpRequest) -> Any:
    thread = _default_thread(request.user)
    messages = transcript.shown_messages(thread).order_by("pk") if thread else ()
    return [transcript.chat_row(message) for message in messages]


@router.delete("/chat", response={204: None})
async def clear_chat(request: HttpRequest) -> HttpResponse:
    if thread := await db.read(_default_thread, request.user):
        await service.delete_thread(request.user, thread.pk)
    return HttpResponse(status=204)


def _default_thread(user: User) -> Thread | None:
    return Thread.objects.owned_by(user).filter(kind=Thread.Kind.DEFAULT).first()


def _without_result_id(event: bytes) -> bytes:
    if not event.startswith(b'{"type":"tool_result"'):
        return event
    return to_json_bytes({name: value for name, value in json.loads(event).items() if name != "id"})
