"""The file of tasks: JSON Lines, checked in full before any model is asked."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import pydantic
from django.contrib.auth.models import Permission
from django.core.exceptions import ImproperlyConfigured
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from ai.errors import AssistantError, Invalid, TooLarge
from ai.tools import registry
from ai.turns.admission import Question, check

MOST_BYTES = 4 * 2**20


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Word = Annotated[str, Field(min_length=1)] | int | float
AnyOf = Annotated[list[Word], BeforeValidator(_listed), Field(min_length=1)]


class _Strict(BaseModel):
    # A misspelt key would otherwise be a check that never fails.
    model_config = ConfigDict(extra="forbid", strict=True)


class WantedCall(_Strict):
    name: str
    arguments: dict[str, Any] = {}


class ApiStep(_Strict):
    operation: str
    arguments: dict[str, Any] = {}
    expect: dict[str, Any] = {}
    status: int | None = None  # Any success unless told.


class Task(_Strict):
    id: str = Field(pattern=r"^[\w.-]{1,60}$")
    kind: str = Field("other", pattern=r"^[\w. -]{1,30}$")
    ask: Annotated[list[str], BeforeValidator(_listed), Field(min_length=1)]
    permissions: list[str] | None = None
    setup: list[ApiStep] = []
    approve: bool = False

    calls: list[WantedCall] | None = None
    writes: list[str] = []
    asks: list[str] = []
    says: list[AnyOf] = []
    never_says: list[Word] = []
    after: list[ApiStep] = []


def read(name: str) -> list[Task]:
    tasks: dict[str, Task] = {}
    for number, line in _lines(name):
        try:
            task = Task.model_validate_json(line)
            _check(task, taken=task.id in tasks)
        except pydantic.ValidationError as error:
            raise Invalid(f"{name}, line {number}: {_cause(error)}.") from None
        except (AssistantError, ImproperlyConfigured) as error:
            raise Invalid(f"{name}, line {number}: {str(error).rstrip('.')}.") from None
        tasks[task.id] = task
    if not tasks:
        raise Invalid(f"{name} holds no task. Write one JSON object a line.")
    return list(tasks.values())


def _lines(name: str) -> Iterator[tuple[int, str]]:
    try:
        with Path(name).open("rb") as file:
            data = file.read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            raise TooLarge(f"{name} is larger than {MOST_BYTES >> 20} MiB. Split it up.")
        text = data.decode("utf-8-sig")
    except OSError as error:
        raise Invalid(f"Cannot read {name}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Invalid(f"{name}, line {line}: it is not UTF-8. Save it as that.") from None
    return ((number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip())


def _cause(error: pydantic.ValidationError) -> str:
    first = error.errors()[0]
    place = ".".join(str(part)[:60] for part in first["loc"])
    if first["type"] == "extra_forbidden":
        return f"there is no key {place!r}"
    return f"{place}: {first['msg']}" if place else first["msg"].replace("line 1 column", "column")


def _check(task: Task, *, taken: bool) -> None:
    box = registry.current()
    if taken:
        raise Invalid(f"the id {task.id!r} is taken by an earlier task")
    for message in task.ask:
        check(Question(message))
    for tool in [*(call.name for call in task.calls or ()), *task.writes, *task.asks]:
        if tool not in box.tools:
            raise Invalid(f"there is no tool {tool[:64]!r}. The tools are: {', '.join(box.tools) or 'none'}")
    for step in [*task.setup, *task.after]:
        box.api.find(step.operation)
    for name in task.permissions or ():
        permission(name)


def permission(name: str) -> Permission:
    app, _, codename = name.partition(".")
    if found := Permission.objects.filter(content_type__app_label=app, codename=codename).first():
        return found
    raise Invalid(f"there is no permission {name[:100]!r}. Write it as app_label.codename")
