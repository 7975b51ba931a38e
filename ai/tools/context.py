"""The site as one user sees it during one tool call. Hooks are handed this as their `Call`."""

import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from django.db import connection

from ai.models import db
from ai.models.credentials import active_user, may_chat
from ai.tools import sessions
from ai.tools.dispatch import SiteRequest
from ai.tools.hooks import Answer, Preview, ToolError
from ai.tools.threads import Progress, Threads
from ai.tools.toolbox import Credentials, Headers

if TYPE_CHECKING:
    from ai.tools.registry import Registry
    from ai.tools.tool import Tool


@dataclass(frozen=True)
class Caller:
    user_id: Any
    turn_id: Any
    call_id: Any
    reads_only: bool = False  # The model's provider is set to get only tools that read.
    tools: "Registry | None" = None  # Those of its turn. Without them, it has the site's own.
    threads: Threads | None = None  # Those of the run. Without them, the call gets a new thread.


@dataclass
class CallContext:
    registry: "Registry"
    caller: Caller
    user: Any
    arguments: Mapping[str, Any]
    progress: Progress
    _cleanup: ExitStack
    _driver_connection: Any
    confirmed: Preview | None = None  # The preview that was made again just now, and found as approved.
    has_only_read: bool = False  # Set once a tool that reads has succeeded.
    memory: dict[Any, Any] = field(default_factory=dict)  # What sources have worked out during this call.
    _read: dict[tuple[str, str], Answer] = field(default_factory=dict)

    def api(self, operation: str, /, **arguments: Any) -> Answer:
        if tool := self.registry.admin_source.tools.get(operation):
            return self._run_aside(tool, tool.check(arguments))
        return self.registry.api_source.send(self, operation, arguments)

    def _run_aside(self, tool: "Tool", arguments: Mapping[str, Any]) -> Answer:
        aside = replace(self, arguments=arguments, confirmed=None, progress=Progress(self.progress.seconds))
        try:
            return tool.run(aside, "")
        except ToolError as error:
            return Answer(error.status, {"detail": str(error)})

    def send(self, request: SiteRequest) -> Answer:
        """Sends the request as the user. A GET is answered from memory until something is written."""
        key = (request.path, request.query)
        is_plain = not (request.content or request.around_view or "if-match" in request.headers)
        repeatable = request.method == "GET" and is_plain
        if repeatable and key in self._read:
            return self._read[key]
        self.progress.go_on()
        if request.method != "GET":
            db.lock_early()
        mark = {"turn": str(self.caller.turn_id), "call": str(self.caller.call_id)}
        credentials = self._credentials(needs_session=request.around_view is not None)
        answer = self.registry.dispatcher.send(request, credentials, mark, self.progress.deadline)
        if repeatable:
            self._read[key] = answer
        elif request.method != "GET":
            self.forget_reads()
        return answer

    @property
    def lost_database(self) -> bool:
        """The connection broke during the call. The site's views turn that into answers like any other."""
        return bool(getattr(self._driver_connection, "closed", False))

    def reconnect(self) -> bool:
        """Waits for the database to come back. False if the call's time runs out first."""
        while time.monotonic() < self.progress.deadline:
            with suppress(*db.OUTAGE):
                connection.close()
                connection.ensure_connection()
                self._driver_connection = connection.connection
                self.forget_reads()
                return True
            time.sleep(0.2)
        return False

    def forget_reads(self) -> None:
        self._read.clear()

    def _credentials(self, *, needs_session: bool) -> Headers:
        """The site's own may be a token for its API, which would not open the admin."""
        headers = self._made_by(self.registry.toolbox.credentials)
        has_cookie = any(name.lower() == "cookie" for name in headers)
        return self._made_by(None) if needs_session and not has_cookie else headers

    def _made_by(self, credentials: Credentials | None) -> Headers:
        """None stands for the default, a session."""
        if credentials not in self.memory:
            made = (
                credentials(self.user)
                if credentials
                else sessions.signed_in(self.user, may_keep=lambda: self.has_only_read)
            )
            if isinstance(made, AbstractContextManager):
                made = self._cleanup.enter_context(made)
            self.memory[credentials] = made
        headers: Headers = self.memory[credentials]
        return headers


@contextmanager
def as_user(
    registry: "Registry", caller: Caller, arguments: Mapping[str, Any], progress: Progress
) -> Iterator[CallContext]:
    """Loads the user afresh, since their rights may have changed since the turn began."""
    try:
        connection.ensure_connection()
    except db.OUTAGE:
        progress.lost_database = True
        raise
    context = CallContext(registry, caller, None, arguments, progress, ExitStack(), connection.connection)
    try:
        with context._cleanup:
            context.user = active_user(caller.user_id)
            if context.user is None:
                raise ToolError(sessions.CANNOT_SIGN_IN)
            if not may_chat(context.user):
                raise ToolError("This user may no longer use the assistant.")
            yield context
    finally:
        progress.lost_database = context.lost_database
