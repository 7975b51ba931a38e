"""Builds the site's tools from `AI_TOOLS`, once a process."""

import logging
import re
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.dispatch import receiver
from django.utils.module_loading import import_string

from ai import conf
from ai.tools import guides, wording
from ai.tools.dispatch import Dispatcher, guess_origin
from ai.tools.documents import read_api
from ai.tools.endpoints import Api, Endpoint
from ai.tools.functions import PythonFunction
from ai.tools.routes import default_language
from ai.tools.schemas import reduce
from ai.tools.toolbox import Function, Operation, Options, Toolbox

logger = logging.getLogger(__name__)

MAX_TOOLS = 128  # The most that Groq and OpenAI accept.
_MAX_NAME = 64
_building = threading.Lock()


@dataclass(frozen=True)
class Tool:
    name: str
    spec: dict[str, Any]
    """As the provider is sent it."""
    reads: bool
    asks: bool
    options: Options
    target: Endpoint | PythonFunction

    @property
    def has_guide(self) -> bool:
        return self.options.guide is not None

    @property
    def guide(self) -> dict[str, Any]:
        """What the model reads before it uses a tool that is listed in outline."""
        return {"parameters": reduce(self.target.schema), "guide": self.options.guide}


@dataclass
class Registry:
    toolbox: Toolbox = field(default_factory=Toolbox)
    api: Api = field(default_factory=lambda: Api([], []))
    tools: dict[str, Tool] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    """Why listed tools were left out."""

    @property
    def instructions(self) -> str:
        return str(self.toolbox.instructions)

    @property
    def suggestions(self) -> Sequence[str]:
        return [str(suggestion) for suggestion in self.toolbox.suggestions]

    @property
    def has_guides(self) -> bool:
        return any(tool.has_guide for tool in self.tools.values())

    @cached_property
    def dispatcher(self) -> Dispatcher:
        return Dispatcher(self.toolbox.origin or guess_origin())

    def label(self, name: str, arguments: Any) -> str:
        """A call in plain words. Takes any name and arguments, valid or not."""
        tool = self.tools.get(name)
        values = arguments if isinstance(arguments, Mapping) else {}
        if tool is None:
            return wording.label(name, [])
        if tool.options.label:
            return wording.fill(str(tool.options.label), values)
        fields = tool.target.fields.items() if isinstance(tool.target, Endpoint) else ()
        return wording.label(name, [values[key] for key, f in fields if f.place == "path" and key in values])


def current() -> Registry:
    """The first call may be slow. A tool that cannot be built is logged and left out."""
    with _building:
        return _current()


@cache
def _current() -> Registry:
    registry = build()
    for problem in registry.problems:
        logger.error("%s", problem)
    return registry


@receiver(setting_changed)
def _forget(**kwargs: object) -> None:
    _current.cache_clear()


def configured_toolbox() -> Toolbox:
    """`AI_TOOLS` as a `Toolbox`. Raises `ImproperlyConfigured`."""
    value: Any = conf.current().tools
    try:
        value = import_string(value) if value and isinstance(value, str) else value
        if isinstance(value, list | tuple) or not value:
            return Toolbox(*value or ())
    except (ImportError, TypeError) as error:
        raise ImproperlyConfigured(f"AI_TOOLS cannot be loaded: {error}") from error
    if not isinstance(value, Toolbox):
        raise ImproperlyConfigured(
            "AI_TOOLS must be a list of operation ids, or the dotted path of a Toolbox."
        )
    return value


def build() -> Registry:
    with default_language():
        return _build()


def _build() -> Registry:
    try:
        registry = Registry(configured_toolbox())
    except ImproperlyConfigured as error:
        return Registry(problems=[str(error)])
    faults: list[Exception] = []
    if registry.toolbox.tools:
        registry.api, faults = read_api(registry.toolbox.openapi)
    for listed in registry.toolbox.tools:
        _try_to_add(registry, listed)
    if pages := {name: tool.guide for name, tool in registry.tools.items() if tool.has_guide}:
        _try_to_add(registry, guides.reader(pages))
    if registry.problems:
        registry.problems += [
            f"An OpenAPI document of the site cannot be made: {fault!r}" for fault in faults
        ]
    return registry


def _try_to_add(registry: Registry, listed: Operation | Function) -> None:
    try:
        _add(registry, listed)
    except Exception as error:  # Annotations and documents are the site's. The other tools still work.
        title = listed.id if isinstance(listed, Operation) else getattr(listed.function, "__name__", "?")
        registry.problems.append(f"The tool {title!r} is left out: {error}.")


def _add(registry: Registry, listed: Operation | Function) -> None:
    target = (
        registry.api.find(listed.id) if isinstance(listed, Operation) else PythonFunction(listed.function)
    )
    if isinstance(target, Endpoint):
        target.routes  # noqa: B018 (raises for a route that is missing, or the assistant's own)
    name = re.sub(r"[^A-Za-z0-9_-]+", "_", listed.name or target.id).strip("_")
    if not 0 < len(name) <= _MAX_NAME or name in registry.tools:
        raise ImproperlyConfigured(f"it needs a name of its own, of at most {_MAX_NAME} letters; set `name`")
    if len(registry.tools) >= MAX_TOOLS:
        raise ImproperlyConfigured(f"providers accept at most {MAX_TOOLS} tools")
    is_get = isinstance(target, Endpoint) and target.method == "GET"
    reads = is_get if listed.reads is None else listed.reads
    spec = {"type": "function", "function": {"name": name, **_described(listed, target)}}
    registry.tools[name] = Tool(name, spec, reads, not (reads or listed.safe), listed, target)


def _described(listed: Options, target: Endpoint | PythonFunction) -> dict[str, Any]:
    description = str(listed.description or target.description)
    parameters = {"type": "object", "properties": {}, **reduce(target.schema)}
    if listed.guide is not None:
        parameters = guides.outline(parameters)
    return {"description": description, "parameters": parameters}
