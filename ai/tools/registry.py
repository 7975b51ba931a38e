"""Builds the site's tools from `AI_TOOLS`, once in each process, by asking each entry's source.

A turn that also has other servers' tools works with a copy, which `joined_by` makes.
"""

import copy
import logging
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.db import connections
from django.dispatch import receiver
from django.utils.module_loading import import_string
from django.utils.translation import gettext_lazy as _

from ai import conf
from ai.core.parts import Part
from ai.core.text import to_json
from ai.tools import finding, outlines, search
from ai.tools.attached import ReadAttachment
from ai.tools.dispatch import Dispatcher, guess_origin
from ai.tools.hooks import ToolError
from ai.tools.routes import default_language
from ai.tools.sources.admin.source import AdminSource
from ai.tools.sources.api.source import ApiSource
from ai.tools.sources.function import FunctionSource
from ai.tools.sources.mcp.source import McpSource, ServerTools
from ai.tools.tool import GUIDE_READER, Source, Tool, name_in_words
from ai.tools.toolbox import AdminModels, Function, Operation, Options, Toolbox, is_pattern

logger = logging.getLogger(__name__)

MOST_SENT = 128  # The most tools that Groq and OpenAI accept in a request.
_MOST_PINNED = 100  # Leaves room for those that a search finds.
_PATTERN_CHARACTERS = 24_000  # If the tools that patterns take in need more, the model searches them.
_FINDERS = (finding.TOOL_FINDER, outlines.ARGUMENT_FINDER)
_building = threading.Lock()


class Registry:
    def __init__(self, toolbox: Toolbox) -> None:
        self.toolbox = toolbox
        self.tools: dict[str, Tool] = {}  # Those that are pinned or can be searched for.
        # The reader of files is no tool of the site's, and only a thread with a long file is shown it.
        self._unlisted: dict[str, Tool] = {tool.name: tool for tool in [ReadAttachment()]}
        self.others: Sequence[ServerTools] = ()
        self.problems: list[str] = []  # Why entries of the toolbox were left out.
        self.skipped: dict[str, str] = {}  # Why tools that a pattern took in cannot be built, by name.
        self._built: set[str] = set()
        self.api_source, self.admin_source = ApiSource(toolbox), AdminSource(toolbox)
        self.mcp_source = McpSource(toolbox)
        self._dispatcher = cache(lambda: Dispatcher(toolbox.origin or guess_origin()))  # Copies share it.
        self._sources: dict[type[Options], Source] = {
            Operation: self.api_source,
            AdminModels: self.admin_source,
            Function: FunctionSource(),
        }
        for listed in sorted(toolbox.tools, key=is_pattern):  # Patterns take what no entry names.
            self._add(listed)
        guided = self.built(name for name, tool in self.tools.items() if tool.has_guide)
        guides = {tool.name: tool.guide for tool in guided}
        self.has_guides = bool(guides)
        if guides:
            self._add(_guide_reader(guides))
        self.pinned = self._choose_pinned()  # The names of those that every request has.
        if self.problems:
            faults = self.api_source.faults
            self.problems += [f"An OpenAPI document of the site cannot be made: {each!r}" for each in faults]

    @property
    def is_searched(self) -> bool:
        return isinstance(self.tools.get(finding.TOOL_FINDER), finding.FindTools)

    @property
    def dispatcher(self) -> Dispatcher:
        return self._dispatcher()

    @cached_property
    def index(self) -> search.Index:
        return search.Index({name: tool.topic for name, tool in self.tools.items() if name not in _FINDERS})

    @property
    def notices(self) -> list[str]:
        """For each other server whose tools are missing, what the user should know."""
        return [
            f"{each.failure} Its tools are left out of this turn." for each in self.others if each.failure
        ]

    def get(self, name: str) -> Tool | None:
        """The one way to look up a tool. It builds nothing, so it is safe on an event loop."""
        return self.tools.get(name) or self._unlisted.get(name)

    def failure_of(self, name: str) -> str:
        """Why there is no such tool, if it is because its server failed."""
        server = self.mcp_source.server_of(name)
        return next((each.failure for each in self.others if each.server.name == server), "")

    def label(self, name: str, arguments: Any) -> str:
        """A call in plain words. It takes any name and arguments, valid or not."""
        arguments = arguments if isinstance(arguments, Mapping) else {}
        if tool := self.get(name):
            return tool.label(arguments)
        return self.mcp_source.label(name, arguments) or name_in_words(name)

    def built(self, names: Iterable[str]) -> Iterator[Tool]:
        """Those of these tools that exist and can be described. One that cannot costs only itself."""
        for tool in filter(None, map(self.get, names)):
            if tool.name in self._built or (tool.name not in self.skipped and self._build(tool)):
                yield tool

    def _build(self, tool: Tool) -> bool:
        try:
            with default_language():
                to_json(tool.spec.parameters)
        except Exception as error:  # The site's documents may hold anything.
            self.skipped[tool.name] = str(error)
            return False
        self._built.add(tool.name)
        return True

    def at_hand(self, conversation: Iterable[Part]) -> list[Tool]:
        """The pinned tools, and then those that this conversation has found or needs for its files."""
        later = finding.found_in(list(conversation), is_searched=self.is_searched)
        return list(self.built(dict.fromkeys([*self.pinned, *later])))

    def joined_by(self, others: Sequence[ServerTools]) -> "Registry":
        """A copy that also has these tools. Those of a server are all pinned, or else all searched for."""
        joined = copy.copy(self)
        vars(joined).pop("index", None)
        joined.others, joined.skipped, joined._built = others, dict(self.skipped), set(self._built)
        joined.tools = {name: tool for name, tool in self.tools.items() if name not in _FINDERS}
        pinned, room = [name for name in self.pinned if name not in _FINDERS], _PATTERN_CHARACTERS
        for other in others:
            other.leave_out(lambda name: bool(self.get(name)) or name in (*_FINDERS, GUIDE_READER))
            joined.tools |= {tool.name: tool for tool in other.tools}
            is_wanted = other.size <= room if other.server.pinned is None else other.server.pinned
            if is_wanted and len(pinned) + len(other.tools) <= _MOST_PINNED:
                pinned += [tool.name for tool in other.tools]
                room -= other.size
        joined.pinned = joined._with_finders(
            pinned if len(pinned) == len(joined.tools) else pinned[:_MOST_PINNED]
        )
        return joined

    def _add(self, listed: Operation | Function | AdminModels) -> None:
        source = next(source for kind, source in self._sources.items() if isinstance(listed, kind))
        try:
            for tool in source.tools_for(listed):
                if tool.name in self.tools:
                    raise ImproperlyConfigured("it needs a name of its own; set `name`")
                if not is_pattern(listed):
                    to_json(tool.spec.parameters)  # Its faults are to be found now, by the system checks.
                self.tools[tool.name] = tool
        except Exception as error:  # The site's annotations and documents may raise anything.
            self.problems.append(f"The tool {_title(listed)!r} is left out: {error}.")

    def _choose_pinned(self) -> list[str]:
        """All tools if they are few. If not, the finders are added, and the rest are searched."""
        names = list(self.tools)
        if not self._all_fit():
            names = [name for name, tool in self.tools.items() if _is_pinned(tool.options, unless_told=True)]
            if len(names) > _MOST_PINNED:
                names = [name for name in names if _is_pinned(self.tools[name].options, unless_told=False)]
        if len(names) > _MOST_PINNED and len(names) < len(self.tools):
            self.problems.append(
                f"{len(names)} tools are pinned, and only the first {_MOST_PINNED} are sent."
            )
            del names[_MOST_PINNED:]
        names = self._with_finders(names)
        if self.is_searched:
            self.index  # noqa: B018  # Made now, so that no turn waits for it.
        return names

    def _with_finders(self, names: list[str]) -> list[str]:
        pinned = list(self.built(names))
        finders: list[Tool] = [self._finder(set(names))] if len(names) < len(self.tools) else []
        if finders or any(tool.is_abridged for tool in pinned):
            finders.append(finding.FindArguments())
        self.tools |= {tool.name: tool for tool in finders}
        return list(dict.fromkeys(tool.name for tool in (*pinned, *finders)))[:MOST_SENT]

    def _all_fit(self) -> bool:
        if len(self.tools) > MOST_SENT or any(tool.options.pinned is False for tool in self.tools.values()):
            return False
        taken_in = self.built(name for name, tool in self.tools.items() if is_pattern(tool.options))
        return (
            sum(len(to_json([tool.description, tool.spec.parameters])) for tool in taken_in)
            <= _PATTERN_CHARACTERS
        )

    def _finder(self, pinned: set[str]) -> Tool:
        searched = [tool for name, tool in self.tools.items() if name not in pinned]
        things = (topic.thing for topic in (tool.topic for tool in searched) if not topic.parent)
        return finding.FindTools([*(tool.server for tool in searched if tool.server), *things])


def _is_pinned(options: Options, *, unless_told: bool) -> bool:
    return (unless_told and not is_pattern(options)) if options.pinned is None else options.pinned


def _title(listed: Operation | Function | AdminModels) -> str:
    if isinstance(listed, Function):
        return getattr(listed.function, "__name__", "?")
    return listed.id if isinstance(listed, Operation) else f"admin:{listed.pattern}"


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
        pinned=True,
    )


def current() -> Registry:
    """The first call may be slow. A tool that cannot be built is logged and left out."""
    with _building:
        return _current()


def is_ready() -> bool:
    return bool(_current.cache_info().currsize)


def prepare(*, wait: bool) -> None:
    """Builds the tools before anyone needs them. In a thread, since a server's event loop may be running."""

    def work() -> None:
        current()
        connections.close_all()

    if not is_ready() and (wait or not _building.locked()):
        thread = threading.Thread(target=work, name="ai-prepare", daemon=True)
        thread.start()
        thread.join(None if wait else 0)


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


def toolbox_or_empty() -> Toolbox:
    """For pages, which must neither wait for the tools nor fail with them."""
    try:
        return configured_toolbox()
    except ImproperlyConfigured:
        return Toolbox()


def build() -> Registry:
    with default_language():
        try:
            toolbox = configured_toolbox()
        except ImproperlyConfigured as error:
            empty = Registry(Toolbox())
            empty.problems.append(str(error))
            return empty
        return Registry(toolbox)
