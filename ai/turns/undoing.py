"""Takes a tool's change back, through the site's API and as the user."""

from typing import Any

from django.utils import timezone

from ai import db
from ai.core.errors import Conflict
from ai.identity import User
from ai.models import Call
from ai.record import calls
from ai.tools import running
from ai.turns import runtime


async def undo(user: User, turn_id: str, call_id: str) -> None:
    async def take_back() -> None:
        steps = await db.write(_claim, user, turn_id, call_id)
        result = await running.undo(running.Caller(user.pk, turn_id, call_id), steps)
        await db.until_done(lambda: db.write(_note, call_id, steps, result))
        if not result.ok:
            raise Conflict(result.error or "This could not be undone.")

    await runtime.current().detached(take_back())


def _claim(user: User, turn_id: str, call_id: str) -> dict[str, Any]:
    """Takes the steps out of the row, so that two clicks, or a crash, cannot run them twice."""
    call = Call.objects.find(user, turn_id, call_id)
    if not Call.objects.filter(pk=call_id, undo__isnull=False).update(undo=None):
        raise Conflict("This was undone already." if call.undone else "This call has nothing to undo.")
    return dict(call.undo or {})


def _note(call_id: str, steps: dict[str, Any], result: running.ToolResult) -> None:
    if result.ok:
        Call.objects.filter(pk=call_id).update(undone=timezone.now())
        calls.audit(call_id, undone=timezone.now())
    elif not result.unknown:
        Call.objects.filter(pk=call_id).update(undo=steps)
