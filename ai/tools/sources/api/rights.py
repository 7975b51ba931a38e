"""Asks a REST framework view's permission classes whether a user may call it, before there is a request."""

from typing import Any

from ai.tools.context import CallContext
from ai.tools.sources.api.operations import ApiOperation


class _Unknown:
    """Stands for a request or its parts. It notes when more is read from it than is known beforehand."""

    def __init__(self, asked: list[str], **known: Any) -> None:
        vars(self).update(known, _asked=asked)

    def __getattr__(self, name: str) -> Any:
        self._asked.append(name)
        raise LookupError(name)


def can_be_asked(operation: ApiOperation) -> bool:
    return hasattr(getattr(operation.routes[0].view, "cls", None), "get_permissions")


def is_refused(operation: ApiOperation, call: CallContext) -> bool:
    """True only if a permission refuses by nothing but the user, the method and the action."""
    # With credentials of its own, the site may sign the call in with other rights than the user's.
    if call.registry.toolbox.credentials or not can_be_asked(operation):
        return False
    asked: list[str] = []
    request = _Unknown(asked, user=call.user, method=operation.method, auth=None)
    try:
        view = _view_for(operation, request, _Unknown(asked))
        for permission in view.get_permissions():
            if not permission.has_permission(request, view):
                return not asked
    except Exception:  # It needed more than is known. The call itself will be checked as always.
        return False
    return False


def _view_for(operation: ApiOperation, request: _Unknown, unknown: _Unknown) -> Any:
    function: Any = operation.routes[0].view
    view = function.cls(**function.initkwargs)
    view.request, view.args, view.kwargs = request, unknown, unknown
    view.action_map = getattr(function, "actions", {})
    view.action = view.action_map.get(operation.method.lower())
    if getattr(view, "queryset", None) is not None:  # Model permissions want it only to learn the model.
        view.get_queryset = lambda: view.queryset
    return view
