"""A thread as its readers get it: whole turns for the page, plain messages for programs."""

from collections import defaultdict
from typing import Any

import orjson
from django.db.models import Q, QuerySet

from ai.core.events import TurnStatus
from ai.core.parts import Part, calls_in, files_in, reasoning_of, results_in, text_of
from ai.engine import branches, pending
from ai.engine.record import NOT_RUN
from ai.models import Call, CallState, File, Message, Steer, Thread, Turn, db
from ai.models.credentials import User
from ai.models.event_batch import pieces_since_last_step
from ai.models.pending import still_queued
from ai.tools import cards, registry
from ai.web.api import paging

TURNS_A_PAGE = 20
MESSAGES_A_PAGE = 100
_MOST_AMENDED = 200


def turn_out(turn: Turn) -> dict[str, Any]:
    return {
        "id": turn.pk,
        "thread": turn.thread_id,
        "status": turn.status,
        "text": turn.text,
        "error": turn.error or None,
        "usage": turn.usage and turn.usage.reported(),
        "finish": turn.finish or None,
        "model": turn.answered_by or turn.model,
        "output": turn.output,
        "parent": turn.parent_id,
        "retry_of": turn.retry_of,
        "notices": turn.notices or [],
        "created": turn.created,
    }


def turn_so_far(user: User, turn_id: str) -> dict[str, Any]:
    """With the text of the answer that is streaming now."""
    with db.snapshot():
        turn = pending.find_turn(user, turn_id)
        pieces = pieces_since_last_step(turn).events if turn.status == TurnStatus.running else []
    text = "".join(event["text"] for event in map(orjson.loads, pieces) if event["type"] == "delta")
    return turn_out(turn) | {"text": text or turn.text}


def label_of(call: Call) -> str:
    """In the reader's language if the tools are built. A WSGI process must not wait for that."""
    return (
        registry.current().label(call.name, call.arguments)
        if registry.is_ready() or not call.label
        else call.label
    )


def cards_of(user: User, turn_id: str, only: str | None = None) -> list[dict[str, Any]]:
    """Read at one moment, so that `revision` is that of the arguments shown."""
    with db.snapshot():
        turn = Turn.objects.find(user, turn_id)
        calls = turn.calls.select_related("reply").order_by("message", "position")
        return [
            card(call, turn.revision)
            for call in ([Call.objects.find(user, turn_id, only)] if only else calls)
        ]


def card(call: Call, revision: int) -> dict[str, Any]:
    return {
        "id": call.pk,
        "turn": call.turn_id,
        "name": call.name,
        "label": label_of(call),
        "arguments": call.arguments,
        "state": CallState.PENDING if call.state == CallState.WAITING and call.decision else call.state,
        "decision": call.decision or None,
        "writes": call.writes,
        "preview": call.preview,
        "result": call.result,
        "error": call.error or None,
        "change": call.change,
        "link": call.link,
        "can_undo": call.undo is not None,
        "undone": call.undone is not None,
        "problem": call.problem or cards.for_people(call.error),
        "not_run": call.error.startswith(NOT_RUN) or "meanwhile" in (call.preview or {}),
        "proposed": call.proposed,
        "skipped_rows": call.skipped or [],
        "reason": call.reason,
        "revision": revision,
    }


def turn_page(thread: Thread, cursor: str | None = None) -> dict[str, Any]:
    """The shown branch at one moment, so that watching from `resume` repeats and misses nothing."""
    with db.snapshot():
        shown = paging.before(thread.turns.filter(shown=True), "number", cursor)
        turns, older = paging.take(shown, TURNS_A_PAGE, lambda turn: turn.number)
        newest = thread.turns.order_by("-number").values_list("pk", "seq").first()
        data, waiting = whole_turns(thread, turns[::-1]), pending_in(thread)
    resume = newest and {"turn": newest[0], "after": newest[1]}
    return {"data": data, "next": older, "resume": resume, "pending": waiting}


def pending_in(thread: Thread) -> dict[str, Any]:
    """The rows are read after the version, so they are at least as new as it says."""
    if not thread.pending_version:
        return {"version": 0, "queued": [], "steers": [], "amended": {}}
    steers = Steer.objects.filter(turn__thread=thread, turn__ended=None).exclude(unheard="").order_by("pk")
    amended = thread.turns.filter(amended__gt=0).order_by("-number")
    return {
        "version": thread.pending_version,
        "queued": _queued_in(thread),
        "steers": [{"turn": each.turn_id, "message": each.unheard, "key": each.key} for each in steers],
        "head": thread.head or None,
        "newest": thread.turns.filter(number=thread.turn_count).values_list("pk", flat=True).first(),
        "amended": dict(amended.values_list("pk", "amended")[:_MOST_AMENDED]),
    }


def _queued_in(thread: Thread) -> list[dict[str, Any]]:
    queued = list(still_queued().filter(thread=thread).order_by("place"))
    ids = {each.pk: dict.fromkeys(each.question.get("files") or ()) for each in queued}
    files = File.objects.defer("text").in_bulk([id for named in ids.values() for id in named])
    return [
        {
            "turn": each.pk,
            "message": each.question["message"],
            "key": each.key,
            "files": [files[id].as_part().described() for id in ids[each.pk] if id in files],
        }
        for each in queued
    ]


def whole_turns(thread: Thread, turns: list[Turn]) -> list[dict[str, Any]]:
    questions, steps = _said_in(turns)
    versions = _versions(thread, turns)
    kept = _kept_changes(thread, versions)
    return [
        turn_out(turn)
        | {
            "message": text_of(questions[turn.pk]) if turn.pk in questions else None,
            "files": [file.described() for file in files_in(questions.get(turn.pk, ()))],
            "key": turn.key,
            "versions": versions[turn.pk],
            "kept_changes": kept.get(turn.pk, []),
            "seq": turn.seq,
            "amended": turn.amended,
            "steps": steps[turn.pk],
        }
        for turn in turns
    ]


def _said_in(turns: list[Turn]) -> tuple[dict[str, list[Part]], dict[str, list[dict[str, Any]]]]:
    shown, revisions = defaultdict(list), {turn.pk: turn.revision for turn in turns}
    for call in Call.objects.filter(turn__in=turns).select_related("reply").order_by("position"):
        shown[call.message_id].append(card(call, revisions[call.turn_id]))
    questions, steps = {}, defaultdict(list)
    said = Message.objects.filter(turn__in=turns).exclude(role__in=(Message.Role.TOOL, Message.Role.NOTE))
    for message in said.order_by("pk"):
        parts = message.read_parts()
        if message.role == Message.Role.USER:
            questions[message.turn_id] = parts
        else:
            steer = text_of(parts) if message.role == Message.Role.STEER else None
            step = {
                "content": "" if steer else text_of(parts),
                "reasoning": reasoning_of(parts),
                "steer": steer,
            }
            marks = {"partial": message.partial, "cut": message.role == Message.Role.CUT}
            steps[message.turn_id].append(step | marks | {"calls": shown[message.pk]})
    return questions, steps


def _versions(thread: Thread, turns: list[Turn]) -> dict[str, list[str]]:
    siblings: dict[str | None, list[str]] = defaultdict(list)
    parents = Q(parent__in=[turn.parent_id for turn in turns]) | Q(parent=None)
    for sibling, parent in thread.turns.filter(parents).order_by("number").values_list("pk", "parent"):
        siblings[parent].append(sibling)
    return {turn.pk: siblings[turn.parent_id] for turn in turns}


def _kept_changes(thread: Thread, versions: dict[str, list[str]]) -> dict[str, list[str]]:
    """What the other versions of each turn changed. Switching to this version took none of it back."""
    branched = {turn: set(ids) - {turn} for turn, ids in versions.items() if len(ids) > 1}
    if not branched:
        return {}
    writes = list(
        Call.objects.filter(turn__thread=thread, turn__shown=False).lasting().order_by("message", "position")
    )
    parents = branches.parents_in(thread) if writes else {}
    kept = {}
    for turn, others in branched.items():
        below = set(branches.descent(parents, others))
        kept[turn] = [label_of(call) for call in writes if call.turn_id in below]
    return kept


def shown_messages(thread: Thread) -> QuerySet[Message]:
    messages = Message.objects.filter(turn__thread=thread, turn__shown=True)
    return messages.exclude(role__in=(Message.Role.CUT, Message.Role.NOTE)).select_related("answered")


def message_page(thread: Thread, cursor: str | None) -> dict[str, Any]:
    newest = paging.before(shown_messages(thread), "pk", cursor)
    messages, older = paging.take(newest, MESSAGES_A_PAGE, lambda message: message.pk)
    return {"data": [_message_out(message) for message in reversed(messages)], "next": older}


def _message_out(message: Message) -> dict[str, Any]:
    parts = message.read_parts()
    return chat_row(message) | {
        "id": str(message.pk),
        "turn": message.turn_id,
        "content": "".join(result.content for result in results_in(parts)) or text_of(parts) or None,
        "reasoning": reasoning_of(parts) or None,
        "files": [file.described() for file in files_in(parts)],
        "partial": message.partial,
        "created": message.created,
    }


def chat_row(message: Message) -> dict[str, Any]:
    """Calls have the ids that the events use, and none of a provider's signatures."""
    parts = message.read_parts()
    answered = message.answered if message.role == Message.Role.TOOL else None
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for call in calls_in(parts)
    ]
    return {
        "role": Message.Role.USER if message.role == Message.Role.STEER else message.role,
        "content": text_of(parts) or None,
        "tool_calls": calls or None,
        "ok": answered and answered.state == CallState.OK,
        "error": answered and (answered.error or None),
    }
