"""Steps in the life of a tool call. Each also keeps the call's row in the audit trail."""

import json
from dataclasses import dataclass
from typing import Any

from django.utils import timezone

from ai.core import events
from ai.core.events import TurnStatus
from ai.models import AuditRecord, Call, CallState, Decision, Message, Turn
from ai.models.call import UNSETTLED
from ai.record.batches import MAX_EVENT_BYTES, compact
from ai.record.step import Step

_LONGEST_ERROR = 4000
_ENVELOPE_BYTES = 2048


@dataclass(frozen=True)
class Request:
    """A call as the model asked for it."""

    name: str
    arguments: dict[str, Any]
    label: str
    writes: bool
    known: bool


@dataclass(frozen=True)
class Outcome:
    state: CallState
    content: str  # JSON for the model.
    error: str = ""
    change: dict[str, Any] | None = None
    undo: dict[str, Any] | None = None
    link: str = ""


def failure(error: str, state: CallState = CallState.FAILED) -> Outcome:
    return Outcome(state, json.dumps({"error": error}, ensure_ascii=False), error)


UNKNOWN = failure(
    "The outcome is unknown: the server stopped while this call ran. Check before trying it again.",
    CallState.UNKNOWN,
)
_REFUSALS = {
    Decision.DENIED.value: "The user denied this call, so it did not run. Do not try it again unasked.",
    Decision.EXPIRED.value: "Nobody approved this call in time, so it counts as denied and did not run.",
}


def refusal(call: Call) -> Outcome | None:
    return failure(_REFUSALS[call.decision], CallState.DENIED) if call.decision in _REFUSALS else None


def unsettled(turn: Turn) -> list[Call]:
    return list(Call.objects.filter(turn=turn, state__in=UNSETTLED).order_by("position"))


def request(step: Step, message: Message, requests: list[Request]) -> None:
    turn = step.turn
    calls = [
        Call(
            turn=turn,
            message=message,
            position=position,
            name=each.name,
            arguments=each.arguments,
            writes=each.writes,
            known=each.known,
        )
        for position, each in enumerate(requests)
    ]
    Call.objects.bulk_create(calls)
    where = {"user_id": turn.user_id, "thread_id": turn.thread_id, "turn_id": turn.pk}
    AuditRecord.objects.bulk_create(
        AuditRecord(id=call.pk, name=call.name, arguments=call.arguments, **where) for call in calls
    )
    for call, each in zip(calls, requests, strict=True):
        step.emit(events.ToolCall(id=call.pk, name=call.name, arguments=call.arguments, label=each.label))


def ask(step: Step, call: Call, preview: dict[str, Any], preview_state: str) -> None:
    preview = _fitted(preview, MAX_EVENT_BYTES - _ENVELOPE_BYTES - len(compact(call.arguments)))
    _update(call, state=CallState.WAITING, preview=preview, preview_state=preview_state, asked=timezone.now())
    audit(call.pk, outcome=CallState.WAITING)
    step.emit(events.Approval(id=call.pk, name=call.name, arguments=call.arguments, preview=preview))


def _fitted(preview: dict[str, Any], room: int) -> dict[str, Any]:
    length = len(compact(preview))
    while len(compact(preview)) > room and length > 1:
        length //= 2
        preview = {
            name: text if len(text) <= length else f"{text[:length]}…" for name, text in preview.items()
        }
    return preview


def wait_for_decision(step: Step) -> None:
    """Gives up the turn's lease, unless there is something to get on with: a decision, or a Stop."""
    if not step.turn.stop_requested and unsettled(step.turn)[0].undecided:
        step.change(status=TurnStatus.waiting.value, runner="")


def decide(call: Call, decision: Decision) -> None:
    _update(call, decision=decision)
    audit(call.pk, decision=decision, decided=timezone.now())


def begin(step: Step, call: Call) -> None:
    """Writes down the intent. From here on, a crash leaves the outcome unknown."""
    if not step.turn.stop_requested:
        _update(call, state=CallState.RUNNING)
        audit(call.pk, outcome=CallState.RUNNING)


def settle(step: Step, call: Call, outcome: Outcome) -> None:
    reply = Message.objects.create(turn=step.turn, role=Message.Role.TOOL, content=outcome.content)
    ok = outcome.state == CallState.OK
    error = "" if ok else outcome.error[:_LONGEST_ERROR]
    _update(
        call,
        reply=reply,
        state=outcome.state,
        error=error,
        change=outcome.change,
        undo=outcome.undo,
        link=outcome.link,
    )
    audit(call.pk, outcome=outcome.state)
    step.settled.append(call)
    step.emit(events.ToolResult(id=call.pk, name=call.name, ok=ok, error=error or None))


def audit(call_id: str, **fields: Any) -> None:
    AuditRecord.objects.filter(pk=call_id).update(**fields)


def settle_repeat(step: Step, call: Call, outcome: Outcome) -> None:
    decide(call, Decision.REPEAT)
    settle(step, call, outcome)


def _update(call: Call, **fields: Any) -> None:
    for name, value in fields.items():
        setattr(call, name, value)
    Call.objects.filter(pk=call.pk).update(**fields)
