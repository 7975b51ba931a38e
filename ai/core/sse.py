"""Server-sent events with no I/O: bytes to lines, and lines to events."""

import codecs
from dataclasses import dataclass

MAX_LINE_BYTES = 8 * 1024 * 1024


class TooLong(ValueError):
    """A line or an event has passed the size limit."""


class LineBuffer:
    """Cuts bytes into lines at CR, LF and CRLF alone: `str.splitlines` would also cut inside JSON text."""

    def __init__(self, limit: int = MAX_LINE_BYTES) -> None:
        self._limit = limit
        self._pending = bytearray()
        self._after_cr = False
        self._at_start = True

    def feed(self, chunk: bytes) -> list[str]:
        """The lines that this chunk completes, without their endings."""
        if self._after_cr or b"\r" in chunk:
            chunk = self._unify_endings(chunk)
        whole, ending, rest = chunk.rpartition(b"\n")
        if ending and self._pending:
            whole = bytes(self._pending) + whole
            self._pending.clear()
        if rest:
            self._pending += rest
            if len(self._pending) > self._limit:
                raise TooLong(f"A line is longer than {self._limit:,} bytes.")
        return self._decode(whole).split("\n") if ending else []

    def finish(self) -> list[str]:
        """The last line, if the stream ended without ending it."""
        return self.feed(b"\n") if self._pending else []

    def _unify_endings(self, chunk: bytes) -> bytes:
        if not chunk:
            return chunk
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        return chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")

    def _decode(self, lines: bytes) -> str:
        # Whole lines only: a chunk can end halfway through a character.
        if self._at_start:
            self._at_start = False
            lines = lines.removeprefix(codecs.BOM_UTF8)
        return lines.decode("utf-8", "replace")


@dataclass(frozen=True, slots=True)
class ServerEvent:
    id: str
    data: str


class EventReader:
    """Reads a stream that keeps to the standard. It drops an event that the stream cuts short."""

    def __init__(self, limit: int = MAX_LINE_BYTES) -> None:
        self._lines = LineBuffer(limit)
        self._limit = limit
        self._id = ""
        self._data: list[str] = []
        self._size = 0

    def feed(self, chunk: bytes) -> list[ServerEvent]:
        events = []
        for line in self._lines.feed(chunk):
            if line:
                self._take_field(line)
            elif self._data:
                events.append(ServerEvent(self._id, "\n".join(self._data)))
                self._data, self._size = [], 0
        return events

    def _take_field(self, line: str) -> None:
        name, _, value = line.partition(":")
        if name == "id":
            self._id = value.removeprefix(" ")
        elif name == "data":
            self._data.append(value.removeprefix(" "))
            self._size += len(line)
            if self._size > self._limit:
                raise TooLong(f"An event is longer than {self._limit:,} characters.")
