"""Steps that record what the model said, and the end of a turn."""

from dataclasses import dataclass, field
from typing import Any

import orjson
from django.utils import timezone

from ai import events
from ai.events import TurnStatus, Usage
from ai.models import CallState, Message, Turn
from ai.prompt.size import estimate_tokens
from ai.record import calls, spending
from ai.record.batches import pieces_since_last_step
from ai.record.step import Step

# A round has at most two pieces for each of its 900 KiB, so no watcher of a dead process got this far.
CRASH_SKIP = 10_000_000
_LONGEST_ERROR = 4000


@dataclass
class Round:
    """One answer of the model, filled in as it streams, so that it can be kept when it is cut short."""

    text: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    message: dict[str, Any] | None = None  # The client's last item, once the answer is whole.
    model: str = ""
    origin: str = ""
    prompt_estimate: int = 0  # Zero until a provider has accepted the request.
    usage: Usage | None = None

    @property
    def content(self) -> str:
        return "".join(self.text)

    @property
    def tool_calls(self) -> list[dict[str, Any]]:
        return (self.message or {}).get("tool_calls") or []

    @property
    def finish(self) -> str:
        return (self.message or {}).get("finish") or "stop"


def keep_round(step: Step, round: Round, requests: list[calls.Request]) -> None:
    charge(step, round)
    if round.usage:
        step.change(
            prompt_tokens=(step.turn.prompt_tokens or 0) + round.usage.prompt_tokens,
            completion_tokens=(step.turn.completion_tokens or 0) + round.usage.completion_tokens,
        )
    step.change(rounds=step.turn.rounds + 1)
    content = round.content
    if content:
        step.change(text=content)
        step.emit(events.Message(content=content))
    if content or round.reasoning or requests:
        message = Message.objects.create(
            turn=step.turn,
            role=Message.Role.ASSISTANT,
            content=content,
            reasoning="".join(round.reasoning),
            partial=round.message is None,
            tool_calls=round.tool_calls if requests else None,
            echo=(round.message or {}).get("echo") or None,
            origin=round.origin,
        )
        calls.request(step, message, requests)


def charge(step: Step, round: Round) -> None:
    """Counts a round toward its user's allowance, by estimate where the provider reported nothing."""
    step.spent_on = round.model or step.spent_on
    if round.usage:
        step.spent.update(vars(round.usage))
    elif round.prompt_estimate:
        answer = estimate_tokens([round.content, "".join(round.reasoning), round.tool_calls])
        step.spent.update(
            prompt_tokens=round.prompt_estimate,
            completion_tokens=answer,
            estimated_tokens=round.prompt_estimate + answer,
        )


def keep_summary(step: Step, last_turn_id: str, summary: str, round: Round) -> None:
    Turn.objects.filter(pk=last_turn_id).update(summary=summary)
    charge(step, round)


def complete(step: Step, round: Round, output: Any = None) -> None:
    keep_round(step, round, [])
    if output is not None:
        step.change(output=output)
    _end(step, TurnStatus.completed, finish=round.finish)


def stop(step: Step, round: Round | None = None) -> None:
    _wind_up(step, round, "Not run: the user stopped the turn.")
    _end(step, TurnStatus.stopped)


def fail(step: Step, round: Round | None, cause: str, detail: str) -> None:
    _wind_up(step, round, "Not run: the turn failed first.")
    step.change(error=detail[:_LONGEST_ERROR], cause=cause)
    step.emit(events.Error(detail=step.turn.error))
    spending.add_failure(cause, (round and round.model) or step.turn.model)
    _end(step, TurnStatus.failed)


def close_orphan(turn: Turn, detail: str) -> Step:
    """Ends a locked turn whose process can no longer do so, with the text that it had recorded."""
    pieces = pieces_since_last_step(turn)
    round = Round()
    for event in map(orjson.loads, pieces.events):
        (round.text if event["type"] == "delta" else round.reasoning).append(event["text"])
    step = Step(turn, after=pieces.last + CRASH_SKIP)
    fail(step, round if pieces.events else None, "crash", detail)
    step.save()
    return step


def _wind_up(step: Step, round: Round | None, reason: str) -> None:
    for call in calls.unsettled(step.turn):
        if call.state == CallState.RUNNING:
            calls.settle(step, call, calls.UNKNOWN)
        else:
            calls.settle(step, call, calls.refusal(call) or calls.failure(reason))
    if round:
        keep_round(step, round, [])


def _end(step: Step, status: TurnStatus, finish: str = "") -> None:
    step.change(status=status.value, finish=finish, ended=timezone.now(), runner="")
    step.spent["turns"] += 1
    step.emit(events.Done(status=status, finish=finish or None, usage=step.turn.usage))
