"""What the site says that this user has, so that the model need not look it up first."""

import logging
from collections.abc import Callable, Iterable
from typing import Any

from django.contrib.auth import get_user_model

from ai.db import OUTAGE
from ai.errors import without_text
from ai.text import clean

logger = logging.getLogger("ai.turns")

MOST_CHARACTERS = 2400
LINE_CHARACTERS = 400
_MORE = "(There is more, which is not listed here.)"


def load(hook: Callable[[Any], Iterable[str] | str], user_id: Any) -> list[str]:
    """The turn goes on without a briefing that fails, since the tools tell the same."""
    user = get_user_model()._default_manager.filter(pk=user_id).first()
    try:
        return _bounded(hook(user)) if user and user.is_active else []
    except OUTAGE:
        raise
    except Exception as error:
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
        lines.append(line)
    return lines
