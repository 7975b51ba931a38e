"""Stores a row's files when its turn is about to start, and each file only once."""

import asyncio
from functools import partial
from typing import Any

from ai.batch.reading import files
from ai.batch.reading.rows import Row
from ai.core.errors import AssistantError, Conflict
from ai.files import storing
from ai.models import db


class Uploads:
    def __init__(self, user_id: Any) -> None:
        self._user_id = user_id
        self._ids: dict[files.RowFile, str] = {}
        self._one_at_a_time = asyncio.Lock()  # Or all the running rows would hold their files in memory.

    async def ids(self, row: Row) -> list[str]:
        try:
            return [self._ids.get(file) or await self._store(file) for file in row.files]
        except AssistantError as refusal:
            raise Conflict(f"{row.place}: {refusal}") from None

    async def _store(self, file: files.RowFile) -> str:
        async with self._one_at_a_time:
            if file not in self._ids:
                checked, digest = await asyncio.to_thread(files.load, file.name, file.path)
                if digest != file.digest:
                    raise Conflict(f"{file.name} has changed since the batch began. Put it back to resume.")
                stored = await db.until_done(partial(db.write, storing.keep, self._user_id, checked))
                self._ids[file] = stored.pk
        return self._ids[file]
