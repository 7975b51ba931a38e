"""How a site lists its tools. Nothing is a tool unless it is listed here."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any

from ai.core.mcp_names import SERVER_NAME, is_header, is_http_address
from ai.tools.hooks import Answer, Call, Change, Preview

if TYPE_CHECKING:
    from django.utils.functional import _StrOrPromise

Headers = Mapping[str, str]
Credentials = Callable[[Any], Headers | AbstractContextManager[Headers]]
ServerCredentials = Callable[[Any], Headers | None]
Document = Mapping[str, Any]

_SHORTEST_RESULT = 500
_ADMIN = "admin:"


@dataclass(frozen=True, kw_only=True)
class Options:
    """What can be said of any tool."""

    name: str = ""
    """The name that the model sees, instead of the operation's id or the function's name."""
    description: str = ""
    """What the model is told, instead of the operation's description or the function's docstring."""
    guide: Any = field(default=None, hash=False)
    """Text or JSON that a model needs only to use this tool. It reads that and the schema on demand."""
    examples: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, hash=False)
    """Requests that begin with this tool, each with its arguments. Only constrained models are shown them."""
    label: "_StrOrPromise" = ""
    """The call in plain words, with places for arguments: `"Close ticket {id}"`. May be a lazy string."""
    link: str = ""
    """The page that a successful call's card links to, with places for arguments and fields of the answer."""
    reads: bool | None = None
    """It changes nothing, so it needs no approval. True for GET unless told."""
    safe: bool = False
    """It changes something, but harmlessly (it saves a draft, say), so it needs no approval."""
    pinned: bool | None = None
    """It is sent with every request, even when the others must be searched for. True if listed by name."""
    allow: Callable[[Any], bool] | None = None
    """`allow(user)` says who is offered the tool and may call it. The site's own checks still apply."""
    hide: Sequence[str] = field(default=(), hash=False)
    """Arguments that the model can neither see nor give. `*` stands for any letters."""
    fixed: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """Arguments that always have these values, and that the model cannot see."""
    preview: Callable[[Call], Preview] | None = None
    """`preview(call)` says what the user approves. Raise `ToolError` if the call cannot succeed."""
    before: Callable[[Call], Any] | None = None
    """`before(call)` runs just before the call. What it returns is passed on to `change`."""
    change: Callable[[Call, Any, Answer], Change | None] | None = None
    """`change(call, before, answer)` runs after a successful call and says what changed."""


@dataclass(frozen=True)
class Operation(Options):
    """An operation of the site's API: its OpenAPI `operationId`, or `"GET /api/tickets/{id}/"`.

    With a `*` in it, it stands for all operations that match and that no other entry names.
    """

    id: str


@dataclass(frozen=True)
class AdminModels(Options):
    """The models in the admin whose label, such as `shop.order`, matches the pattern."""

    pattern: str


@dataclass(frozen=True)
class Function(Options):
    """A function, sync or async, that takes the user and then annotated arguments, and returns JSON values.

    It checks the user's permissions itself, and asks for approval unless `reads` or `safe` is set.
    """

    function: Callable[..., Any]


@dataclass(frozen=True)
class McpServer:
    """Another server's tools, reached over MCP's Streamable HTTP. Each is offered as `NAME_TOOL`."""

    name: str
    url: str = field(repr=False)
    reads: Collection[str] = field(default=(), hash=False)
    """The tools that run unasked, by the server's own names. What the server says of them does not count."""
    _: KW_ONLY
    key: str = field(default="", repr=False)
    """Sent for every user."""
    key_header: str = "Authorization"
    """In `Authorization` the key follows the word `Bearer`. In any other header it stands alone."""
    credentials: ServerCredentials | None = None
    """`credentials(user)` returns that user's own headers, or None if the server is not for them."""
    allow: Callable[[Any], bool] | None = None
    """`allow(user)` says who is offered its tools."""
    pinned: bool | None = None
    """Its tools are sent with every request, and not searched for. True if they are few, unless told."""

    def __post_init__(self) -> None:
        if not re.match(SERVER_NAME, self.name):
            raise ValueError(f"An McpServer's name is up to 30 letters, digits, - and _, not {self.name!r}.")
        if not is_http_address(self.url):
            raise ValueError(f"The url of {self.name!r} must be an http or https address with no password.")
        if isinstance(self.reads, str):
            raise ValueError(f"The reads of {self.name!r} must be a list of names.")
        if not is_header(self.key_header, self.key or ""):
            raise ValueError(f"The key of {self.name!r} and its header must each be one line of plain ASCII.")


class Toolbox:
    """The site's tools, and what the assistant should know about the site.

    Operations are found in every django-ninja API in the URLconf and, with drf-spectacular installed, in
    the Django REST framework views.

    Args:
        tools: Each an `Operation`, a `Function` or an `McpServer`; a bare id or function takes the defaults.
            `"admin:PATTERN"` offers models of the admin, and `"!PATTERN"` takes matches out of patterns.
        instructions: Added to the system prompt.
        briefing: `briefing(user)` returns or yields lines that say what this user has. It runs for each
            turn, so it should be one quick query, and it checks the user's permissions itself.
        suggestions: Things to ask, shown in an empty thread. May be lazy strings.
        credentials: `credentials(user)` returns the headers that sign a request in, or a context manager
            that yields them and cleans up. The default is a short-lived session.
        mcp_credentials: By address, the `credentials` hooks of MCP servers that are added in the admin.
        openapi: The OpenAPI document to use instead of those found, or a function that returns it.
        origin: The scheme and host that requests claim, where the guess from `ALLOWED_HOSTS` will not do.
        max_result_characters: A longer result is shortened before the model reads it.
    """

    def __init__(
        self,
        *tools: Operation | Function | McpServer | str | Callable[..., Any],
        instructions: str = "",
        briefing: Callable[[Any], Iterable[str] | str | None] | None = None,
        suggestions: Sequence["_StrOrPromise"] = (),
        credentials: Credentials | None = None,
        mcp_credentials: Mapping[str, ServerCredentials] | None = None,
        openapi: Document | Callable[[], Document] | None = None,
        origin: str = "",
        max_result_characters: int = 40_000,
    ) -> None:
        if origin and not re.fullmatch(r"https?://[^/\s]+/?", origin):
            raise ValueError(f"origin must be a scheme and a host, like https://example.com, not {origin!r}.")
        if max_result_characters < _SHORTEST_RESULT:
            raise ValueError(f"max_result_characters must be at least {_SHORTEST_RESULT}.")
        exclusions = [tool for tool in tools if isinstance(tool, str) and tool.startswith("!")]
        self.servers = tuple(tool for tool in tools if isinstance(tool, McpServer))
        if len({server.name for server in self.servers}) < len(self.servers):
            raise ValueError("Each McpServer needs a name of its own.")
        self.tools = tuple(_with_options(tool) for tool in tools if tool not in (*exclusions, *self.servers))
        self.excluded = tuple(_with_options(pattern[1:]) for pattern in exclusions)
        self.instructions = instructions
        self.briefing = briefing
        self.suggestions = suggestions
        self.credentials = credentials
        self.mcp_credentials = mcp_credentials or {}
        self.openapi = openapi
        self.origin = origin
        self.max_result_characters = max_result_characters


def is_pattern(listed: Options) -> bool:
    return isinstance(listed, Operation) and "*" in listed.id


def matches(name: str, pattern: str) -> bool:
    """Only `*` is special, since addresses and arguments' names may hold brackets."""
    return bool(re.fullmatch(re.escape(pattern).replace(r"\*", ".*"), name))


def _with_options(tool: object) -> Operation | Function | AdminModels:
    if isinstance(tool, Operation | Function):
        return tool
    if isinstance(tool, str):
        return AdminModels(tool.removeprefix(_ADMIN)) if tool.startswith(_ADMIN) else Operation(tool)
    if callable(tool):
        return Function(tool)
    raise TypeError(f"A tool is an operation's id, an Operation, a function or a Function, not {tool!r}.")
