"""What the site says that this user has, so that the model need not look it up first."""

import logging
from collections.abc import Callable, Iterable
from typing import Any

from ai import conf
from ai.core.errors import without_text
from ai.core.text import clean
from ai.models.credentials import active_user
from ai.tools.threads import FOR_BRIEFINGS, Overdue, Progress, in_thread

logger = logging.getLogger("ai.turns")

Hook = Callable[[Any], Iterable[str] | str | None]

MOST_CHARACTERS = 2400
LINE_CHARACTERS = 400
_MOST_SECONDS = 5  # The user waits for it before the model is even asked.
_MORE = "(There is more, which is not listed here.)"


async def fetch(hook: Hook, user_id: Any) -> list[str]:
    """If the hook fails or is slow, the turn goes on without a briefing, since tools can tell the same."""

    def load() -> list[str]:
        user = active_user(user_id)
        return _bounded(hook(user) or ()) if user else []

    progress = Progress(min(conf.current().tool_timeout, _MOST_SECONDS))
    try:
        return await in_thread("the briefing", load, progress, FOR_BRIEFINGS)
    except Overdue:
        logger.warning("The Toolbox's briefing took too long, and was left out.")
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
