"""The file of tasks: JSON Lines, checked in full before any model is asked."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import pydantic
from django.contrib.auth import get_user_model
from django.contrib.auth.models import Permission
from django.core.exceptions import ImproperlyConfigured
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator

from ai.core.errors import AssistantError, Invalid, TooLarge
from ai.engine.admission import Question, check
from ai.tools import ToolError, registry
from ai.tools.arguments import instead_of

MOST_BYTES = 4 * 2**20
_PLACEHOLDER = re.compile(r"\{\w+\}")


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _word(value: Any) -> Any:
    if (isinstance(value, str) and value.strip()) or (type(value) in (int, float) and abs(value) < 1e300):
        return value
    raise ValueError("give some text or a number")


Word = Annotated[str | int | float, PlainValidator(_word)]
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
    status: int | None = None  # None accepts any status of success.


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
            task = Task.model_validate(_parse(line))
            _check(task, taken=task.id in tasks)
        except pydantic.ValidationError as error:
            raise Invalid(f"{name}, line {number}: {_cause(error)}.") from None
        except (AssistantError, ImproperlyConfigured, ToolError) as error:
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
    lines = enumerate(re.split(r"\r\n?|\n", text), 1)  # splitlines() would also cut inside a text.
    return ((number, line) for number, line in lines if line.strip())


def _parse(line: str) -> dict[str, Any]:
    try:
        found = json.loads(line, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        cause = (
            f"{error.msg} at column {error.colno}" if isinstance(error, json.JSONDecodeError) else "too large"
        )
        raise Invalid(f"it is not JSON ({cause}). Write each task as one object on one line") from None
    if not isinstance(found, dict):
        raise Invalid("it is not a JSON object. Write each task as one object on one line")
    return found


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON keeps the last of two equal keys, which would drop a check unnoticed."""
    if repeated := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise Invalid(f"the key {repeated[0][:60]!r} is there twice")
    return dict(pairs)


def _cause(error: pydantic.ValidationError) -> str:
    # A misspelt key also makes one go missing, and is the better clue.
    first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    place = ".".join(str(part)[:60] for part in first["loc"])
    if first["type"] == "extra_forbidden":
        return f"there is no key {place!r}"
    if first["type"] == "model_type":
        return f"{place}: give an object"
    return f"{place}: {first['msg'].removeprefix('Value error, ')}"


def _check(task: Task, *, taken: bool) -> None:
    box = registry.current()
    if taken:
        raise Invalid(f"the id {task.id!r} is taken by an earlier task")
    for message in task.ask:
        check(Question(message=message))
    for tool in [*(call.name for call in task.calls or ()), *task.writes, *task.asks]:
        if tool not in box.tools:
            raise Invalid(f"there is no tool {tool[:64]!r} ({instead_of(tool, box.tools, 'the tools are')})")
    for call in task.calls or ():
        _check_names(call.name, call.arguments, box.tools[call.name].schema)
    for steps in (task.setup, task.after):
        for position, step in enumerate(steps):
            _check_step(step, follows_another=position > 0)
    if task.permissions is not None and not hasattr(get_user_model(), "user_permissions"):
        raise Invalid("this site's users have no permissions to set")
    for name in task.permissions or ():
        permission(name)


def _check_step(step: ApiStep, *, follows_another: bool) -> None:
    """A step that can never succeed would count against the model."""
    box = registry.current()
    endpoint = box.admin_source.tools.get(step.operation) or box.api_source.api.find(step.operation)
    if follows_another and any(_PLACEHOLDER.fullmatch(str(value)) for value in step.arguments.values()):
        _check_names(step.operation, step.arguments, endpoint.schema)
    else:
        endpoint.check(step.arguments)


def _check_names(name: str, arguments: Mapping[str, Any], schema: Mapping[str, Any]) -> None:
    known = schema.get("properties", {})
    if "additionalProperties" not in schema and (unknown := arguments.keys() - {*known, "*"}):
        raise Invalid(f"{name} has no argument {min(unknown)[:60]!r}. It takes: {', '.join(known) or 'none'}")


def permission(name: str) -> Permission:
    app, _, codename = name.partition(".")
    if found := Permission.objects.filter(content_type__app_label=app, codename=codename).first():
        return found
    raise Invalid(f"there is no permission {name[:100]!r}. Write it as app_label.codename")
