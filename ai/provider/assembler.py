"""Folds a provider's chunks into one message, with no I/O."""

from collections.abc import Callable
from typing import Any

from ai.provider.calls import Calls, TooLarge
from ai.provider.chunk import Finish, is_bare_error, plain_text, read_finish, read_usage, reports_error
from ai.provider.complaint import read_complaint
from ai.provider.echo import Echo
from ai.provider.errors import ProviderError
from ai.provider.failures import failure
from ai.provider.framing import Framing
from ai.provider.jsontext import MAX_EVENT_BYTES, objects, string
from ai.provider.prose import Prose, read_prose
from ai.provider.text_calls import HeldText, Offered, read_calls
from ai.provider.thinking import Place, ThinkTags, split_at_closing_tag

# Characters of calls, or of fields to send back. Escapes make these longer than they are in an event.
MAX_RAW_SIZE = 3 * MAX_EVENT_BYTES


class Assembler:
    """Takes a response line by line, and gives the answer's text as it comes and the message at the end."""

    def __init__(self) -> None:
        self._round = Round()

    def feed(self, line: str) -> str:
        """The answer text that this line brings, or "". Raises `ProviderError` if it reports an error."""
        self._round.feed(line)
        return "".join(self._round.take_pieces())

    def message(self) -> dict[str, Any]:
        """`role`, `content` and `tool_calls`. Raises `ProviderError` if a call's arguments are unusable."""
        self._round.flush()
        return self._round.message()


class Round:
    """All that is known of one answer so far.

    `ended` says that no more lines are wanted. `progress` changes with each line that adds something.
    """

    def __init__(
        self,
        *,
        on_reasoning: Callable[[str], None] | None = None,
        offered: Offered | None = None,
        seed: int = 0,
        explain: Callable[[object], ProviderError] = failure,
    ) -> None:
        self.pieces: list[str] = []
        self.finish: Finish | None = None
        self.usage: dict[str, int] | None = None
        self.ended = False
        self.progress = 0
        self.echo = Echo()
        self._on_reasoning = on_reasoning
        self._explain = explain
        self._framing = Framing()
        self._tags = ThinkTags()
        self._text = Prose()
        self._reasoning = Prose()
        self._offered = offered or {}
        self._held = HeldText(self._offered)
        self._calls = Calls(self._offered, seed)
        self._answered = False
        self._streamed = False
        self._whole = False
        self._overflowed = False
        self._promised_calls = False
        self._progress_at_finish: int | None = None
        self._stray: object = None

    @property
    def seems_over(self) -> bool:
        """It gave a finish and kept to it; some providers put one on every chunk."""
        return self._progress_at_finish == self.progress

    def feed(self, line: str) -> None:
        if self.ended:
            return
        document = self._framing.feed(line)
        if document and self._tags.place is Place.ANSWER and (text := plain_text(document)):
            self._streamed = True
            self._add_text(text)
        elif document:
            for chunk in objects(document):
                self._read_chunk(chunk)
        if self._framing.done:
            self.ended = True

    def take_pieces(self) -> list[str]:
        pieces, self.pieces = self.pieces, []
        return pieces

    def flush(self) -> None:
        """Lets go of half a tag or half a character, since nothing more will come."""
        self._add_prose(*self._tags.flush())
        if (rest := self._reasoning.flush()) and self._on_reasoning:
            self._on_reasoning(rest)
        if rest := self._text.flush():
            self._show(rest)

    def release(self) -> None:
        """Lets go of text that might have been a call. `message` has taken it if it was one."""
        self.pieces += self._held.release()

    def check_complete(self) -> None:
        """Raises unless the provider did answer, and said that the answer was over."""
        if not self._answered and (words := read_complaint(self._stray or self._framing.stray_text).words):
            raise ProviderError(
                f"The provider sent no chat completion but this: {words}. Check its address, which "
                "often ends in /v1."
            )
        if not self._answered:
            raise ProviderError("The provider sent an empty response. Try again.", kind="unavailable")
        if not (self.finish or self.ended or self._whole):
            raise ProviderError("The provider's answer was cut off. Try again.", kind="unavailable")
        if self._promised_calls and not (self._calls or self._text.pieces):
            raise ProviderError(
                "The model announced a tool call and sent none. Try again.", kind="bad_arguments"
            )

    def message(self) -> dict[str, Any]:
        text = self._without_thinking("".join(self._text.pieces))
        if self._take_calls_from(text):
            text = ""
        return {"role": "assistant", "content": text or None, "tool_calls": self._usable_calls() or None}

    def _without_thinking(self, text: str) -> str:
        """A model thinks once, and not inside a call, so a closing tag after either is only text."""
        if self._tags.found or self._reasoning.pieces or self._held.holding:
            return text
        thought, answer = split_at_closing_tag(text)
        if thought and self._on_reasoning:
            self._on_reasoning(thought)
        return answer

    def _take_calls_from(self, text: str) -> bool:
        """Beside real calls the text may be their copy, and a cut may have taken part of a call."""
        if not self._offered or self._calls or self.finish not in (None, "stop"):
            return False
        held = self._held.release()  # Not shown for a botched call either, which is no answer.
        calls = read_calls(text, self._offered)
        for index, call in enumerate(calls):
            self._calls.add({"index": index, "function": call})
        if not calls:
            self.pieces += held
        return bool(calls)

    def _usable_calls(self) -> list[dict[str, Any]]:
        """A round that was cut short inside a call runs none of its calls."""
        cut_short = self.finish == "length" and not self._calls.all_closed
        if cut_short or self._overflowed or self.finish == "content_filter":
            return []
        try:
            return self._calls.in_wire_form()
        except TooLarge:
            self._overflow()
            return []

    def _read_chunk(self, chunk: dict[str, Any]) -> None:
        self._read_usage(chunk)
        choices = objects(chunk.get("choices"))
        for choice in choices:  # Only one answer is ever asked for, whatever its index.
            self._read_choice(choice)
        if "choices" not in chunk:
            self._stray = self._stray or chunk
            if self._answered and is_bare_error(chunk):
                raise self._explain(chunk)
        self._raise_if_error(chunk)
        if isinstance(groq := chunk.get("x_groq"), dict):
            self._read_usage(groq)
            self._raise_if_error(groq)
        for choice in choices:
            # A gateway gives a plain "stop" or "error", and the model's own reason beside it.
            if "malformed" in (native := string(choice.get("native_finish_reason"))).lower():
                self._read_finish(native)
            if reason := choice.get("finish_reason"):
                self._read_finish(string(reason))

    def _read_choice(self, choice: dict[str, Any]) -> None:
        self._answered = True
        delta, message = choice.get("delta"), choice.get("message")
        if delta and isinstance(delta, dict):
            self._streamed = True
            self._read_delta(delta)
            self._raise_if_error(delta)
        elif isinstance(message, dict):
            self._read_message(message)
        elif text := string(choice.get("text")):
            self._read_delta({"content": text})
        self._read_usage(choice)
        if "error" in choice:
            self._raise_if_error(choice)

    def _read_message(self, message: dict[str, Any]) -> None:
        """A whole message is the answer of a server that does not stream, or a summary after the deltas."""
        calls = [{**call, "index": index} for index, call in enumerate(objects(message.get("tool_calls")))]
        if not (self._streamed and self.progress):
            self._whole = True
            self._read_delta({**message, "tool_calls": calls})
        else:  # Only what the deltas did not bring.
            text = None if self._text.pieces else message.get("content")
            self._read_delta({"content": text, "tool_calls": None if self._calls else calls})

    def _read_delta(self, delta: dict[str, Any]) -> None:
        reasoning, text = read_prose(delta)
        self._add_prose(reasoning, [])
        if text:
            self._add_prose(*self._tags.split(text))
        before = self._calls.size + self.echo.size
        self.echo.add(delta)
        for entry in objects(delta.get("tool_calls")) or objects(delta.get("function_call")):
            self._calls.add(entry)
        if self._calls.size + self.echo.size != before:
            self.progress += 1
        if max(self._calls.size, self.echo.size) > MAX_RAW_SIZE:
            self._overflow()

    def _add_prose(self, reasoning: str, pieces: list[str]) -> None:
        if reasoning and (shown := self._reasoning.add(reasoning)):
            self.progress += 1
            if self._on_reasoning:
                self._on_reasoning(shown)
        if self._reasoning.full:
            self._overflow()
        for piece in pieces:
            self._add_text(piece)

    def _add_text(self, piece: str) -> None:
        if shown := self._text.add(piece):
            self.progress += 1
            self._show(shown)
        if self._text.full:
            self._overflow()

    def _show(self, piece: str) -> None:
        if self._held.holding:
            self.pieces += self._held.add(piece)
        else:
            self.pieces.append(piece)

    def _read_usage(self, holder: dict[str, Any]) -> None:
        if reported := holder.get("usage"):
            self.usage = read_usage(reported, self.usage)

    def _read_finish(self, reason: str) -> None:
        if reason.strip().lower() in ("", "null", "none"):
            return
        finish = read_finish(reason)
        if finish is None:
            raise self._explain(f"the model stopped with {reason}")
        if self.finish is None:
            self.progress += 1
            self._progress_at_finish = self.progress
        if self.finish in (None, "stop"):  # A later "stop" does not undo a cut.
            self.finish = finish
        self._promised_calls |= reason in ("tool_calls", "function_call")

    def _raise_if_error(self, holder: dict[str, Any]) -> None:
        if reports_error(holder):
            raise self._explain(holder)

    def _overflow(self) -> None:
        self.finish = "length"
        self.ended = self._overflowed = True
