"""Checks and stores a file that a user attaches."""

import re
from typing import IO, Any, NamedTuple

from django.core.files.base import ContentFile

from ai.core.errors import AssistantError, OverLimit, TooLarge
from ai.core.text import clean, new_id
from ai.files import reading
from ai.models.file import MAX_FILE_BYTES, File, storage

MAX_UNUSED = 300  # Of one user's files, those that no question has yet.


class Checked(NamedTuple):
    name: str
    data: bytes
    content: reading.Content


def check(name: str, source: IO[bytes]) -> Checked:
    """Raises an error that names the file."""
    name = (
        " ".join(re.sub(r"[\x00-\x1f\u202a-\u202e\u2066-\u2069]", " ", clean(name)).split())[-200:] or "file"
    )
    data = source.read(MAX_FILE_BYTES + 1)
    try:
        if len(data) > MAX_FILE_BYTES:
            raise TooLarge(f"A file may have at most {MAX_FILE_BYTES >> 20} MiB.")
        return Checked(name, data, reading.read(name, data))
    except AssistantError as refusal:
        raise type(refusal)(f"{name}: {refusal}") from None


def store(user_id: Any, name: str, source: IO[bytes]) -> File:
    if File.objects.filter(owner_id=user_id, is_used=False).count() >= MAX_UNUSED:
        raise OverLimit(
            f"You have {MAX_UNUSED} files that no question uses. They go after a day.", retry_after=3600
        )
    return keep(user_id, check(name, source))


def keep(user_id: Any, checked: Checked) -> File:
    name, data, content = checked
    return File.objects.create(
        owner_id=user_id,
        name=name,
        media_type=content.media_type,
        size=len(data),
        path=_saved(data),
        small_path=_saved(content.small) if content.small else "",
        text=content.text,
        characters=len(content.text),
        pages=content.pages,
    )


def _saved(data: bytes) -> str:
    """With no ending, so that a web server that offers the folder would not run it."""
    return storage().save(f"ai/files/{new_id()}{new_id()}", ContentFile(data))
