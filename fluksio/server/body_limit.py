"""Limits the size of request bodies in Daphne. Import this module only after the reactor is installed.

Daphne reads a whole body before the site sees the request, so Django's own limit comes too late.
"""

import json
from typing import Any

from daphne.http_protocol import HTTPFactory, WebRequest
from django.conf import settings

_UPLOAD_BYTES = 11 * 2**20  # A little over what the assistant takes, so that it can name the file.


class LimitedRequest(WebRequest):  # type: ignore[misc]
    received = 0

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{**kwargs, "parsePOSTFormSubmission": False})  # Django parses forms.

    def _limit(self) -> int:
        is_upload = (self.getHeader(b"content-type") or b"").startswith(b"multipart/form-data")
        return _UPLOAD_BYTES if is_upload else int(settings.DATA_UPLOAD_MAX_MEMORY_SIZE)

    def handleContentChunk(self, data: bytes) -> None:
        # Read and drop the excess. Hanging up would give the client a connection reset instead of the 413.
        self.received += len(data)
        if self.received <= self._limit():
            super().handleContentChunk(data)

    def process(self) -> Any:
        limit = self._limit()
        if self.received <= limit:
            return super().process()
        error = {"code": "too_large", "detail": f"The request is too large. Send at most {limit:,} bytes."}
        headers = [(b"content-type", b"application/json")]
        self.handle_reply({"type": "http.response.start", "status": 413, "headers": headers})
        self.handle_reply({"type": "http.response.body", "body": json.dumps(error).encode()})
        return None


class LimitedFactory(HTTPFactory):  # type: ignore[misc]
    def buildProtocol(self, addr: Any) -> Any:
        protocol = super().buildProtocol(addr)
        protocol.requestFactory = LimitedRequest
        return protocol
