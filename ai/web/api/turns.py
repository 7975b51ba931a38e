"""Starting, watching and steering turns."""

import json
from typing import Any

from django.http import HttpRequest, StreamingHttpResponse
from ninja import HeaderEx, P, QueryEx, Router, Status

from ai.core.events import MAX_SEQ, Position, TurnStatus
from ai.engine import pending, service
from ai.engine.admission import Unattended
from ai.engine.deciding import Verdict
from ai.models import Thread, db
from ai.models.event_batch import catch_up
from ai.web.api import paging, shapes, streaming, transcript, waiting

router = Router(tags=["Assistant: turns"])


@router.post("/threads/{slug:thread_id}/turns", response={201: shapes.TurnOut})
async def start_turn(request: HttpRequest, thread_id: str, turn: shapes.NewTurn) -> Any:
    """Answers at once. The turn goes on whether or not anyone watches it."""
    unattended = Unattended(exempt=False) if turn.approvals == "deny" else None
    started = await service.start(request.user, thread_id, turn, unattended)
    return Status(201, transcript.turn_out(started.turn))


@router.get("/threads/{slug:thread_id}/turns", response=shapes.TurnPage)
def list_turns(request: HttpRequest, thread_id: str, cursor: str | None = None) -> Any:
    """The newest turns of the shown branch, oldest first, each with its steps and calls."""
    return transcript.turn_page(Thread.objects.find(request.user, thread_id), cursor)


@router.get("/turns/{slug:turn_id}", response=shapes.TurnOut)
async def get_turn(request: HttpRequest, turn_id: str) -> Any:
    live = service.streaming_text(turn_id)
    turn = await db.read(transcript.turn_so_far, request.user, turn_id)
    return turn | {"text": live} if live and turn["status"] == TurnStatus.running else turn


@router.get("/turns/{slug:turn_id}/wait", response=waiting.Wait)
def get_wait(request: HttpRequest, turn_id: str) -> Any:
    """What a quiet turn is waiting for."""
    return waiting.wait_of(pending.find_turn(request.user, turn_id))


@router.get("/turns/{slug:turn_id}/events")
async def watch_turn(
    request: HttpRequest,
    turn_id: str,
    after: QueryEx[int, P(ge=0, le=MAX_SEQ)] = 0,
    last_seen: HeaderEx[str, P(alias="Last-Event-ID", pattern="^[0-9]{0,9}$")] = "",
) -> StreamingHttpResponse:
    """Server-sent events, numbered by `id`, up to and including `done`."""
    turn = await db.read(pending.find_turn, request.user, turn_id)
    return await streaming.events_of(request, streaming.take_slot(request), turn, int(last_seen or after))


@router.get("/threads/{slug:thread_id}/events", response=shapes.Polled)
def poll_thread(
    request: HttpRequest,
    thread_id: str,
    turn: str | None = None,
    after: QueryEx[int, P(ge=0, le=MAX_SEQ)] = 0,
    cursor: str | None = None,
) -> Any:
    """What the websocket's `watch` would have sent by now. It answers at once, so it suits any server."""
    thread = Thread.objects.find(request.user, thread_id)
    if cursor:
        number, seq = paging.read_cursor(cursor, "([0-9]{1,9})-([0-9]{1,9})").groups()
        batches, at = catch_up(Position(thread_id, int(number), int(seq)))
    else:
        batches, at = catch_up(service.position(request.user, thread_id, turn, after))
    frames = [
        {
            "thread": thread_id,
            "turn": batch.turn,
            "seq": batch.seq,
            "events": list(map(json.loads, batch.events)),
        }
        for batch in batches
        if batch.events
    ]
    return {"data": frames, "next": f"{at.number}-{at.seq}", "pending": thread.pending_version}


@router.get("/threads/{slug:thread_id}/pending", response=shapes.Pending)
def get_pending(request: HttpRequest, thread_id: str) -> Any:
    """The thread's queued turns, and the steers that the model has not been given yet."""
    return transcript.pending_in(Thread.objects.find(request.user, thread_id))


@router.post("/turns/{slug:turn_id}/steer", response=shapes.TurnOut)
async def steer_turn(request: HttpRequest, turn_id: str, steer: shapes.NewSteer) -> Any:
    """Adds your words to an open turn. The model gets them before its next round. 409 when it is over."""
    return transcript.turn_out(await service.steer(request.user, turn_id, steer.message, steer.key))


@router.post("/turns/{slug:turn_id}/stop", response=shapes.TurnOut)
async def stop_turn(request: HttpRequest, turn_id: str) -> Any:
    return transcript.turn_out(await service.stop(request.user, turn_id))


@router.post("/turns/{slug:turn_id}/retry", response={201: shapes.TurnOut})
async def retry_turn(request: HttpRequest, turn_id: str, retry: shapes.Retry | None = None) -> Any:
    """A new turn that goes on from a failed or stopped one, and repeats none of its writes."""
    given = retry or shapes.Retry()
    started = await service.retry(request.user, turn_id, key=given.key, model=given.model)
    return Status(201, transcript.turn_out(started.turn))


@router.post("/turns/{slug:turn_id}/approvals", response=shapes.TurnOut)
async def decide_call(request: HttpRequest, turn_id: str, verdict: Verdict) -> Any:
    """Decides all the calls that it names, or none."""
    return transcript.turn_out(await service.decide(request.user, turn_id, verdict))


@router.get("/turns/{slug:turn_id}/calls", response=shapes.Page[shapes.Card])
def list_calls(request: HttpRequest, turn_id: str) -> Any:
    return {"data": transcript.cards_of(request.user, turn_id), "next": None}


@router.get("/turns/{slug:turn_id}/calls/{slug:call_id}", response=shapes.Card)
def get_call(request: HttpRequest, turn_id: str, call_id: str) -> Any:
    return transcript.cards_of(request.user, turn_id, call_id)[0]


@router.patch("/turns/{slug:turn_id}/calls/{slug:call_id}", response=shapes.Card)
async def correct_call(
    request: HttpRequest, turn_id: str, call_id: str, correction: shapes.Correction
) -> Any:
    """Replaces a waiting call's arguments, and gives its new preview. 422 if they are not valid."""
    await service.correct(request.user, turn_id, call_id, correction.arguments)
    return (await db.read(transcript.cards_of, request.user, turn_id, call_id))[0]


@router.post("/turns/{slug:turn_id}/calls/{slug:call_id}/undo", response=shapes.Card)
async def undo_call(request: HttpRequest, turn_id: str, call_id: str) -> Any:
    """Takes the call's change back. 409 when some of it was changed since."""
    await service.undo_call(request.user, turn_id, call_id)
    return (await db.read(transcript.cards_of, request.user, turn_id, call_id))[0]


@router.post("/turns/{slug:turn_id}/undo", response=shapes.Undone)
async def undo_turn(request: HttpRequest, turn_id: str, which: shapes.UndoRequest | None = None) -> Any:
    """Takes the turn's changes back, newest first."""
    return (await service.undo_turn(request.user, turn_id, which.calls if which else None))._asdict()
