"""What a site's hooks are given and what they return.

Hooks are plain synchronous functions. They run in a thread of their own and reach the site's data through
`Call.api`, so they see and do only what the user may::

    def preview_close(call: Call) -> Preview:
        ticket = call.api("tickets_retrieve", id=call.arguments["id"]).raise_for_status()
        return Preview(f"Close “{ticket.data['title']}”", etag=ticket.etag)
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from http.client import responses
from itertools import islice
from typing import Any, Protocol, Self

from ai.core.errors import AssistantError
from ai.tools.rows import Row

_MAX_REASON = 1000


class ToolError(AssistantError):
    """Raise it in a hook or a function tool to fail the call. The model and the user read its sentence."""

    code = "tool_failed"
    status = 422


class BadArguments(ToolError):
    """The model botched the call, so the site never saw it."""


class Unsure(ToolError):
    """The call failed, and nobody knows whether it had changed something."""


class PartlyDone(ToolError):
    """The call failed after it had changed something."""


@dataclass(frozen=True)
class Answer:
    """What the site's API answered. `data` is the parsed JSON body, None when there is no body."""

    status: int
    data: Any = None
    headers: Mapping[str, str] = field(default_factory=dict)
    """With names in lower case."""

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def etag(self) -> str:
        return self.headers.get("etag", "")

    @property
    def error(self) -> str:
        """Why the request failed, in the site's own words where it gave any."""
        if self.ok:
            return ""
        words = "; ".join(islice(_sentences(self.data), 10))[:_MAX_REASON]
        status = f"{self.status} {responses.get(self.status, '')}".strip()
        wait = self.headers.get("retry-after", "")
        when = f", retry after {wait} s" if wait.isdecimal() else ""
        return f"{words} ({status}{when})" if words else f"The site answered {status}{when}."

    def raise_for_status(self) -> Self:
        """Return this answer if it is a success; otherwise fail the call with `error`."""
        if not self.ok:
            raise ToolError(self.error)
        return self


def _sentences(data: Any, about: str = "") -> Iterator[str]:
    """Read the error bodies of django-ninja, Django REST framework and their like."""
    if isinstance(data, list):
        for item in data:
            yield from _sentences(item, about)
    elif isinstance(data, dict):
        if "msg" in data and isinstance(data.get("loc"), list):
            yield from _sentences(data["msg"], ".".join(map(str, data["loc"])))
        elif data.get("detail"):
            yield from _sentences(data["detail"], about)
        else:
            for name, item in data.items():
                yield from _sentences(item, f"{about}.{name}" if about else name)
    elif data:
        yield f"{about}: {data}" if about else str(data)


class Call(Protocol):
    """The tool call that a hook is asked about."""

    @property
    def user(self) -> Any:
        """The person chatting, freshly loaded."""

    @property
    def arguments(self) -> Mapping[str, Any]:
        """The model's arguments, validated."""

    def api(self, operation: str, /, **arguments: Any) -> Answer:
        """Call an operation of the site's API as the user. It need not be listed as a tool.

        `arguments` are its path, query and body fields in one, as for a tool. A refusal by the site is
        returned, not raised. Repeating a GET costs nothing until something is written.
        """


@dataclass(frozen=True)
class Preview:
    """What the user sees before approving a call.

    The hook runs again after the approval, and the call runs only if it returns an equal preview.
    """

    title: str
    text: str = ""
    diff: str = ""
    """A unified diff: see `ai.tools.diff`."""
    state: str = ""
    """Not shown. Anything else that must stay the same, such as a version number."""
    etag: str = ""
    """Not shown. Sent as `If-Match`, so the site itself can refuse a change made at the last moment."""
    undoable: bool | None = None
    """Whether the change can be taken back. Say so if the tool has a `change` hook, since only you know."""
    rows: Sequence[Row] = field(default=(), repr=False)
    """Private. The built-in previews list the touched things here."""


@dataclass(frozen=True)
class Step:
    """One API request of an undo. It is stored, so its values must be JSON."""

    operation: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    if_match: str = ""
    """Sent as `If-Match`: the ETag that the thing had just after the change."""
    expect: Mapping[str, Any] = field(default_factory=dict)
    """Fields that the answer must hold for the undo to go on. For APIs without ETags, begin with a read."""


@dataclass(frozen=True)
class Change:
    """What a finished call changed, for its card, and how to take it back."""

    title: str
    diff: str = ""
    undo: Sequence[Step] = ()
    """Run in order, as the user, up to the first refusal. Without steps the card has no Undo."""
    text: str = ""
    """What else the user should know of the outcome."""
    rows: Sequence[Row] = field(default=(), repr=False)
    """Private. The built-in changes list the touched things here."""
