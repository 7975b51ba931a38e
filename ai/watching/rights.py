"""Ends sockets and streams whose user has signed out or lost their token, and watches of deleted threads."""

import asyncio

from ai import db, identity
from ai.core.errors import NotSignedIn
from ai.models import Thread
from ai.watching.hub import Hub

_CHECK_EVERY = 3  # Seconds.
_AT_ONCE = 200
_PAUSE = 1  # Spreads the work for thousands of sockets.


async def check_watchers(hub: Hub) -> None:
    await asyncio.sleep(_CHECK_EVERY)
    credentials, threads = list({outbox.credential for outbox in hub.outboxes}), hub.threads
    total = max(len(credentials), len(threads))
    for first in range(0, total, _AT_ONCE):
        if first:
            await asyncio.sleep(_PAUSE * min(1, 15 * _AT_ONCE / total))
        part = slice(first, first + _AT_ONCE)
        if lapsed := await db.read(identity.lapsed, credentials[part]):
            for outbox in hub.outboxes:
                if outbox.credential in lapsed:
                    outbox.close(NotSignedIn("You are signed out, or your token has ended. Sign in again."))
        for thread in await db.read(_deleted, threads[part]):
            hub.thread_is_gone(thread)


def _deleted(threads: list[str]) -> set[str]:
    return set(threads) - set(Thread.objects.filter(pk__in=threads).values_list("pk", flat=True))
