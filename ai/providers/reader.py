"""The base of every protocol's reader. It collects an answer's text and reasoning, with no I/O."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import orjson

from ai.core.parts import ReasoningPart, TextPart
from ai.core.text import clean
from ai.providers.interface import MAX_PART_BYTES, Finish, Piece, ProviderError, Reply
from ai.providers.text_calls import HeldText, Offered, read_calls
from ai.providers.thinking import Place, ThinkTags, split_at_closing_tag


class Reader(ABC):
    """Reads one answer. A subclass finds the text in its protocol's JSON and passes it to `_add_text`."""

    def __init__(self, offered: Offered) -> None:
        self.pieces: list[Piece] = []  # Ready to be shown, and not taken yet.
        self.finish: Finish | None = None
        self.usage: dict[str, int] | None = None
        self.ended = False  # No more lines are wanted.
        self.progress = 0  # Rises with each line that adds something to the answer.
        self.find_refused_files: Callable[[str], str | None] = lambda clues: None
        self._offered = offered
        self._text, self._reasoning = _BoundedText(), _BoundedText()
        self._tags = ThinkTags()
        self._held = HeldText(offered)
        self._overflowed = False
        self._progress_at_finish: int | None = None

    @abstractmethod
    def feed(self, line: str) -> None:
        """Takes the response's next line. Raises `ProviderError` if the line reports an error."""

    @abstractmethod
    def check_complete(self) -> None:
        """Raises `ProviderError` unless the provider answered, and said that the answer was over."""

    @abstractmethod
    def reply(self) -> Reply:
        """The answer so far. Raises `ProviderError` if one of its calls cannot be read."""

    @abstractmethod
    def explain(
        self, body: object, status: int | None = None, headers: Mapping[str, str] | None = None
    ) -> ProviderError:
        """The error for a refusal. One that comes inside the stream has no status."""

    @property
    def seems_over(self) -> bool:
        """A finish reason came, and nothing was added after it. Some providers put one on every chunk."""
        return self._progress_at_finish == self.progress

    @property
    def has_begun(self) -> bool:
        """Some of the answer has come. Thinking that is only sealed, and not shown, is none of it."""
        return bool(self._text.pieces or self._reasoning.pieces)

    def take_pieces(self) -> list[Piece]:
        pieces, self.pieces = self.pieces, []
        return pieces

    def flush(self) -> None:
        """Stops waiting for the rest of a tag or a character, since nothing more will come."""
        self._add_split(*self._tags.flush())
        if rest := self._reasoning.flush():
            self.pieces.append(ReasoningPart(rest))
        if rest := self._text.flush():
            self._show(rest)

    def take_last_pieces(self) -> list[Piece]:
        """Also gives the text that was held back in case it was a call."""
        self.flush()
        return [*self.take_pieces(), *map(TextPart, self._held.release())]

    def _add_text(self, text: str) -> None:
        if self._tags.place is Place.ANSWER:
            self._add_answer(text)
        else:
            self._add_split(*self._tags.split(text))

    def _add_reasoning(self, text: str) -> None:
        if text and (shown := self._reasoning.add(text)):
            self.progress += 1
            self.pieces.append(ReasoningPart(shown))
        if self._reasoning.full:
            self._overflow()

    def _set_finish(self, finish: Finish) -> None:
        if self.finish is None:
            self.progress += 1
            self._progress_at_finish = self.progress
        if self.finish in (None, "stop"):  # A later "stop" does not mend an answer that was cut short.
            self.finish = finish

    def _overflow(self) -> None:
        self.finish = "length"
        self.ended = self._overflowed = True

    def _reasoning_and_text(self) -> tuple[str, str]:
        """Text before a lone closing tag counts as reasoning, unless the model has thought already."""
        reasoning, text = "".join(self._reasoning.pieces), "".join(self._text.pieces)
        if self._tags.found or reasoning or self._held.holding:
            return reasoning, text
        reasoning, text = split_at_closing_tag(text)
        if reasoning:
            self.pieces.append(ReasoningPart(reasoning))
        return reasoning, text

    def _calls_written_as(self, text: str) -> list[dict[str, Any]]:
        """The calls that the text consists of, if any. An answer that was cut short may lack part of one."""
        if not self._offered or self.finish not in (None, "stop"):
            return []
        held = self._held.release()  # Taken first, so that a malformed call is not shown as the answer.
        calls = read_calls(text, self._offered)
        if not calls:
            self.pieces += map(TextPart, held)
        return calls

    def _add_split(self, reasoning: str, pieces: list[str]) -> None:
        self._add_reasoning(reasoning)
        for piece in pieces:
            self._add_answer(piece)

    def _add_answer(self, piece: str) -> None:
        if shown := self._text.add(piece):
            self.progress += 1
            self._show(shown)
        if self._text.full:
            self._overflow()

    def _show(self, piece: str) -> None:
        if self._held.holding:
            self.pieces += map(TextPart, self._held.add(piece))
        else:
            self.pieces.append(TextPart(piece))


class _BoundedText:
    """Text that is cleaned as it comes, and ends where it would no longer fit in one event."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.full = False
        self._room = MAX_PART_BYTES
        self._half = ""

    def add(self, piece: str) -> str:
        """Returns what can be shown now."""
        if self._half or not piece.isascii():
            piece, self._half = self._half + piece, ""
            if "\ud800" <= piece[-1] <= "\udbff":  # The next piece may bring the other half.
                piece, self._half = piece[:-1], piece[-1]
        return self._keep(clean(piece))

    def flush(self) -> str:
        half, self._half = self._half, ""
        return self._keep(clean(half))

    def _keep(self, piece: str) -> str:
        if self.full or not piece:
            return ""
        size = _size_in_json(piece)
        if size > self._room:
            self.full = True
            piece = _longest_start(piece, self._room)
        self._room -= size
        self.pieces.append(piece)
        return piece


def _longest_start(text: str, room: int) -> str:
    end = 0
    step = len(text)
    while step := step // 2:
        while end < len(text) and (size := _size_in_json(text[end : end + step])) <= room:
            end, room = end + step, room - size
    return text[:end]


def _size_in_json(text: str) -> int:
    return len(orjson.dumps(text)) - 2
