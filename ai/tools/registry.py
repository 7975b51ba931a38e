"""Builds the site's tools from `AI_TOOLS`, once in each process, by asking each entry's source."""

import logging
import threading
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.dispatch import receiver
from django.utils.module_loading import import_string
from django.utils.translation import gettext_lazy as _

from ai import conf
from ai.tools.dispatch import Dispatcher, guess_origin
from ai.tools.hooks import ToolError
from ai.tools.routes import default_language
from ai.tools.sources.api.documents import read_api
from ai.tools.sources.api.operations import Api
from ai.tools.sources.api.source import ApiSource
from ai.tools.sources.function import FunctionSource
from ai.tools.tool import GUIDE_READER, Source, Tool, name_in_words
from ai.tools.toolbox import Function, Operation, Options, Toolbox

logger = logging.getLogger(__name__)

MAX_TOOLS = 128  # The most that Groq and OpenAI accept.
_building = threading.Lock()


class Registry:
    def __init__(self, toolbox: Toolbox) -> None:
        self.toolbox = toolbox
        self.tools: dict[str, Tool] = {}
        self.problems: list[str] = []  # Why listed tools were left out.
        self.api_source = ApiSource(*read_api(toolbox.openapi)) if toolbox.tools else ApiSource(Api([], []))
        self._sources: dict[type[Options], Source] = {Operation: self.api_source, Function: FunctionSource()}
        for listed in toolbox.tools:
            self._add(listed)
        if guides := {name: tool.guide for name, tool in self.tools.items() if tool.has_guide}:
            self._add(_guide_reader(guides))
        if self.problems:
            faults = self.api_source.faults
            self.problems += [f"An OpenAPI document of the site cannot be made: {each!r}" for each in faults]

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
        """A call in plain words. It takes any name and arguments, valid or not."""
        if tool := self.tools.get(name):
            return tool.label(arguments if isinstance(arguments, Mapping) else {})
        return name_in_words(name)

    def _add(self, listed: Operation | Function) -> None:
        source = next(source for kind, source in self._sources.items() if isinstance(listed, kind))
        try:
            for tool in source.tools_for(listed):
                if tool.name in self.tools:
                    raise ImproperlyConfigured("it needs a name of its own; set `name`")
                if len(self.tools) >= MAX_TOOLS:
                    raise ImproperlyConfigured(f"providers accept at most {MAX_TOOLS} tools")
                self.tools[tool.name] = tool
        except Exception as error:  # The site's annotations and documents may raise anything.
            title = listed.id if isinstance(listed, Operation) else getattr(listed.function, "__name__", "?")
            self.problems.append(f"The tool {title!r} is left out: {error}.")


def _guide_reader(guides: Mapping[str, Any]) -> Function:
    def read_guide(user: Any, tool: str) -> Any:
        if tool not in guides:
            raise ToolError(f"Only these tools have a guide: {', '.join(guides)}.")
        return guides[tool]

    return Function(
        read_guide,
        name=GUIDE_READER,
        description="How to use a tool.",
        label=_("Read the guide to {tool}"),
        reads=True,
    )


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
        try:
            toolbox = configured_toolbox()
        except ImproperlyConfigured as error:
            empty = Registry(Toolbox())
            empty.problems.append(str(error))
            return empty
        return Registry(toolbox)
