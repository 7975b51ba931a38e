"""One task, put to one model through the real engine."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from django.contrib.auth import get_user_model

from ai.core.errors import Invalid
from ai.core.events import TurnStatus
from ai.engine import service, worker
from ai.engine.admission import Question, Unattended
from ai.engine.deciding import Verdict
from ai.evaluation import judging
from ai.evaluation.tasks import ApiStep, Task, permission
from ai.models import Call, CallState, Thread, Turn, db
from ai.models.credentials import User
from ai.tools import ToolError, registry
from ai.tools.context import Caller, as_user
from ai.tools.threads import Progress

_STEP_SECONDS = 600
_LOOK_SECONDS = 0.05


@dataclass(frozen=True)
class Result:
    task: str
    kind: str
    model: str
    passed: bool
    faults: list[str]
    rounds: int
    tokens: int | None  # None where the provider reports none.
    seconds: float
    calls: list[dict[str, Any]]
    answer: str


def set_up(task: Task, user: User) -> None:
    if fault := _take_steps(task.setup, user):
        raise Invalid(f"The setup of the task {task.id} failed: {fault}")


def run(task: Task, user: User, model: str) -> Result:
    """Changes the database, which is to be a copy."""
    set_up(task, user)
    thread = Thread.objects.create(owner_id=user.pk)
    with _only_with(task.permissions, user):
        ended, seconds = asyncio.run(_talk(task, user, thread.pk, model))
    calls = list(Call.objects.filter(turn__thread=thread).order_by("message", "position"))
    faults = [*judging.faults(task, ended, calls), *filter(None, [_take_steps(task.after, user)])]
    usages = [turn.usage for turn in ended if turn.usage]
    return Result(
        task=task.id,
        kind=task.kind,
        model=model,
        passed=not faults,
        faults=faults,
        rounds=sum(turn.rounds for turn in ended),
        tokens=sum(each.prompt_tokens + each.completion_tokens for each in usages) if usages else None,
        seconds=round(seconds, 1),
        calls=[
            {key: getattr(call, key) for key in ("name", "arguments", "state", "error")} for call in calls
        ],
        answer=ended[-1].text,
    )


@contextmanager
def _only_with(permissions: list[str] | None, user: Any) -> Iterator[None]:
    """For the conversation alone: the steps before and after it need the user's own rights."""
    if permissions is None:
        yield
        return
    own = user.is_superuser, list(user.groups.all()), list(user.user_permissions.all())
    _set_rights(user, False, [], [permission(name) for name in permissions])
    yield
    _set_rights(user, *own)


def _set_rights(user: Any, is_superuser: bool, groups: list[Any], permissions: list[Any]) -> None:
    get_user_model()._default_manager.filter(pk=user.pk).update(is_superuser=is_superuser)
    user.groups.set(groups)
    user.user_permissions.set(permissions)


def _take_steps(steps: Sequence[ApiStep], user: User) -> str:
    """The first fault. An argument `"{name}"` takes that field of an earlier step's answer."""
    earlier: dict[str, Any] = {}
    for step in steps:
        arguments = {name: earlier.get(str(value), value) for name, value in step.arguments.items()}
        try:
            with as_user(registry.current(), Caller(user.pk, "", ""), {}, Progress(_STEP_SECONDS)) as site:
                answer = site.api(step.operation, **arguments)
        except ToolError as error:
            return f"{step.operation}: {error}"
        if fault := judging.step_fault(step, answer):
            return fault
        if isinstance(answer.data, dict):
            earlier |= {f"{{{name}}}": value for name, value in answer.data.items()}
    return ""


async def _talk(task: Task, user: User, thread_id: str, model: str) -> tuple[list[Turn], float]:
    ended: list[Turn] = []
    began = time.monotonic()
    worker.start(own_turns_only=True)
    try:
        for message in task.ask:
            question = Question(message=message, model=model)
            turn, *_ = await service.start(user, thread_id, question, Unattended(ask=True))
            ended.append(await _decide_until_ended(user, turn, task.approve))
            if ended[-1].status != TurnStatus.completed:
                break
        return ended, time.monotonic() - began
    finally:
        await worker.shutdown(0)


async def _decide_until_ended(user: User, turn: Turn, approve: bool) -> Turn:
    ending = asyncio.ensure_future(service.wait(turn.pk))
    undecided = Call.objects.filter(turn=turn, state=CallState.WAITING, decision="").order_by("position")
    while not (await asyncio.wait([ending], timeout=_LOOK_SECONDS))[0]:
        if call := await db.read(undecided.first):
            await service.decide(user, turn.pk, Verdict(call=call.pk, approve=approve))
    return ending.result()
