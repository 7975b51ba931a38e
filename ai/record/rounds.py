"""Steps that record what the model said, and the end of a turn."""

from dataclasses import dataclass, field
from typing import Any

import orjson
from django.utils import timezone

from ai.core import events
from ai.core.events import TurnStatus, Usage
from ai.models import CallState, Message, Turn, quick
from ai.prompt.size import estimate_tokens
from ai.record import calls, spending
from ai.record.batches import pieces_since_last_step
from ai.record.step import Step

# A round has at most two pieces for each of its 900 KiB, so no watcher of a dead process got this far.
CRASH_SKIP = 10_000_000
_LONGEST_ERROR = 4000


@dataclass
class Answer:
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


def keep_round(step: Step, answer: Answer, requests: list[calls.Request]) -> None:
    charge(step, answer)
    if answer.usage:
        step.change(
            prompt_tokens=(step.turn.prompt_tokens or 0) + answer.usage.prompt_tokens,
            completion_tokens=(step.turn.completion_tokens or 0) + answer.usage.completion_tokens,
        )
    step.change(rounds=step.turn.rounds + 1)
    content = answer.content
    if content:
        step.change(text=content)
        step.emit(events.Message(content=content))
    if content or answer.reasoning or requests:
        message = Message(
            turn_id=step.turn.pk,
            role=Message.Role.ASSISTANT,
            content=content,
            reasoning="".join(answer.reasoning),
            partial=answer.message is None,
            tool_calls=answer.tool_calls if requests else None,
            echo=(answer.message or {}).get("echo") or None,
            origin=answer.origin,
        )
        if requests:
            message.save()  # The calls need its id.
            calls.request(step, message, requests)
        else:
            quick.insert([message])


def charge(step: Step, answer: Answer) -> None:
    """Counts a round toward its user's allowance, by estimate where the provider reported nothing."""
    step.spent_on = answer.model or step.spent_on
    if answer.usage and answer.usage.prompt_tokens + answer.usage.completion_tokens:  # Some always say 0.
        step.spent.update(vars(answer.usage))
    elif answer.prompt_estimate:
        written = estimate_tokens([answer.content, "".join(answer.reasoning), answer.tool_calls])
        step.spent.update(
            prompt_tokens=answer.prompt_estimate,
            completion_tokens=written,
            estimated_tokens=answer.prompt_estimate + written,
        )


def keep_summary(step: Step, last_turn_id: str, summary: str) -> None:
    Turn.objects.filter(pk=last_turn_id).update(summary=summary)


def complete(step: Step, answer: Answer, output: Any = None) -> None:
    keep_round(step, answer, [])
    if output is not None:
        step.change(output=output)
    _end(step, TurnStatus.completed, finish=answer.finish)


def stop(step: Step, answer: Answer | None = None) -> None:
    _wind_up(step, answer, "Not run: the user stopped the turn.")
    _end(step, TurnStatus.stopped)


def fail(step: Step, answer: Answer | None, cause: str, detail: str) -> None:
    _wind_up(step, answer, "Not run: the turn failed first.")
    step.change(error=detail[:_LONGEST_ERROR], cause=cause)
    step.emit(events.Error(detail=step.turn.error))
    spending.add_failure(cause, (answer and answer.model) or step.turn.model)
    _end(step, TurnStatus.failed)


def close_orphan(turn: Turn, detail: str) -> Step:
    """Ends a locked turn whose process can no longer do so, with the text that it had recorded."""
    pieces = pieces_since_last_step(turn)
    answer = Answer()
    for event in map(orjson.loads, pieces.events):
        (answer.text if event["type"] == "delta" else answer.reasoning).append(event["text"])
    step = Step(turn, after=pieces.last + CRASH_SKIP)
    fail(step, answer if pieces.events else None, "crash", detail)
    step.save()
    return step


def _wind_up(step: Step, answer: Answer | None, reason: str) -> None:
    for call in calls.unsettled(step.turn):
        if call.state == CallState.RUNNING:
            calls.settle(step, call, calls.UNKNOWN)
        else:
            calls.settle(step, call, calls.refusal(call) or calls.failure(reason))
    if answer:
        keep_round(step, answer, [])


def _end(step: Step, status: TurnStatus, finish: str = "") -> None:
    step.change(status=status.value, finish=finish, ended=timezone.now(), runner="")
    step.spent["turns"] += 1
    step.emit(events.Done(status=status, finish=finish or None, usage=step.turn.usage))
