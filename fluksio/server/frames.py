"""Daphne's websocket, with a cheaper way to send. Import this module only after the reactor is installed."""

import struct
from typing import Any

from daphne.ws_protocol import WebSocketProtocol

_WHOLE_TEXT = 0x81  # RFC 6455, section 5.2.
_TWO_BYTE_LENGTH = 126


class PlainFrames(WebSocketProtocol):  # type: ignore[misc]
    """For each frame, Autobahn colours four words of a debug message that nobody reads."""

    def serverSend(self, content: Any, binary: bool = False) -> None:
        if binary or self.state != self.STATE_OPEN or len(text := content.encode()) >= 2**16:
            super().serverSend(content, binary)
        elif len(text) < _TWO_BYTE_LENGTH:
            self.transport.write(struct.pack("!BB", _WHOLE_TEXT, len(text)) + text)
        else:
            self.transport.write(struct.pack("!BBH", _WHOLE_TEXT, _TWO_BYTE_LENGTH, len(text)) + text)
