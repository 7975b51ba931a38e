"""Uploading and downloading the files that questions carry."""

from typing import Any

from django.http import FileResponse, HttpRequest
from ninja import Router, Status

from ai.core.errors import Invalid, NotFound
from ai.engine import limits
from ai.files import storing
from ai.models.file import File, storage
from ai.web.api import shapes

router = Router(tags=["Assistant: files"])

_MOST_AT_ONCE = 10
_FORM = {"type": "object", "properties": {"file": {"type": "string", "format": "binary"}}}


@router.post(
    "/files",
    response={201: shapes.FileOut},
    openapi_extra={"requestBody": {"content": {"multipart/form-data": {"schema": _FORM}}}},
)
def upload_file(request: HttpRequest) -> Any:
    """Give its id in a turn's `files`. 422 for a kind that cannot be read, and 413 past a limit."""
    if len(sent := request.FILES.getlist("file")) != 1:
        raise Invalid("Send one file as multipart/form-data, in the field `file`.")
    slot = limits.take_slot(request.user.pk, "uploads", _MOST_AT_ONCE)
    try:
        return Status(201, storing.store(request.user.pk, sent[0].name or "", sent[0]).as_part().described())
    finally:
        slot.release()


@router.get("/files/{slug:file_id}")
def download_file(request: HttpRequest, file_id: str) -> FileResponse:
    (file,) = File.objects.find(request.user.pk, [file_id])
    try:
        content = storage().open(file.path)
    except FileNotFoundError:
        raise NotFound("This file is missing from the site's storage.") from None
    # Whatever it holds, a browser is to save it and never to run it.
    headers = {
        "X-Content-Type-Options": "nosniff",
        "Content-Security-Policy": "sandbox",
        "Cache-Control": "private",
    }
    return FileResponse(
        content, as_attachment=True, filename=file.name, content_type=file.media_type, headers=headers
    )
