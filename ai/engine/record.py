"""What each step of a turn writes. A step is one transaction: its rows and its events are saved together."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import orjson
from django.db.models.functions import Now
from django.utils import timezone

from ai.core import events
from ai.core.events import MAX_EVENT_BYTES, Batch, TurnStatus, Usage
from ai.core.parts import (
    NotePart,
    Part,
    ResultPart,
    TextPart,
    for_maker,
    prose_parts,
    reasoning_of,
    text_of,
    without_calls,
)
from ai.core.text import estimate_tokens, new_id, to_json_bytes
from ai.engine.limits import today
from ai.models import (
    AuditRecord,
    Call,
    CallState,
    Choice,
    DailyFailure,
    DailyUsage,
    Decision,
    Message,
    Steer,
    Turn,
    event_batch,
    prepared,
)
from ai.models.call import UNSETTLED
from ai.models.chat import COUNTS
from ai.providers.interface import Reply
from ai.tools import confirming, registry
from ai.tools.confirming import ShownPreview
from ai.tools.outcomes import Outcome

# A dead worker may have sent pieces that it never recorded, so the next events skip this many numbers.
# A round streams at most 900 KiB each of text and reasoning, so no watcher can be past the skip.
CRASH_SKIP = 10_000_000
NOT_RUN = "Not run:"
_LONGEST_ERROR = 4000
_ENVELOPE_BYTES = 2048  # Room for an approval event's other fields.
_REFUSALS = {
    Decision.DENIED.value: "The user denied this call, so it did not run. Do not try it again unasked.",
    Decision.EXPIRED.value: "Nobody approved this call in time, so it counts as denied and did not run.",
}


class TurnStep:
    def __init__(self, turn: Turn, *, after: int | None = None) -> None:
        """The caller has locked `turn`. The step's first event follows event number `after`."""
        self.turn = turn
        seq = turn.seq if after is None else after
        self.batch = Batch(turn.thread_id, turn.pk, turn.number, seq + 1, [])
        self.spent: Counter[str] = Counter()  # By field of DailyUsage.
        self.spent_on = turn.answered_by or turn.model
        self.settled: list[Call] = []
        self._changed: list[str] = []

    def emit(self, event: events.Event) -> None:
        self.batch.events.append(to_json_bytes(events.to_wire(event)))

    def change(self, **fields: Any) -> None:
        self._changed += [name for name in fields if name not in self._changed]
        for name, value in fields.items():
            setattr(self.turn, name, value)

    def save(self, pieces: Batch | None = None) -> None:
        """`pieces` are the text and reasoning events before this step that may not be stored yet."""
        if self.batch.events:
            self.batch = self.batch._replace(final=not self.turn.is_open)
            self.change(seq=self.batch.last)
        event_batch.store(pieces=[pieces] if pieces else [], steps=[self.batch])
        if self._changed:
            prepared.update(self.turn, self._changed)
        if self.spent:
            usage = DailyUsage(user_id=self.turn.user_id, day=today(), model=self.spent_on, **self.spent)
            prepared.add_to(usage, ["user_id", "day", "model"], self.spent)


@dataclass
class Round:
    """One answer of the model. It is filled in as it streams, so that it can be kept if it is cut short."""

    model: str = ""
    text_pieces: list[str] = field(default_factory=list)
    reasoning_pieces: list[str] = field(default_factory=list)
    reply: Reply | None = None  # Set once the answer is whole.
    prompt_estimate: int = 0  # Set back to zero if the request fails with no output.
    usage: Usage | None = None
    notes: Sequence[NotePart] = ()  # What its prompt told the model for the first time.

    @property
    def has_output(self) -> bool:
        return bool(self.text_pieces or self.reasoning_pieces)

    @property
    def parts(self) -> Sequence[Part]:
        if self.reply:
            return self.reply.parts
        return prose_parts("".join(self.reasoning_pieces), "".join(self.text_pieces))


def keep_round(step: TurnStep, answer: Round, calls: Sequence[Call] = (), *, begin: bool = False) -> None:
    """Stores the round. Its call parts are dropped unless `calls` gives their rows.

    With `begin`, the first call is marked as running in this same step.
    """
    charge(step, answer)
    counts = answer.usage.reported() if answer.usage else {}
    step.change(**{name: (getattr(step.turn, name) or 0) + counts[name] for name in COUNTS if name in counts})
    step.change(rounds=step.turn.rounds + 1)
    parts = answer.parts if calls else without_calls(answer.parts)
    if text := text_of(parts):
        step.change(text=text)
        step.emit(events.Message(content=text))
    message = Message.of(step.turn.pk, Message.Role.ASSISTANT, parts, partial=answer.reply is None)
    told = [Message.of(step.turn.pk, Message.Role.NOTE, answer.notes)] if answer.notes else []
    prepared.insert([*told, message] if not calls and (text or reasoning_of(parts)) else told)
    if calls:
        prepared.create(message)  # The calls need its id.
        calls[0].state = CallState.RUNNING if begin and not step.turn.stop_requested else CallState.PENDING
        _add_calls(step, message, calls)


def charge(step: TurnStep, answer: Round) -> None:
    """Counts a round toward its user's allowance, by estimate where the provider reported nothing."""
    step.spent_on = answer.model or step.spent_on
    if answer.usage and answer.usage.prompt_tokens + answer.usage.completion_tokens:  # Some always report 0.
        step.spent.update(answer.usage.reported())
    elif answer.prompt_estimate:
        written = estimate_tokens(for_maker(answer.parts, maker=""))
        step.spent.update(
            prompt_tokens=answer.prompt_estimate,
            completion_tokens=written,
            estimated_tokens=answer.prompt_estimate + written,
        )


def keep_summary(step: TurnStep, last_turn_id: str, summary: str) -> None:
    Turn.objects.filter(pk=last_turn_id).update(summary=summary)


def hear(step: TurnStep) -> None:
    """Puts the turn's new steers into the thread. They are a new request, so the rounds count anew."""
    steers = Steer.objects.filter(turn=step.turn).exclude(unheard="")
    for steer in steers.order_by("pk"):
        prepared.insert([Message.of(step.turn.pk, Message.Role.STEER, [TextPart(steer.unheard)])])
        step.emit(events.Steer(message=steer.unheard, key=steer.key))
    steers.update(unheard="")
    step.change(unheard=False, steered_at=step.turn.rounds)


def complete(step: TurnStep, answer: Round | None, output: Any = None) -> None:
    """Ends the turn, unless the user has said more meanwhile."""
    if answer:
        keep_round(step, answer)
    if step.turn.unheard:
        return
    if output is not None:
        step.change(output=output)
    _end(step, TurnStatus.completed, finish=answer.reply.finish if answer and answer.reply else "stop")


def stop(step: TurnStep, answer: Round | None = None) -> None:
    _wind_up(step, answer, f"{NOT_RUN} the user stopped the turn.")
    _end(step, TurnStatus.stopped, changes=_changes_of(step.turn))


def fail(step: TurnStep, answer: Round | None, cause: str, detail: str) -> None:
    _wind_up(step, answer, f"{NOT_RUN} the turn failed first.")
    changes = _changes_of(step.turn)
    made = f"{len(changes)} changes" if len(changes) > 1 else "1 change"
    so_far = f" It had made {made} by then. Retry to go on from there." if changes else ""
    step.change(error=detail[:_LONGEST_ERROR] + so_far, cause=cause)
    step.emit(events.Error(detail=step.turn.error))
    count_failure(cause, (answer and answer.model) or step.turn.model)
    _end(step, TurnStatus.failed, changes=changes)


def count_failure(cause: str, model: str) -> None:
    prepared.add_to(
        DailyFailure(day=today(), cause=cause, model=model, turns=1), ["day", "cause", "model"], ["turns"]
    )


def fall_back(step: TurnStep, failed: str, fallback: Choice) -> None:
    count_failure("fallback", failed)
    notice = f"{failed} was not available, so {fallback.id} answered. {fallback.provider.notice}".strip()
    step.change(answered_by=fallback.id, notices=[*(step.turn.notices or ()), notice])


def tell_user(step: TurnStep, notices: Sequence[str]) -> None:
    step.change(notices=[*(step.turn.notices or ()), *notices])
    for notice in notices:
        step.emit(events.Notice(detail=notice))


def _changes_of(turn: Turn) -> tuple[str, ...]:
    writes = Call.objects.lasting().filter(turn=turn).order_by("message", "position") if turn.rounds else []
    return tuple(call.title[:200] + " (outcome unknown)" * (call.state != CallState.OK) for call in writes)


def after_crash(turn: Turn) -> tuple[TurnStep, Round | None]:
    """The next step of a locked turn whose worker is gone, and what that worker had recorded of its round."""
    pieces, answer = event_batch.pieces_since_last_step(turn), Round()
    for event in map(orjson.loads, pieces.events):
        (answer.text_pieces if event["type"] == "delta" else answer.reasoning_pieces).append(event["text"])
    return TurnStep(turn, after=pieces.last + CRASH_SKIP), answer if pieces.events else None


def let_go(step: TurnStep, answer: Round | None) -> None:
    """Leaves the turn so that any worker can go on with it. A write that was running is never run again."""
    for call in unsettled(step.turn):
        if call.state == CallState.RUNNING and call.writes:
            settle(step, call, _UNKNOWN)
        elif call.state == CallState.RUNNING:
            _update(call, state=CallState.PENDING)
    fragment = prose_parts(reasoning_of(answer.parts), text_of(answer.parts)) if answer else []
    if answer:
        charge(step, answer)
    if fragment:
        prepared.insert([Message.of(step.turn.pk, Message.Role.CUT, fragment, partial=True)])
    if text := text_of(fragment):
        step.emit(events.Message(content=text))
    # The new mark refuses the old worker's next step, even if that worker takes the turn again.
    step.change(runner="", step=new_id(), left_fragment=bool(text))
    step.change(seq=step.batch.last)  # Even with no event, or the numbers of the pieces would be used again.


def take(step: TurnStep, worker_id: str) -> None:
    step.change(runner=worker_id, renewed=Now())
    if step.turn.left_fragment is not None:
        step.emit(events.Resumed(cut=step.turn.left_fragment))
        step.change(left_fragment=None)


def _wind_up(step: TurnStep, answer: Round | None, reason: str) -> None:
    for call in unsettled(step.turn):
        settle(step, call, _UNKNOWN if call.state == CallState.RUNNING else refusal(call) or failure(reason))
    if answer:
        keep_round(step, answer)
    if step.turn.unheard:  # The next turn, or a retry, gives them to the model.
        hear(step)


def _end(step: TurnStep, status: TurnStatus, finish: str = "", changes: tuple[str, ...] = ()) -> None:
    step.change(status=status.value, finish=finish, ended=timezone.now(), runner="")
    if step.spent_on != Turn.NO_MODEL:
        step.spent["turns"] += 1
    step.emit(events.Done(status=status, finish=finish or None, usage=step.turn.usage, changes=changes))


def _add_calls(step: TurnStep, message: Message, calls: Sequence[Call]) -> None:
    turn = step.turn
    for position, call in enumerate(calls):
        call.turn, call.message, call.position = turn, message, position
        call.label = registry.current().label(call.name, call.arguments)
    prepared.insert(calls)
    where = {"user_id": turn.user_id, "thread_id": turn.thread_id, "turn_id": turn.pk}
    prepared.insert(
        [
            AuditRecord(id=call.pk, name=call.name, arguments=call.arguments, outcome=call.state, **where)
            for call in calls
        ]
    )
    for call in calls:
        step.emit(events.ToolCall(id=call.pk, name=call.name, arguments=call.arguments, label=call.label))


def unsettled(turn: Turn) -> list[Call]:
    return list(Call.objects.filter(turn=turn, state__in=UNSETTLED).order_by("position"))


def ask_user(step: TurnStep, previews: Sequence[tuple[Call, ShownPreview]]) -> None:
    for call, shown in previews:
        preview = _fitted(
            shown.preview, MAX_EVENT_BYTES - _ENVELOPE_BYTES - len(to_json_bytes(call.arguments))
        )
        _update(
            call, state=CallState.WAITING, preview=preview, preview_state=shown.state, asked=timezone.now()
        )
        audit(call.pk, outcome=CallState.WAITING)
        step.emit(events.Approval(id=call.pk, name=call.name, arguments=call.arguments, preview=preview))
    wait_for_decision(step)


def _fitted(preview: dict[str, Any], room: int) -> dict[str, Any]:
    length = len(to_json_bytes(preview))
    if length > room:  # Its diff says the same as its rows.
        preview = {name: value for name, value in preview.items() if name != "rows"}
    while len(to_json_bytes(preview)) > room and length > 1:
        length //= 2
        preview = {
            name: f"{text[:length]}…" if isinstance(text, str) and len(text) > length else text
            for name, text in preview.items()
        }
    return preview


def wait_for_decision(step: TurnStep) -> None:
    """Gives up the turn's lease, unless a decision or a Stop has come in meanwhile."""
    if not step.turn.stop_requested and unsettled(step.turn)[0].undecided:
        step.change(status=TurnStatus.waiting.value, runner="", notes=None)


def decide(call: Call, decision: Decision) -> None:
    """For a decision that no user made."""
    _update(call, decision=decision)
    audit(call.pk, decision=decision, decided=timezone.now(), by_user=False)


def decide_as_user(call: Call, decision: Decision, reason: str = "", skipped: Sequence[int] = ()) -> None:
    _update(call, decision=decision, reason=reason, skipped=sorted(set(skipped)) or None)
    mine = {"by_user": True, "reason": reason, "unticked": _unticked(call) or None}
    audit(call.pk, decision=decision, decided=timezone.now(), **mine)


def correct(call: Call, arguments: dict[str, Any], shown: ShownPreview) -> None:
    proposed = call.arguments if call.proposed is None else call.proposed
    label = registry.current().label(call.name, arguments)
    _update(
        call,
        proposed=proposed,
        arguments=arguments,
        label=label,
        preview=shown.preview,
        preview_state=shown.state,
    )
    audit(call.pk, corrected=arguments)


def _unticked(call: Call) -> list[str]:
    return [(call.preview or {})["rows"][place]["name"] for place in call.skipped or ()]


def begin(step: TurnStep, call: Call) -> None:
    """Marks the call as running before it runs. From here on, a crash leaves its outcome unknown."""
    if not step.turn.stop_requested:
        _update(call, state=CallState.RUNNING)
        audit(call.pk, outcome=CallState.RUNNING)


def settle(step: TurnStep, call: Call, outcome: Outcome) -> None:
    ok = outcome.ok
    if call.proposed is not None and call.decision == Decision.APPROVED:
        outcome = outcome.noting(_the_user_changed_the_arguments_to=call.arguments)
    if call.skipped:
        outcome = outcome.noting(_left_out_since_the_user_unticked_them=_unticked(call))
    if outcome.meanwhile is not None:
        _update(call, preview={**(call.preview or {}), "meanwhile": outcome.meanwhile})
    if outcome.written:
        _let_the_round_know(call, outcome.written)
    reply = Message.of(step.turn.pk, Message.Role.TOOL, [ResultPart(call.pk, outcome.content, failed=not ok)])
    prepared.create(reply)
    error = "" if ok else outcome.error[:_LONGEST_ERROR]
    _update(
        call,
        reply_id=reply.pk,
        state=outcome.state,
        error=error,
        problem=outcome.problem,
        change=outcome.change,
        undo=outcome.undo,
        link=outcome.link,
    )
    audit(call.pk, outcome=outcome.state)
    step.settled.append(call)
    step.emit(events.ToolResult(id=call.pk, name=call.name, ok=ok, error=error or None))


def _let_the_round_know(call: Call, written: confirming.Seen) -> None:
    """What an approved call changes does not make the approval of the next one stale."""
    others = Call.objects.filter(message=call.message_id, state=CallState.WAITING).exclude(pk=call.pk)
    for id, state in others.values_list("pk", "preview_state"):
        if (followed := confirming.following(state, written)) != state:
            others.filter(pk=id).update(preview_state=followed)


def decide_and_settle(step: TurnStep, call: Call, decision: Decision, outcome: Outcome) -> None:
    decide(call, decision)
    settle(step, call, outcome)


def refusal(call: Call) -> Outcome | None:
    if call.decision not in _REFUSALS:
        return None
    reason = f" Their reason: {call.reason}" if call.reason else ""
    return failure(_REFUSALS[call.decision] + reason, CallState.DENIED)


def failure(error: str, state: CallState = CallState.FAILED) -> Outcome:
    return Outcome(state, json.dumps({"error": error}, ensure_ascii=False), error)


_UNKNOWN = failure(
    "The outcome is unknown: the server stopped while this call ran. Check before trying it again.",
    CallState.UNKNOWN,
)


def audit(call_id: str, **fields: Any) -> None:
    prepared.change(AuditRecord, call_id, fields)


def _update(call: Call, **fields: Any) -> None:
    for name, value in fields.items():
        setattr(call, name, value)
    prepared.change(Call, call.pk, fields)
