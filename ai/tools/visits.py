"""The site as one user sees it during one tool call. Hooks are handed this as their `Call`."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

from django.contrib.auth import get_user_model
from django.utils.functional import cached_property

from ai.tools.credentials import session_credentials
from ai.tools.endpoints import Endpoint
from ai.tools.hooks import Answer, ToolError
from ai.tools.registry import Registry
from ai.tools.threads import Progress


@dataclass(frozen=True)
class Caller:
    user_id: Any
    turn_id: Any
    call_id: Any


@dataclass
class Visit:
    registry: Registry
    caller: Caller
    user: Any
    arguments: Mapping[str, Any]
    progress: Progress
    _cleanup: ExitStack
    _read: dict[tuple[str, str], Answer] = field(default_factory=dict)

    def api(self, operation: str, /, **arguments: Any) -> Answer:
        endpoint = self.registry.api.find(operation)
        return self.send(endpoint, endpoint.check(arguments))

    def send(self, endpoint: Endpoint, arguments: Mapping[str, Any], if_match: str = "") -> Answer:
        request = endpoint.request(arguments, if_match)
        key = (request.path, request.query)
        repeatable = request.method == "GET" and not (request.content or if_match)
        if repeatable and key in self._read:
            return self._read[key]
        self.progress.go_on()
        mark = {"turn": str(self.caller.turn_id), "call": str(self.caller.call_id)}
        answer = self.registry.dispatcher.send(request, self._headers, mark, self.progress.deadline)
        if repeatable:
            self._read[key] = answer
        else:
            self.forget_reads()
        return answer

    def forget_reads(self) -> None:
        self._read.clear()

    @cached_property  # Django's: in Python 3.11 the standard one makes all instances wait for one lock.
    def _headers(self) -> Mapping[str, str]:
        made = (self.registry.toolbox.credentials or session_credentials)(self.user)
        return self._cleanup.enter_context(made) if isinstance(made, AbstractContextManager) else made


@contextmanager
def visit(
    registry: Registry, caller: Caller, arguments: Mapping[str, Any], progress: Progress
) -> Iterator[Visit]:
    """Loads the user afresh, since rights may have changed since the turn began."""
    user = get_user_model()._default_manager.filter(pk=caller.user_id).first()
    if user is None or not user.is_active:
        raise ToolError("This account can no longer sign in, so it cannot use tools.")
    with ExitStack() as cleanup:
        yield Visit(registry, caller, user, arguments, progress, cleanup)
