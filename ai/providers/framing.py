"""Finds the JSON documents in a response's lines: events, a plain JSON body, or JSON Lines.

A document counts as soon as it is whole, since not every server ends an event with a blank line.
"""

from typing import Any

import orjson

from ai.providers.interface import ProviderError
from ai.providers.json_text import Brackets, parse

MAX_STRAY_TEXT = 4096


class Framing:
    """`feed` gives a document, or None. Whatever the stream marks as an error comes as `{"error": ...}`."""

    def __init__(self) -> None:
        self.done = False
        self.stray_text = ""  # The start of what was neither an event nor JSON, to explain a failure.
        self._in_error = False
        self._bare = False
        self._pending: list[str] = []
        self._brackets = Brackets()

    def feed(self, line: str) -> Any:
        if line.startswith("data: {") and not (self._pending or self._in_error):
            try:
                return orjson.loads(line[6:])
            except ValueError:
                pass
        if self._pending and self._bare:
            return self._gather(line)
        line = line.lstrip("\ufeff \t").rstrip("\r\n")
        return self._read_field(line) if line else self._end_event()

    def _read_field(self, line: str) -> Any:
        name, _, value = line.partition(":")
        if name == "error" and value.strip():
            self._in_error = True
        elif name == "event":
            self._in_error = value.strip() == "error"
        if name in ("data", "error"):
            self._bare = False
            return self._read_data(value.removeprefix(" "))
        if line.startswith(("{", "[")) and not self.stray_text.startswith("<"):
            self._bare = not self._pending
            return self._read_data(line)
        if name not in ("", "event", "id", "retry"):
            self._keep_stray(line)
        return None

    def _read_data(self, data: str) -> Any:
        data = data.removeprefix("data: ")  # A proxy has wrapped an event in another.
        word = data.strip()
        if word.upper() == "[DONE]":
            self.done = True
            return self._end_event()
        if self._pending or word.startswith(("{", "[")):
            return self._gather(data)
        if word and self._in_error:
            return {"error": word}
        self._keep_stray(word)
        return None

    def _gather(self, data: str) -> Any:
        self._pending.append(data)
        self._brackets.feed(data)
        return self._take_document() if self._brackets.closed else None

    def _end_event(self) -> Any:
        if self._pending:
            return self._take_document()
        return {"error": "an error with no reason given"} if self._in_error else None

    def _take_document(self) -> Any:
        text = "\n".join(self._pending)
        self._pending, self._brackets = [], Brackets()
        if self._in_error:
            return {"error": text}
        try:
            return parse(text)
        except ValueError:
            if text.lstrip().startswith("["):  # A notice such as "[keep-alive]" or "[ERROR] ...".
                self._keep_stray(text)
                return {"error": text} if "error" in text[:20].lower() else None
            # To skip it would leave a silent hole in the answer, or in a call's arguments.
            raise ProviderError("The provider sent a piece that is not valid JSON. Try again.") from None

    def _keep_stray(self, text: str) -> None:
        if text and len(self.stray_text) < MAX_STRAY_TEXT:
            self.stray_text += text[:MAX_STRAY_TEXT] + "\n"
