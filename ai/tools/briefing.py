"""What the site says that this user has, so that the model need not look it up first."""

import logging
from collections.abc import Callable, Iterable
from typing import Any

from django.utils.functional import SimpleLazyObject

from ai import conf
from ai.core.errors import without_text
from ai.core.text import clean
from ai.tools.context import active_user
from ai.tools.threads import Overdue, Progress, in_thread

logger = logging.getLogger("ai.turns")

Hook = Callable[[Any], Iterable[str] | str | None]

MOST_CHARACTERS = 2400
LINE_CHARACTERS = 400
_MOST_SECONDS = 5  # The user waits for it before the model is even asked.
_MORE = "(There is more, which is not listed here.)"


async def fetch(hook: Hook, user_id: Any) -> list[str]:
    """Runs the hook in a thread of its own. On the database's few threads, a slow one would stall others."""
    progress = Progress(min(conf.current().tool_timeout, _MOST_SECONDS))
    try:
        return await in_thread("the briefing", lambda: load(hook, user_id), progress)
    except Overdue:
        logger.warning("The Toolbox's briefing took too long, and was left out.")
        return []


def load(hook: Hook, user_id: Any) -> list[str]:
    """If the hook fails, the turn goes on without a briefing, since the tools can tell the same."""
    try:
        # Like `request.user`, it is loaded on first use, so a hook that ignores it costs one query less.
        return _bounded(hook(SimpleLazyObject(lambda: active_user(user_id))) or ())
    except Exception as error:  # Database errors too, since waiting would not mend a hook's bad query.
        logger.error("The Toolbox's briefing raised %s", without_text(error))
        return []


def _bounded(given: Iterable[str] | str) -> list[str]:
    lines: list[str] = []
    room = MOST_CHARACTERS
    for each in given.splitlines() if isinstance(given, str) else given:
        line = " ".join(clean(str(each)).split())
        line = line if len(line) <= LINE_CHARACTERS else f"{line[: LINE_CHARACTERS - 1]}…"
        room -= len(line) + 1
        if room < 0:
            return [*lines, _MORE]
        if line:
            lines.append(line)
    return lines
