"""What one user is offered in a turn: the tools that they may use, and a briefing on what they have."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from ai import conf
from ai.core.errors import without_text
from ai.core.text import clean
from ai.tools import registry
from ai.tools.context import CallContext, Caller, as_user
from ai.tools.registry import Registry
from ai.tools.threads import FOR_BRIEFINGS, FOR_CALLS, Overdue, Progress, in_thread
from ai.tools.tool import Tool

logger = logging.getLogger("ai.turns")
T = TypeVar("T")

MOST_CHARACTERS = 2400
LINE_CHARACTERS = 400
_MOST_SECONDS = 5  # The user waits for it before the model is even asked.
_MORE = "(There is more, which is not listed here.)"


@dataclass
class Offer:
    withheld: set[str] = field(default_factory=set)  # The tools that this user may not use.
    briefing: list[str] = field(default_factory=list)
    tools: Registry | None = None  # The caller's.


async def fetch(caller: Caller, at_hand: Iterable[Tool]) -> Offer:
    """What fails or is slow is left out. Tools can tell the same, and each call is checked again."""
    site, offer = caller.tools or registry.current(), Offer()
    doubtful = [tool for tool in at_hand if not tool.is_for_everyone]
    hook, admin = site.toolbox.briefing, site.admin_source

    def load() -> None:
        with as_user(site, caller, {}, progress) as call:
            if admin.is_used:
                offer.briefing += _guarded(admin.briefing, call, [])
            offer.withheld = {tool.name for tool in doubtful if not _guarded(tool.allows, call, False)}
            if hook:
                offer.briefing += _guarded(lambda call: _bounded(hook(call.user) or ()), call, [])

    progress = Progress(min(conf.current().tool_timeout, _MOST_SECONDS))
    try:
        if doubtful or hook:
            # The admin is asked through the site's middleware, whose thread-local values must not linger.
            threads = FOR_CALLS if admin.is_used else FOR_BRIEFINGS
            await in_thread(f"the briefing of {caller.user_id}", load, progress, threads)
    except Overdue:
        logger.warning("The Toolbox's briefing took too long, and was left out.")
    except Exception as error:  # Database errors too, since waiting would not mend a hook's bad query.
        logger.error("The Toolbox's briefing raised %s", without_text(error))
    missing = [
        f"No tools from “{each.server.name}” for now. {each.failure}" for each in site.others if each.failure
    ]
    # These are copies, since a thread that is overdue may still add to the offer.
    return Offer(set(offer.withheld), [*offer.briefing, *missing], caller.tools)


def _guarded(work: Callable[[CallContext], T], call: CallContext, otherwise: T) -> T:
    try:
        return work(call)
    except Exception as error:
        logger.error("The Toolbox's briefing raised %s", without_text(error))
        return otherwise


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
