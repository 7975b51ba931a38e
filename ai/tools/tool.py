"""What a tool is, whatever its source. The engine knows tools only through this."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol
from urllib.parse import quote

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.utils.functional import cached_property

from ai.core.text import clean
from ai.providers.interface import ToolSpec
from ai.tools import narrowing, outlines
from ai.tools.arguments import checked
from ai.tools.hooks import Answer, Change, Preview
from ai.tools.schemas import Schema, reduce
from ai.tools.search import Topic
from ai.tools.things import field_in_words
from ai.tools.toolbox import Options, is_pattern

if TYPE_CHECKING:
    from ai.tools.context import CallContext

GUIDE_READER = "read_guide"
MAX_NAME = 64
_PLACE = re.compile(r"\{([\w.-]+)\}")
_MAX_VALUE = 80
# drf-spectacular ends ids with these. Its "create" stands for any POST, such as `tickets_close_create`.
_VERBS = {
    "list": "list",
    "retrieve": "read",
    "partial update": "change",
    "update": "change",
    "destroy": "delete",
}


class Source(Protocol):
    def tools_for(self, listed: Any) -> Iterable["Tool"]:
        """The tools that one entry of the Toolbox stands for. An error's text says why there are none."""


class NeededRead(NamedTuple):
    name: str
    arguments: dict[str, Any]


class Tool(ABC):
    """A source implements `whole_schema` and `run`. It overrides the rest where it can do better.

    Schemas are worked out on first use, since most tools of a large API are never found.
    """

    server = ""  # The other server that runs it. Empty for the site's own tools.

    def __init__(self, options: Options, *, name: str, description: str, reads: bool) -> None:
        """The name, the description and `reads` are the source's defaults, which `options` may replace."""
        self.options = options
        self.name = re.sub(r"[^A-Za-z0-9_-]+", "_", options.name or name).strip("_")
        if not 0 < len(self.name) <= MAX_NAME:
            raise ImproperlyConfigured(
                f"it needs a name of its own, of at most {MAX_NAME} letters; set `name`"
            )
        self.description = str(options.description or description)
        self.reads = reads if options.reads is None else options.reads
        self.asks = not (self.reads or options.safe)
        self.has_guide = options.guide is not None

    @abstractmethod
    def whole_schema(self) -> Schema:
        """All its arguments, including those that the site hides."""

    @cached_property
    def schema(self) -> Schema:
        """The arguments that a model may give."""
        return narrowing.narrowed(self.whole_schema(), self.options)

    @cached_property
    def parameters(self) -> Schema:
        """The schema as providers take it."""
        return {"type": "object", "properties": {}, **reduce(self.schema)}

    @cached_property
    def is_abridged(self) -> bool:
        """Its spec shows only the common arguments."""
        return not self.has_guide and outlines.is_large(
            self.parameters, is_named=not is_pattern(self.options)
        )

    @cached_property
    def spec(self) -> ToolSpec:
        parameters = self.parameters
        if self.has_guide:
            parameters = outlines.names_only(parameters, f"Call {GUIDE_READER} first.")
        elif self.is_abridged:
            parameters = outlines.abridged(parameters, self.common_arguments())
        return ToolSpec(self.name, self.description, parameters, self.options.examples)

    def common_arguments(self) -> Sequence[str]:
        """Those to show first if not all can be shown."""
        return ()

    @property
    def topic(self) -> Topic:
        """What a search knows of it."""
        return Topic(self.name, self.description, self.schema["properties"], "list" if self.reads else "")

    @property
    def is_for_everyone(self) -> bool:
        """If so, `allows` need not be asked."""
        return self.options.allow is None

    def allows(self, call: "CallContext") -> bool:
        """False if it is known that this user may not use it."""
        return self.options.allow is None or bool(self.options.allow(call.user))

    def check(self, arguments: Any) -> dict[str, Any]:
        """The arguments, with harmless slips mended. Raises `ToolError` if they do not fit."""
        given = outlines.spread(arguments) if self.is_abridged else arguments
        return narrowing.completed(checked(self.schema, given), self.whole_schema(), self.options)

    @abstractmethod
    def run(self, call: "CallContext", etag: str) -> Answer:
        """`etag` is that of the approved preview, if it had one."""

    def preview(self, call: "CallContext") -> Preview:
        """What the user is asked to approve, unless the site has a `preview` hook."""
        return Preview(self.label(call.arguments), arguments_in_words(call.arguments), undoable=False)

    def is_undoable(self, call: "CallContext") -> bool:
        """Asked when the site has a `preview` hook and no `change` hook."""
        return False

    def before(self, call: "CallContext") -> Any:
        """Reads what `change` will compare with. It is not called if the site has a `change` hook."""
        return None

    def change(self, call: "CallContext", before: Any, answer: Answer) -> Change | None:
        """What a call changed, even one that failed, and how to undo it. A `change` hook replaces it."""
        return None

    def without_rows(self, arguments: Mapping[str, Any], places: Sequence[int]) -> dict[str, Any]:
        """The arguments less these rows of their preview. Only a tool that previews several is asked."""
        raise NotImplementedError

    def subject(self, arguments: Mapping[str, Any]) -> list[Any]:
        """The values among these unchecked arguments that say what the call acts on."""
        return []

    def needed_read(self, arguments: Mapping[str, Any], tools: Mapping[str, "Tool"]) -> NeededRead | None:
        """The call among `tools` without whose result a model can only have guessed these arguments."""
        return NeededRead(GUIDE_READER, {"tool": self.name}) if self.has_guide else None

    @property
    def guide(self) -> dict[str, Any]:
        """What the model reads before it uses a tool that is listed only in outline."""
        return {"parameters": reduce(self.schema), "guide": self.options.guide}

    def label(self, arguments: Mapping[str, Any]) -> str:
        """The call in plain words. The values come from a model, so they are kept short."""
        arguments = {**arguments, **self.options.fixed}
        if self.options.label:
            return _PLACE.sub(lambda place: short(arguments.get(place[1])), str(self.options.label))
        words, values = self.in_words(), self.subject(arguments)
        return f"{words}: {', '.join(map(short, values))}" if values else words

    def in_words(self) -> str:
        return name_in_words(self.name)

    def page_of(self, call: "CallContext", answer: Answer) -> str:
        """The page that shows the result. The answer's fields win, so that it follows a renamed thing."""
        return self.link({**call.arguments, **(answer.data if isinstance(answer.data, dict) else {})})

    def link(self, values: Mapping[str, Any]) -> str:
        """The path of the page on this site that shows the result, or "" if a value for it is missing."""
        needed = [values.get(name) for name in _PLACE.findall(self.options.link)]
        if any(type(value) not in (str, int) or value in ("", ".", "..") for value in needed):
            return ""
        path = _PLACE.sub(lambda place: quote(str(values[place[1]]), safe=""), self.options.link)
        if not path.startswith("/") or path.startswith("//") or len(path) > 500:
            return ""
        return (settings.FORCE_SCRIPT_NAME or "").rstrip("/") + path


def arguments_in_words(arguments: Mapping[str, Any]) -> str:
    """Text stays in its quotes, so that a model's value cannot pass for another line of the card."""
    lines = (
        f"{field_in_words(name)}: {json.dumps(value, ensure_ascii=False)}"
        for name, value in arguments.items()
    )
    return "\n".join(lines)


def name_in_words(name: str) -> str:
    """A tool's name as words: `api_v1_tickets_destroy` becomes "Delete tickets"."""
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name[:_MAX_VALUE]).strip().lower()
    words = re.sub(r"^(api |v\d+ )+", "", words)
    if generated := re.fullmatch(f"(.+?) ({'|'.join(_VERBS)})", words):
        words = f"{_VERBS[generated[2]]} {generated[1]}"
    return words.capitalize()


def short(value: Any) -> str:
    """A value of the model's, as a few words on one line."""
    if not isinstance(value, str | int | float):
        return "…"
    text = clean(" ".join(str(value)[: _MAX_VALUE + 1].split()))
    return text if len(text) <= _MAX_VALUE else f"{text[:_MAX_VALUE]}…"
