"""Uploads and downloads the files that questions carry."""

import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from ai.core.errors import Invalid, TooLarge
from ai.core.events import known_fields
from ai.sdk.api import Api, Deadline, path_to, read_answer
from ai.sdk.errors import wrong_address
from ai.sdk.values import File

Upload = str | os.PathLike[str] | tuple[str, bytes]
Files = Sequence[Upload | File]


async def upload(api: Api, file: Upload, deadline: Deadline) -> File:
    name, content = _opened(file)
    name = name.encode(errors="replace").decode() or "file"  # A name on disk need not be UTF-8.
    with content:
        try:
            response = await api.request("POST", "/files", upload=(name, content), deadline=deadline)
        except TooLarge as refusal:
            if not str(refusal).startswith(name):  # A proxy or the web server refused it unread.
                refusal.args = (f"{name}: {refusal}",)
            raise
    return File(**known_fields(File, read_answer(response)))


async def ids_of(api: Api, files: Files | None, deadline: Deadline) -> list[str] | None:
    """Uploads those that the server does not have yet."""
    if files is None:
        return None
    if isinstance(files, str | bytes | os.PathLike | File) or any(isinstance(each, bytes) for each in files):
        raise Invalid('Give `files` as a list of paths or (name, bytes), such as [("notes.txt", b"...")].')
    return [(each if isinstance(each, File) else await upload(api, each, deadline)).id for each in files]


async def download(api: Api, file: File | str) -> bytes:
    response = await api.request("GET", path_to("files", file.id if isinstance(file, File) else file))
    if not response.headers.get("Content-Disposition", "").startswith("attachment"):
        raise wrong_address(response)
    return response.content


def _opened(file: Upload) -> tuple[str, IO[bytes]]:
    match file:
        case (str(name), bytes(data)):
            return name, io.BytesIO(data)
        case str() | os.PathLike():
            try:
                return Path(file).name, Path(file).open("rb")
            except OSError as error:
                raise Invalid(f"Cannot read {os.fspath(file)}: {error.strerror}.") from error
    raise Invalid('Give a file as a path or as (name, bytes), such as ("notes.txt", b"...").')
