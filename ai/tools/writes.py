"""Notices whether the site's own code has changed the database, so that a failure is reported truly."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from django.db import connections

_WRITE = re.compile(r"\s*(INSERT|UPDATE|DELETE|REPLACE|MERGE|TRUNCATE)\b", re.IGNORECASE)


class Writes:
    committed = False

    def _note(self) -> None:
        self.committed = True

    def __call__(self, execute: Callable[..., Any], sql: Any, params: Any, many: bool, context: Any) -> Any:
        result = execute(sql, params, many, context)
        if not self.committed and _WRITE.match(str(sql)):
            context["connection"].on_commit(self._note)  # Django drops this if the write is rolled back.
        return result


@contextmanager
def watching_writes() -> Iterator[Writes]:
    writes = Writes()
    with ExitStack() as watched:
        for connection in connections.all():
            watched.enter_context(connection.execute_wrapper(writes))
        yield writes
